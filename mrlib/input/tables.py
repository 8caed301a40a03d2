"""The csv input format: a record is a row, as a dict by the names of the columns.

The master finds the separator (separators.py), reads the header (headers.py), and sends
both with every piece, so that a mapper can start in the middle of the file.  It cuts only where no
quote is open (quotes.py).
A mapper parses its piece with Python's csv.reader, and rejects a row that does not
fit the header.  Whatever could be read in two ways is refused.
"""

import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, filterfalse, islice
from typing import IO, Any

from mrlib.base.errors import MapReduceError
from mrlib.base.options import Options
from mrlib.base.wording import brief, plural
from mrlib.input import headers, separators, text
from mrlib.input.documents import Document
from mrlib.input.formats import Lines, Record, Reject, split_chunk
from mrlib.input.headers import NO_HEADER, Header, Top, is_blank
from mrlib.input.pieces import Piece, PieceFile
from mrlib.input.quotes import QuoteTracker
from mrlib.input.text import TextBlock

_NO_QUOTING = "If a quote is an ordinary character in this file, set quoting=false (--no-quoting)."
_DOUBLE_THEM = 'In CSV, a quote inside a quoted field is written "", so replace each \\" with "".'


@contextmanager
def _long_fields() -> Iterator[None]:
    """The csv module has one limit for the whole process, which may be the user's own."""
    usual_limit = csv.field_size_limit(text.LINE_LIMIT)
    try:
        yield
    finally:
        csv.field_size_limit(usual_limit)


