"""The csv input format: a dict per row, named by each file's own header or by `columns`."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, filterfalse, islice, starmap
from typing import IO, NamedTuple

from mrlib.base.errors import MapReduceError, brief, plural
from mrlib.data import text
from mrlib.data.formats import Lines, Record, Reject, last_line_end, split_chunk
from mrlib.data.pieces import Piece, PieceFile

_SEPARATORS = {";": ";", "\t": "tab", "|": "|", ",": ","}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_NO_HEADER = "If the file has no header, name its columns: columns=a,b,c."


class Header(NamedTuple):
    names: list[str]
    width: int  # counting the unnamed columns that spreadsheets leave at the right
    line: int  # where it ends
    spaced: bool  # it was typed as "a, b", so the spaces after delimiters are not data


class Csv(Lines):
    """A record is a row.  Whatever could be read in two ways is refused."""

    _header = Header([], 0, 0, False)
    _in_quotes = False

    @cached_property
    def _delimiter(self) -> str:
        is_tsv = re.search(r"\.tsv(\.(gz|bz2|xz))?$", self.document.name.lower())
        return self.options.delimiter or ("\t" if is_tsv else ",")

    def _raw_lines(self, file: PieceFile, piece: Piece) -> Iterator[str]:
        csv.field_size_limit(text.LINE_LIMIT)
        return chain.from_iterable(starmap(self._split, self._text(file, piece)))

    def _split(self, first: int, block: str) -> list[str]:
        """Split a block into lines, and keep them: a csv.Error does not hold the line at fault."""
        self._first, self._lines = first, split_chunk(block)
        return self._lines

    # The master's half.

    def preface(self, file: IO[bytes]) -> Header:
        """Read the header, and refuse one that is not what it seems."""
        cells, line, first_row = self._top(file, spaced=False)
        if self.options.columns:
            self._header = self._given_header(cells, line)
            return self._header
        if not cells:
            if self.options.skip_rows and line:
                raise self._refuse(line, "no header is left below skip_rows.")
            return Header([], 0, line, False)

        if spaced := len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:]):
            cells, line, first_row = self._top(file, spaced)
        names = [cell.strip() for cell in cells]
        while not names[-1]:
            names.pop()
        self._check_header(names, first_row, line)
        if all(map(_NUMBER.fullmatch, names)):
            self.warnings.append(
                f"{self.document.name}, line {line}: {brief(names)} is taken as the header, though "
                f"it is all numbers. {_NO_HEADER}"
            )
        self._header = Header(names, len(cells), line, spaced)
        return self._header

    def _given_header(self, first_row: list[str], line: int) -> Header:
        names = list(self.options.columns)
        if [cell.strip() for cell in first_row] == names:
            raise self._refuse(line, "the file has this header already, so leave columns out.")
        if 0 < len(first_row) < len(names) or not _is_blank(first_row[len(names) :]):
            problem = (
                f"columns has {plural(len(names), 'name')}, but the first row has "
                f"{plural(len(first_row), 'field')}: {brief(first_row)}. Name every column, and "
                "check delimiter and skip_rows."
            )
            if not self.options.skip_bad_records:
                raise self._refuse(line, problem)
        spaced = len(first_row) > 1 and all(cell.startswith(" ") for cell in first_row[1:])
        return Header(names, max(len(names), len(first_row)), self._skipped_lines, spaced)

    def _top(self, file: IO[bytes], spaced: bool) -> tuple[list[str], int, list[str]]:
        """Return the header's cells, the line where it ends, and the row below it."""
        lines = self._raw_lines(self._from_the_top(file), Piece.whole(self.document))
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=spaced)
        rows = filterfalse(_is_blank, reader)
        try:
            deque(islice(reader, self.options.skip_rows), maxlen=0)
            self._skipped_lines = reader.line_num
            return next(rows, []), reader.line_num, next(rows, [])
        except csv.Error as error:
            raise self._refuse(reader.line_num, f"{error}.") from None

    def _check_header(self, names: list[str], first_row: list[str], line: int) -> None:
        title = f"If that is a title above the header, set skip_rows={line} or more."
        if text.MARK in "".join(names):
            raise self._refuse(line, "the header does not decode. Set encoding.")
        if hint := re.fullmatch("sep=(.?)", names[0]):
            delimiter = _SEPARATORS.get(hint[1] or self._delimiter, hint[1])
            cure = f"Set skip_rows={line} and delimiter={delimiter}"
            raise self._refuse(line, f"this names the separator and is not the header. {cure}")
        if not self.options.delimiter:
            for separator, name in _SEPARATORS.items():
                columns = "".join(names).count(separator) + 1
                if columns > len(names) and separator != self._delimiter:
                    raise self._refuse(
                        line,
                        f"the header seems to be separated by {separator!r}. Set delimiter={name} "
                        f"if so, and delimiter={_SEPARATORS[self._delimiter]} if not. {title}",
                    )
        # A short title has fewer cells than the header below it, or is padded with empty ones.
        filled = len(first_row) - next(
            (index for index, cell in enumerate(reversed(first_row)) if cell.strip()), 0
        )
        if filled > len(names) and (len(names) == 1 or not self.options.skip_bad_records):
            raise self._refuse(
                line,
                f"the header {brief(names)} names {plural(len(names), 'column')}, but the row "
                f"below it, at line {line + 1} or later, has {filled} fields. {title} If that "
                "row is wrong, correct it or set skip_bad_records.",
            )
        name, times = Counter(names).most_common(1)[0]
        if times > 1:
            problem = f"the column name {name!r} is repeated" if name else "columns have no name"
            cure = f"{_NO_HEADER} If this is its header, give each column its own name."
            raise self._refuse(line, f"{problem}. {cure}" if name else f"{problem}. {title}")

    def _refuse(self, line: int, problem: str) -> MapReduceError:
        return MapReduceError(f"{self.document.name}, line {line}: {problem}")

    def _blocks(self, file: PieceFile) -> Iterator[bytes]:
        # Quotes can be followed through whole lines only.
        blocks = iter(lambda: file.read(text.BLOCK), b"")
        return text.whole_lines(blocks, last_line_end, lambda: f"A line of {self.document.name}")

    def ends_record(self, lines: bytes) -> bool:
        if b'"' in lines:
            # Like csv.reader: a quote is special only at the start of a field.
            characters = lines.decode(self.options.encoding, "replace").removeprefix("\ufeff")
            closers = self._quoted_field.findall('"' * self._in_quotes + characters)
            self._in_quotes = bool(closers) and not closers[-1]
        return not self._in_quotes

    @cached_property
    def _quoted_field(self) -> re.Pattern[str]:
        other = f"[^{re.escape(self._delimiter)}\r\n]"
        opening = f'(?<!{other}) *"' if self._header.spaced else f'"(?<!{other}")'
        # After a closing quote, anything but a delimiter makes the reader drop the line.
        return re.compile(f'{opening}[^"]*(?:""[^"]*)*("?)(?:{other}[^\r\n]*)?')

    # The mapper's half.

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        header = Header(*piece.preface)
        above = max(header.line, piece.start_line)
        reader = csv.reader(
            islice(self._raw_lines(file, piece), above - piece.start_line, None),
            delimiter=self._delimiter,
            skipinitialspace=header.spaced,
            strict=True,
        )
        name, names, columns = self.document.name, header.names, len(header.names)
        line = above + 1  # where the next row starts
        while True:
            try:
                for row in reader:
                    usual = len(row) == columns and row[0].strip() and row != names
                    if usual or not (problem := _problem(row, header)):
                        if usual or not _is_blank(row):
                            yield line, name, dict(zip(names, row))  # noqa: B905 (it is slower)
                    else:
                        reject(line, above + reader.line_num, self._delimiter.join(row), problem)
                    line = above + reader.line_num + 1
                return
            except csv.Error as error:
                problem = (
                    f"Its quotes are malformed ({error}). A quoted field ends with a quote and "
                    "doubles those inside it. Is delimiter right?"
                )
                if above + reader.line_num > line:  # skipping could lose the good rows below
                    raise self._refuse(
                        line, f"cannot tell where this row ends. {problem}"
                    ) from None
                reject(line, line, self._lines[line - self._first].removesuffix("\n"), problem)
                line += 1


def _is_blank(row: list[str]) -> bool:
    return not "".join(row).strip()


def _problem(row: list[str], header: Header) -> str:
    """Say what is wrong with an unusual row, if anything."""
    columns = len(header.names)
    if _is_blank(row):
        return ""
    if row[:columns] == header.names and columns > 1:
        return "It repeats the header."
    if columns <= len(row) <= header.width and _is_blank(row[columns:]):
        return ""
    return (
        f"It has {plural(len(row), 'field')}, but there are {columns} columns: "
        f"{brief(header.names)}. If those are wrong, check delimiter, skip_rows and columns."
    )
