"""Input formats: where a document may be cut, and which records a piece of it holds.

The master calls scan(), which reads a document once and holds none of its
records.  A mapper calls read() on one piece.  Lines is the usual format, and the
others override what differs.  CSV is in tables.py.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count, islice, repeat
from pathlib import Path
from typing import IO, Any
from zlib import crc32

from mrlib.base.errors import ConfigError, MapReduceError
from mrlib.base.names import ITEMS
from mrlib.base.options import Options
from mrlib.data import batches, text
from mrlib.data.documents import Document
from mrlib.data.output import text_line
from mrlib.data.pieces import Piece, PieceFile, changed, name_lines

Record = tuple[int, Any, Any]  # its line number, and the key and value for map

# Is there a border between two splits within these byte offsets?
Straddles = Callable[[int, int], bool]

# Given a malformed record's lines, its text and what is wrong.  It returns to skip the record.
Reject = Callable[[int, int, str, str], None]


class Lines:
    """A record is one line."""

    def __init__(self, document: Document, options: Options) -> None:
        self.document = document
        self.options = options
        self.warnings: list[str] = []  # from scan()
        self.has_junk = False  # read() has met bytes that do not decode
        skips_junk = options.skip_bad_records and options.encoding_errors == "strict"
        self._errors = text.MARKING if skips_junk else options.encoding_errors

    # The master's half.

    def scan(self, file: IO[bytes], straddles: Straddles) -> Iterator[tuple[float, Piece]]:
        """Cover the document with small pieces, and yield each after its middle's offset.

        Around a border between splits, each piece is a single record.
        """
        document, preface = self.document, self.preface(file)
        whole = self._from_the_top(file)
        if not self.can_cut():
            whole.read_to_end()
            piece = Piece(document, 0, document.size, 0, None, preface, (0, whole.checksum))
            yield document.size / 2, piece
            return
        start = end = start_line = line = before = checksum = 0
        for block in self._blocks(whole):
            by_line = straddles(end, end + len(block)) or start < end
            for lines in block.splitlines(keepends=True) if by_line else [block]:
                end, checksum = end + len(lines), crc32(lines, checksum)
                is_ended = lines[-1] in b"\r\n"
                line += is_ended if by_line else _count_line_ends(lines)
                if end - start > text.LINE_LIMIT + len(lines):
                    raise text.too_long(f"Line {start_line + 1} of {document.name}")
                if is_ended and self.ends_record(lines) or end == document.size:
                    line += not is_ended
                    checksums = before, checksum
                    piece = Piece(document, start, end, start_line, line, preface, checksums)
                    yield (start + end) / 2, piece
                    start, start_line, before = end, line, checksum

    def can_cut(self) -> bool:
        return text.can_cut(self.document, self.options.encoding)

    def preface(self, file: IO[bytes]) -> Any:
        """Return what a mapper must know of the document to start in its middle."""
        if self.document.size > text.BLOCK or b"\0" in file.read(text.BLOCK):
            # A wrong encoding is reported now, before later mappers see its nonsense.
            top, whole = self._from_the_top(file), Piece.whole(self.document)
            next(text.decode(top, whole, self.options.encoding, self._errors, lambda: 1))

    def ends_record(self, lines: bytes) -> bool:
        """Given all the lines in turn, tell whether the document may be cut after these."""
        return True

    def _from_the_top(self, file: IO[bytes]) -> PieceFile:
        file.seek(0)
        return PieceFile(file, Piece.whole(self.document))

    def _blocks(self, file: PieceFile) -> Iterator[bytes]:
        """Yield blocks that end at a line end, unless a line is longer than a block."""
        rest = b""
        while block := file.read(text.BLOCK):
            block = rest + block
            if end := last_line_end(block) or len(block.removesuffix(b"\r")):
                yield block[:end]
            rest = block[end:]
        if rest:
            yield rest

    # The mapper's half.

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterable[Record]:
        blocks = self._text(file, piece)
        lines = chain.from_iterable(block.removesuffix("\n").split("\n") for _, block in blocks)
        return zip(count(piece.start_line + 1), repeat(self.document.name), lines)

    def _text(self, file: PieceFile, piece: Piece) -> Iterator[tuple[int, str]]:
        for line, block in text.read_text(file, piece, self.options.encoding, self._errors):
            self.has_junk = self.has_junk or text.MARK in block
            yield line, block

    def last_line(self, record: Record) -> int:
        return record[0]

    def name(self, first: int, last: int) -> str:
        """Say which records these are."""
        return name_lines(self.document.name, first, last)


def last_line_end(block: bytes) -> int:
    # A CR at the very end may be half of a CRLF.
    return max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1


def _count_line_ends(block: bytes) -> int:
    lone_returns = block.count(b"\r") - block.count(b"\r\n") if b"\r" in block else 0
    return block.count(b"\n") + lone_returns


class Chunks(Lines):
    """A record is a block of lines with their line ends: what a plain function maps."""

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        for line, block in self._text(file, piece):
            # A bad line must not take its neighbours with it.
            chunks = split_chunk(block) if self.options.skip_bad_records else [block]
            yield from zip(count(line), repeat(self.document.name), chunks)

    def last_line(self, record: Record) -> int:
        line, _, chunk = record
        return line + int(chunk.count("\n", 0, -1))


def split_chunk(chunk: str) -> list[str]:
    """Split text after each "\\n", and not also at the form feeds that splitlines() would."""
    *lines, rest = chunk.split("\n")
    return [line + "\n" for line in lines] + ([rest] if rest else [])


class File(Chunks):
    """A record is a document's whole text."""

    def can_cut(self) -> bool:
        return False

    def preface(self, file: IO[bytes]) -> None:
        if self.document.size > text.LINE_LIMIT:
            raise text.too_long(self.document.name)

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        blocks, size = [], 0
        for _, block in self._text(file, piece):
            blocks.append(block)
            if (size := size + len(block)) > text.LINE_LIMIT:
                raise text.too_long(self.document.name)
        yield 1, self.document.name, "".join(blocks)


