"""The format of input that is already Python objects: an earlier job's output, or items.

Such a document is a row of batches (see batches.py), and a pair counts as a line.
A batch can only be read whole.  So where a border between two splits falls inside a
batch, both get all its bytes, and a piece's preface says how many pairs to skip.
"""

from collections.abc import Iterator
from itertools import chain
from typing import IO, cast

from mrlib.base.errors import MapReduceError
from mrlib.base.names import ITEMS
from mrlib.base.records import Pair
from mrlib.base.wording import brief
from mrlib.input.formats import Format, Placed, Record, Reject
from mrlib.input.pieces import Checksums, Piece, PieceFile
from mrlib.input.scanning import Straddles
from mrlib.output.parts import text_line
from mrlib.shuffle import batches


class Pairs(Format):
    """A record is a pair of an earlier job's output, or an item with its index."""

    def scan(self, file: IO[bytes], straddles: Straddles) -> Iterator[Placed]:
        source = self._from_the_top(file)
        pairs_before = 0  # in the earlier batches
        while source.tell() < self.document.size:
            start = source.tell()
            start_checksum = source.checksum
            try:
                size, length = batches.read_header(source.read(batches.HEADER.size))
            except batches.Damaged as error:
                raise self._damaged(error) from None
            source.read(size)
            end = source.tell()
            checksums = Checksums(start_checksum, source.checksum)

            pairs_in_piece = 1 if straddles(start, end) else length
            for skip in range(0, length, pairs_in_piece):
                start_line = pairs_before + skip
                end_line = start_line + pairs_in_piece
                middle = start + (end - start) * (skip + pairs_in_piece / 2) / length
                piece = Piece(self.document, start, end, start_line, end_line, skip, checksums)
                yield middle, piece
            pairs_before += length

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        first_line = piece.start_line + 1
        pairs = chain.from_iterable(self._batches(file, piece))
        if self.options.is_streaming:
            yield first_line, self.document.path, self._as_lines(pairs)
            return
        for line, (key, value) in enumerate(pairs, first_line):
            yield line, key, value

    def _batches(self, file: PieceFile, piece: Piece) -> Iterator[list[Pair]]:
        """Yield those pairs of each batch that belong to the piece."""
        assert piece.end_line is not None
        pairs_before = piece.start_line
        skip = piece.preface
        while pairs_before < piece.end_line and file.tell() < piece.end:
            wanted = piece.end_line - pairs_before
            pairs = self._next_batch(file, piece.end)[skip : skip + wanted]
            pairs_before += len(pairs)
            skip = 0
            yield pairs

    def _next_batch(self, file: PieceFile, end: int) -> list[Pair]:
        try:
            return batches.decode(batches.read_batch(cast(IO[bytes], file), end))
        except batches.Damaged as error:
            raise self._damaged(error) from None
        except batches.MissingClass as error:
            raise MapReduceError(f"Cannot read {self.document.path}: {error}.") from None

    def _as_lines(self, pairs: Iterator[Pair]) -> Iterator[bytes]:
        """Yield what a command reads: the lines of text output, or the items alone."""
        if self._holds_items:
            pairs = ((item, None) for _index, item in pairs)
        for key, value in pairs:
            yield text_line(key, value).encode("utf-8", "surrogateescape")

    def show(self, record: Record) -> str:
        _, key, value = record
        return "" if self.options.is_streaming else brief((key, value))

    def name(self, first: int, last: int) -> str:
        if self._holds_items:
            return f"item {first - 1}"  # as Python counts them
        return super().name(first, last)

    @property
    def _holds_items(self) -> bool:
        return self.document.name == ITEMS

    def _damaged(self, error: Exception) -> MapReduceError:
        return MapReduceError(f"Cannot read {self.document.path}: {error}. Run its job again.")
