"""Input formats: where a document may be cut, and which records a piece of it holds."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count, islice, repeat
from typing import IO, Any

from mrlib.data import batches, text
from mrlib.data.documents import Document
from mrlib.data.text import Piece
from mrlib.errors import MapReduceError
from mrlib.options import Options

Record = tuple[int, Any, Any]  # its line number, and the key and value for map

# Is there a border between two splits within these byte offsets?
Straddles = Callable[[int, int], bool]

# Given a malformed record's lines, its text and what is wrong.  It returns to skip the record.
Reject = Callable[[int, int, str, str], None]


class Lines:
    """A record is one line.  The other formats override what differs.

    The master calls scan() and a mapper calls read().
    """

    def __init__(self, document: Document, options: Options) -> None:
        self.document = document
        self.options = options

    def scan(self, file: IO[bytes], straddles: Straddles) -> Iterator[tuple[float, Piece]]:
        """Cover the document with small pieces, and yield each after its middle's offset.

        Around a border between splits, each piece is a single record.
        """
        document = self.document
        whole = Piece(document, 0, document.size, preface=self.preface(file))
        if not text.can_cut(document, self.options.encoding):
            yield document.size / 2, whole
            return
        file.seek(0)
        start = end = start_line = line = 0
        blocks = text.whole_lines(
            text.read_bytes(file, whole), _last_end, lambda: f"Line {line + 1} of {document.name}"
        )
        for block in blocks:
            by_line = straddles(end, end + len(block)) or start < end
            for lines in block.splitlines(keepends=True) if by_line else [block]:
                end += len(lines)
                line += 1 if by_line else _count_lines(lines)
                if self.ends_record(lines, line) or end == document.size:
                    piece = Piece(document, start, end, start_line, line, whole.preface)
                    yield (start + end) / 2, piece
                    start, start_line = end, line

    def preface(self, file: IO[bytes]) -> Any:
        """Return what a mapper must know of the document to start in its middle."""
        if self.document.size > text.BLOCK or b"\0" in file.read(text.BLOCK):
            # A wrong encoding is reported now, before later mappers see its nonsense.
            file.seek(0)
            whole = Piece(self.document, 0, self.document.size)
            next(text.read_text(file, whole, self.options.encoding), None)

    def ends_record(self, lines: bytes, line: int) -> bool:
        """Given all the lines in turn, tell whether the document may be cut after these."""
        return True

    def read(self, file: IO[bytes], piece: Piece, reject: Reject) -> Iterable[Record]:
        """Return a piece's records, from a file that is positioned at its start."""
        return zip(count(piece.start_line + 1), repeat(self.document.name), self.lines(file, piece))

    def lines(self, file: IO[bytes], piece: Piece) -> Iterator[str]:
        blocks = text.read_text(file, piece, self.options.encoding)
        return chain.from_iterable(block.removesuffix("\n").split("\n") for _, block in blocks)

    def last_line(self, record: Record) -> int:
        return record[0]


def _last_end(block: bytes) -> int:
    # A CR at the very end may be half of a CRLF.
    return max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1


def _count_lines(block: bytes) -> int:
    lone_returns = block.count(b"\r") - block.count(b"\r\n") if b"\r" in block else 0
    return block.count(b"\n") + lone_returns + (block[-1] not in b"\r\n")


class Chunks(Lines):
    """A record is a block of lines with their line ends: what a plain function maps."""

    def read(self, file: IO[bytes], piece: Piece, reject: Reject) -> Iterator[Record]:
        for line, block in text.read_text(file, piece, self.options.encoding):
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

    def scan(self, file: IO[bytes], straddles: Straddles) -> Iterator[tuple[float, Piece]]:
        if self.document.size > text.LINE_LIMIT:
            raise text.too_long(self.document.name)
        yield self.document.size / 2, Piece(self.document, 0, self.document.size)

    def read(self, file: IO[bytes], piece: Piece, reject: Reject) -> Iterator[Record]:
        blocks, size = [], 0
        for _, block in text.read_text(file, piece, self.options.encoding):
            blocks.append(block)
            if (size := size + len(block)) > text.LINE_LIMIT:
                raise text.too_long(self.document.name)
        yield 1, self.document.name, "".join(blocks)


class JsonLines(Lines):
    """A record is the JSON value on one line.  Blank lines are passed over."""

    def read(self, file: IO[bytes], piece: Piece, reject: Reject) -> Iterator[Record]:
        for number, name, line in super().read(file, piece, reject):
            try:
                value = json.loads(line.removeprefix("\ufeff"))
            except (ValueError, RecursionError) as error:
                if line.strip():
                    problem = str(error).replace("line 1 column", "column")
                    reject(number, number, line, f"Each line must be one JSON value. {problem}.")
            else:
                yield number, name, value


class Pairs(Lines):
    """A record is a pair of an earlier job's output.  Pair n is on line n of its part file."""

    def scan(self, file: IO[bytes], straddles: Straddles) -> Iterator[tuple[float, Piece]]:
        start = line = 0
        while start < self.document.size:
            try:
                size, length = batches.read_header(file.read(batches.HEADER.size))
            except batches.Damaged as error:
                raise self._damaged(error) from None
            end = file.seek(size, os.SEEK_CUR)
            step = 1 if straddles(start, end) else length
            for skip in range(0, length, step):  # the preface: pairs to skip in the batch
                middle = start + (end - start) * (skip + step / 2) / length
                yield (
                    middle,
                    Piece(self.document, start, end, line + skip, line + skip + step, skip),
                )
            start, line = end, line + length

    def read(self, file: IO[bytes], piece: Piece, reject: Reject) -> Iterator[Record]:
        assert piece.end_line is not None
        pairs = batches.read_items(file, file.tell() + piece.end - piece.start)
        wanted = islice(pairs, piece.preface, piece.preface + piece.end_line - piece.start_line)
        try:
            for line, (key, value) in enumerate(wanted, piece.start_line + 1):
                yield line, key, value
        except batches.Damaged as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> MapReduceError:
        return MapReduceError(f"Cannot read {self.document.path}: {error}. Run its job again.")


def format_of(document: Document, options: Options) -> Lines:
    if document.is_typed:
        return Pairs(document, options)
    if options.input_format == "csv":
        from mrlib.data.tables import Csv

        return Csv(document, options)
    formats = {"lines": Lines, "chunks": Chunks, "file": File, "jsonl": JsonLines}
    return formats[options.input_format](document, options)