class Csv(Lines):
    """A record is a row."""

    _quotes: QuoteTracker  # in the master, from preface()
    _block: list[str]  # the lines that csv.reader is reading
    _block_starts_at: int

    def __init__(self, document: Document, options: Options) -> None:
        super().__init__(document, options)
        self._delimiter = options.delimiter or separators.usual_for(document)
        self._skip_rows = options.skip_rows
        self._has_quoting = options.quoting is not False

    def _lines(self, file: PieceFile, piece: Piece) -> Iterator[str]:
        """Give a piece's lines with their line ends, which a quoted field may hold."""
        return chain.from_iterable(map(self._split, self._text(file, piece)))

    def _split(self, block: TextBlock) -> list[str]:
        self._block = split_chunk(block.text)
        self._block_starts_at = block.first_line
        return self._block

    def _last_line(self, number: int) -> str:
        """Return the line that csv.reader has just read, which it does not keep."""
        return self._block[number - self._block_starts_at].removesuffix("\n")

    def _parse(self, lines: Iterable[str], spaced: bool, strict: bool) -> Any:
        """Return a csv.reader, whose type has no public name."""
        return csv.reader(
            lines,
            delimiter=self._delimiter,
            quoting=csv.QUOTE_MINIMAL if self._has_quoting else csv.QUOTE_NONE,
            skipinitialspace=spaced,
            strict=strict,
        )

    def _refuse(self, line: int, problem: str) -> MapReduceError:
        return MapReduceError(f"{self.document.name}, line {line}: {problem}")

    # The master's half.

    def preface(self, file: IO[bytes]) -> Header:
        """Read the header, and refuse one that is not what it seems."""
        with _long_fields():
            return self._header(file)

    def _header(self, file: IO[bytes]) -> Header:
        self._find_the_delimiter(file)
        top = self._top(file, spaced=False)
        if top.first_row and '\\"' in top.last_line:
            self._refuse_an_escaped_quote(top)
        if self.options.columns:
            header = headers.given_header(top, self.options)
        else:
            spaced = headers.is_spaced(top.first_row)
            if spaced:
                top = self._top(file, spaced)  # again, since a quote may follow a space
            header = headers.own_header(top, spaced, self.options)
        self._quotes = QuoteTracker(self._delimiter, header.spaced, self.options.encoding)
        return header

    def _find_the_delimiter(self, file: IO[bytes]) -> None:
        lines = self._lines(self._from_the_top(file), Piece.whole(self.document))
        if named := separators.named_in(next(lines, "")):
            self._skip_rows = max(self._skip_rows, 1)
            self._delimiter = self.options.delimiter or named
        elif not self.options.delimiter:
            usual = separators.usual_for(self.document)
            tops = {}
            for separator in separators.SEPARATORS:
                self._delimiter = separator
                tops[separator] = self._top(file, spaced=True)
            self._delimiter = separators.choose(tops, usual, self.options)

    def _top(self, file: IO[bytes], spaced: bool) -> Top:
        lines = self._lines(self._from_the_top(file), Piece.whole(self.document))
        reader = self._parse(lines, spaced, strict=False)
        rows = self._skip_rows
        first_row: list[str] = []
        try:
            for _skipped_row in islice(reader, rows):
                pass
            skipped_lines = reader.line_num
            for row in reader:
                rows += 1
                if not is_blank(row):
                    first_row = row
                    break
        except csv.Error as error:
            raise self._refuse(reader.line_num, f"{error}.") from None
        line = reader.line_num
        last_line = self._last_line(line) if first_row else ""
        second_row: list[str] = []
        with suppress(csv.Error):  # A mapper will meet it too, and say what is wrong.
            rest = self._parse(lines, spaced, strict=True)
            second_row = next(filterfalse(is_blank, rest), [])
        name = self.document.name
        return Top(
            name, self._delimiter, skipped_lines, first_row, line, last_line, rows, second_row
        )

    def _refuse_an_escaped_quote(self, top: Top) -> None:
        try:
            next(self._parse([top.last_line], headers.is_spaced(top.first_row), strict=True))
        except csv.Error:
            raise top.refuse(f"its quotes are malformed. {_DOUBLE_THEM}") from None

    def ends_record(self, lines: bytes) -> bool:
        if self._has_quoting:
            self._quotes.follow(lines)
        return super().ends_record(lines) and not self._quotes.is_open

    # The mapper's half.

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        with _long_fields():
            yield from self._rows(file, piece, reject)

    def _rows(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        header = Header(*piece.preface)
        self._delimiter = header.delimiter
        lines_above = max(header.line, piece.start_line)  # above this piece's first row
        lines = islice(self._lines(file, piece), lines_above - piece.start_line, None)
        reader = self._parse(lines, header.spaced, strict=True)
        name = self.document.name
        names = header.names
        columns = len(names)

        if not self.options.columns:
            self.advice_on_key_error = f"The header of {name} is {brief(names)}. {NO_HEADER}"
        # Programs that separate with tabs often do not quote, so a quote may be a stray one.
        doubts_quotes = self._delimiter == "\t" and self.options.quoting is None
        line = lines_above + 1  # where the next row starts
        while True:  # to go on after a row that made csv.reader raise
            try:
                for row in reader:
                    last_line = lines_above + reader.line_num
                    if doubts_quotes and last_line > line:
                        self._refuse_joined_rows(row, line, header)
                    # Nearly every row passes this quick test.  (zip's `strict` would slow it.)
                    if len(row) == columns and row[0].strip() and row != names:
                        yield line, name, dict(zip(names, row))  # noqa: B905
                    elif is_blank(row) and '"' not in self._last_line(last_line):
                        pass
                    elif problem := _problem_with_row(row, header):
                        reject(line, last_line, self._delimiter.join(row), problem)
                    else:
                        yield line, name, dict(zip(names, row, strict=False))
                    line = last_line + 1
                return
            except csv.Error as error:
                self._reject_quotes(line, lines_above + reader.line_num, error, reject)
                line += 1

    def _refuse_joined_rows(self, row: list[str], first: int, header: Header) -> None:
        """Refuse a row of several lines, if each of those would do as a row of its own."""
        lines = self._delimiter.join(row).split("\n")
        for line in filter(str.strip, lines):
            fields = line.count(self._delimiter) + 1
            if not len(header.names) <= fields <= header.width:
                return
        raise self._refuse(
            first,
            f"a quote here joins {len(lines)} lines into one row, but each would do as a row of "
            f"its own. {_NO_QUOTING} If they are one row, set quoting=true (--quoting).",
        )

    def _reject_quotes(self, first: int, last: int, error: csv.Error, reject: Reject) -> None:
        line = self._last_line(last)
        advice = f"A quoted field ends with a quote. Is delimiter right? {_NO_QUOTING}"
        if '\\"' in line:
            advice = _DOUBLE_THEM
        problem = f"Its quotes are malformed ({error}). {advice}"
        if last > first:  # skipping could lose the good rows below
            raise self._refuse(first, f"cannot tell where this row ends. {problem}") from None
        reject(first, first, line, problem)


def _problem_with_row(row: list[str], header: Header) -> str | None:
    """Say what is wrong with an unusual row, if anything."""
    columns = len(header.names)
    if row[:columns] == header.names and columns > 1:  # in one column, it may well be a value
        return "It repeats the header."
    if columns <= len(row) <= header.width and is_blank(row[columns:]):
        return None
    return (
        f"It has {plural(len(row), 'field')}, but there are {columns} columns: "
        f"{brief(header.names)}. If those are wrong, check delimiter, skip_rows and columns."
    )