class Json(File):
    """A document is one JSON value.  If that is an array, each element is a record."""

    _is_array = False

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        ((_, name, source),) = super().read(file, piece, reject)
        try:
            value = json.loads(source)
        except (ValueError, RecursionError) as error:
            line, problem = getattr(error, "lineno", 1), f"The file is not one JSON value. {error}."
            if getattr(error, "msg", "") == "Extra data":  # skipping would lose a sound file
                advice = "If each line is a value of its own, use input_format=jsonl."
                raise MapReduceError(f"{name}, line {line}: {problem} {advice}") from None
            shown = source[source.rfind("\n", 0, getattr(error, "pos", 0)) + 1 :][:200]
            problem += " The whole file counts as one record."
            reject(line, line, shown.partition("\n")[0], problem)
        else:
            self._is_array = isinstance(value, list)
            yield from zip(count(1), repeat(name), value if self._is_array else [value])

    def last_line(self, record: Record) -> int:
        return record[0]

    def name(self, first: int, last: int) -> str:
        name = self.document.name
        return f"element {first} of {name}" if self._is_array else super().name(first, last)


class JsonLines(Lines):
    """A record is the JSON value on one line.  Blank lines are passed over."""

    def preface(self, file: IO[bytes]) -> None:
        """Refuse a document that is one value on many lines.  A few would parse by chance."""
        top, whole = self._from_the_top(file), Piece.whole(self.document)
        blocks = text.decode(top, whole, self.options.encoding, self._errors, lambda: 1)
        start = next(blocks).lstrip("\ufeff \t\n")
        first, ended, _ = start.partition("\n")
        if ended and not _is_json(first) and self.document.size <= text.LINE_LIMIT:
            rest = islice(blocks, text.LINE_LIMIT // text.BLOCK)
            if _is_json(start + "".join(rest)):
                raise ConfigError(
                    f"{self.document.name} is one JSON value on many lines, and not a value on "
                    "each line. Use input_format=json."
                )

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        for number, name, line in super().read(file, piece, reject):
            try:
                value = json.loads(line.removeprefix("\ufeff"))
            except (ValueError, RecursionError) as error:
                if line.strip():
                    problem = str(error).replace("line 1 column", "column")
                    problem = f"Each line must be one JSON value. {problem}. {_NOT_JSON_LINES}"
                    reject(number, number, line, problem)
            else:
                yield number, name, value


_NOT_JSON_LINES = "A file whose values take several lines needs input_format=json."


def _is_json(source: str) -> bool:
    try:
        json.loads(source)
    except (ValueError, RecursionError):
        return False
    return True


class Paths(Lines):
    """A record is a document's Path.  Only `map` opens it, so its time stands for a checksum."""

    def scan(self, file: IO[bytes], straddles: Straddles) -> Iterator[tuple[float, Piece]]:
        yield self.document.size / 2, Piece.whole(self.document)._replace(preface=self._stamp())

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        yield 1, self.document.name, Path(self.document.path)
        if piece.preface not in (None, self._stamp()):
            raise changed(self.document)

    def _stamp(self) -> str:
        status = os.stat(self.document.path)
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def name(self, first: int, last: int) -> str:
        return self.document.name


class Stream(Lines):
    """What a command reads.  The one record is a whole piece, as an iterator of bytes."""

    SMALL = 10 * 2**20  # scripts for Hadoop expect to see such a file whole

    def can_cut(self) -> bool:
        return self.document.size > self.SMALL and not text.compression(self.document)

    def preface(self, file: IO[bytes]) -> None:
        pass

    def ends_record(self, lines: bytes) -> bool:
        return lines.endswith(b"\n")

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        self._piece = piece
        blocks = text.read_bytes(file, self.document, lambda: "")
        yield piece.start_line + 1, self.document.path, blocks

    def name(self, first: int, last: int) -> str:
        return str(self._piece)


class Pairs(Lines):
    """A record is a pair of an earlier job's output, or an item with its index."""

    def scan(self, file: IO[bytes], straddles: Straddles) -> Iterator[tuple[float, Piece]]:
        whole = self._from_the_top(file)
        line = 0
        while (start := whole.tell()) < self.document.size:
            before = whole.checksum
            try:
                size, length = batches.read_header(whole.read(batches.HEADER.size))
            except batches.Damaged as error:
                raise self._damaged(error) from None
            whole.read(size)
            end, checksums = whole.tell(), (before, whole.checksum)
            step = 1 if straddles(start, end) else length
            for skip in range(0, length, step):  # the preface: pairs to skip in the batch
                lines = line + skip, line + skip + step
                middle = start + (end - start) * (skip + step / 2) / length
                yield middle, Piece(self.document, start, end, *lines, skip, checksums)
            line += length

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        assert piece.end_line is not None
        source: Any = file
        pairs = batches.read_items(source, piece.end)
        wanted = islice(pairs, piece.preface, piece.preface + piece.end_line - piece.start_line)
        try:
            if self.options.input_format == "bytes":  # a command reads the lines of text output
                pairs = ((item, None) for _, item in wanted) if self._is_items else wanted
                lines = (text_line(*pair).encode("utf-8", "surrogateescape") for pair in pairs)
                yield piece.start_line + 1, self.document.path, lines
            for line, (key, value) in enumerate(wanted, piece.start_line + 1):
                yield line, key, value
        except batches.Damaged as error:
            raise self._damaged(error) from None
        except batches.MissingClass as error:
            raise MapReduceError(f"Cannot read {self.document.path}: {error}.") from None

    def _damaged(self, error: Exception) -> MapReduceError:
        return MapReduceError(f"Cannot read {self.document.path}: {error}. Run its job again.")

    def name(self, first: int, last: int) -> str:
        return f"item {first - 1}" if self._is_items else super().name(first, last)

    @property
    def _is_items(self) -> bool:
        return self.document.name == ITEMS
