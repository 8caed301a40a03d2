"""The csv input format: a record is a row, as a dict by the names of the columns.

The master reads the header (headers.py), and sends it with every piece, so that a mapper
can start in the middle of the file.  It cuts only where no quote is open (quotes.py).
A mapper parses its piece with Python's csv.reader, and rejects a row that does not
fit the header.  Whatever could be read in two ways gets a message.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse, islice
from typing import IO, Any

from mrlib.base.errors import MapReduceError, brief, plural
from mrlib.base.options import Options
from mrlib.data import headers, scanning, text
from mrlib.data.documents import Document
from mrlib.data.formats import Lines, Placed, Record, Reject, split_chunk
from mrlib.data.headers import Header, Top, is_blank
from mrlib.data.pieces import Piece, PieceFile
from mrlib.data.quotes import QuoteTracker, find_stray_quote
from mrlib.data.scanning import Straddles
from mrlib.data.text import TextBlock

_TSV = re.compile(r"\.tsv(\.(gz|bz2|xz))?$")
_NO_QUOTING = "If a quote is an ordinary character in this file, set quoting=false (--no-quoting)."

# Programs that separate with commas nearly always quote, so only the top of their files is
# searched for a stray quote.  Those that separate with tabs often do not.
_BLOCKS_TO_SEARCH_WITH_COMMAS = 16


class Csv(Lines):
    """A record is a row."""

    _header: Header  # in the master, from preface()
    _quotes: QuoteTracker  # likewise
    _block: TextBlock  # the one that csv.reader is reading

    def __init__(self, document: Document, options: Options) -> None:
        super().__init__(document, options)
        usual_delimiter = "\t" if _TSV.search(document.name.lower()) else ","
        self._delimiter = options.delimiter or usual_delimiter
        csv.field_size_limit(text.LINE_LIMIT)

    def _lines(self, file: PieceFile, piece: Piece) -> Iterator[str]:
        """Give a piece's lines with their line ends, which a quoted field may hold."""
        return chain.from_iterable(map(self._split, self._text(file, piece)))

    def _split(self, block: TextBlock) -> list[str]:
        self._block = block  # for messages, since a csv.Error does not hold the line at fault
        return split_chunk(block.text)

    def _parse(self, lines: Iterable[str], spaced: bool, strict: bool) -> Any:
        """Return a csv.reader, whose type has no public name."""
        return csv.reader(
            lines,
            delimiter=self._delimiter,
            quoting=csv.QUOTE_MINIMAL if self.options.quoting else csv.QUOTE_NONE,
            skipinitialspace=spaced,
            strict=strict,
        )

    def _refuse(self, line: int, problem: str) -> MapReduceError:
        return MapReduceError(f"{self.document.name}, line {line}: {problem}")

    # The master's half.

    def scan(self, file: IO[bytes], straddles: Straddles) -> Iterator[Placed]:
        yield from super().scan(file, straddles)
        if self.options.quoting:
            self._warn_of_stray_quote(file)

    def preface(self, file: IO[bytes]) -> Header:
        """Read the header, and refuse one that is not what it seems."""
        top = self._top(file, spaced=False)
        if self.options.columns:
            header = headers.given_header(top, self.options, self.warnings)
        else:
            spaced = headers.is_spaced(top.first_row)
            if spaced:
                top = self._top(file, spaced)  # again, since a quote may follow a space
            header = headers.own_header(top, spaced, self.options, self.warnings)
            self.header_names = header.names
        self._header = header
        self._quotes = QuoteTracker(self._delimiter, header.spaced)
        return header

    def _top(self, file: IO[bytes], spaced: bool) -> Top:
        lines = self._lines(self._from_the_top(file), Piece.whole(self.document))
        reader = self._parse(lines, spaced, strict=False)
        filled_rows = filterfalse(is_blank, reader)
        try:
            for _skipped_row in islice(reader, self.options.skip_rows):
                pass
            skipped_lines = reader.line_num
            first_row: list[str] = next(filled_rows, [])
            line = reader.line_num
            second_row: list[str] = next(filled_rows, [])
        except csv.Error as error:
            raise self._refuse(reader.line_num, f"{error}.") from None
        return Top(self.document.name, self._delimiter, skipped_lines, first_row, line, second_row)

    def _blocks_to_scan(self, file: PieceFile) -> Iterator[bytes]:
        # Quotes can be followed through whole lines only.
        blocks = text.read_bytes(file, self.document)
        place = f"A line of {self.document.name}"
        return text.whole_lines(blocks, scanning.after_last_line_end, lambda: place)

    def ends_record(self, lines: bytes) -> bool:
        if self.options.quoting and b'"' in lines:
            characters = lines.decode(self.options.encoding, "replace")
            self._quotes.follow(characters.removeprefix("\ufeff"))
        return not self._quotes.is_open

    def _warn_of_stray_quote(self, file: IO[bytes]) -> None:
        blocks = self._text(self._from_the_top(file), Piece.whole(self.document))
        if self._delimiter == ",":
            blocks = islice(blocks, _BLOCKS_TO_SEARCH_WITH_COMMAS)
        line = find_stray_quote(blocks, self._delimiter, self._header)
        if line is not None:
            self.warnings.append(
                f"{self.document.name}, line {line}: a quote here joins several lines into one "
                f"row, though each of them looks like a row of its own. {_NO_QUOTING}"
            )

    # The mapper's half.

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        header = Header(*piece.preface)
        lines_above = max(header.line, piece.start_line)  # above this piece's first row
        lines = islice(self._lines(file, piece), lines_above - piece.start_line, None)
        reader = self._parse(lines, header.spaced, strict=True)
        name = self.document.name
        names = header.names
        columns = len(names)

        line = lines_above + 1  # where the next row starts
        while True:  # to go on after a row that made csv.reader raise
            try:
                for row in reader:
                    # Nearly every row passes this quick test.  (zip's `strict` would slow it.)
                    if len(row) == columns and row[0].strip() and row != names:
                        yield line, name, dict(zip(names, row))  # noqa: B905
                    elif is_blank(row):
                        pass
                    elif problem := _problem_with_row(row, header):
                        last_line = lines_above + reader.line_num
                        reject(line, last_line, self._delimiter.join(row), problem)
                    else:
                        yield line, name, dict(zip(names, row, strict=False))
                    line = lines_above + reader.line_num + 1
                return
            except csv.Error as error:
                self._reject_quotes(line, lines_above + reader.line_num, error, reject)
                line += 1

    def _reject_quotes(self, first: int, last: int, error: csv.Error, reject: Reject) -> None:
        problem = (
            f"Its quotes are malformed ({error}). A quoted field ends with a quote and "
            f"doubles those inside it. Is delimiter right? {_NO_QUOTING}"
        )
        if last > first:  # skipping could lose the good rows below
            raise self._refuse(first, f"cannot tell where this row ends. {problem}") from None
        lines = self._block.text.split("\n")
        reject(first, first, lines[first - self._block.first_line], problem)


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
