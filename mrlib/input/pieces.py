"""A piece of a document: the unit of which splits are made.

The master sends a mapper no data, but only where to find it: a Piece, as an XML-RPC
struct.  The mapper opens the file itself, and reads it through a PieceFile, which
stops at the piece's end and checks that the bytes are those that the master saw.
"""

import io
from collections.abc import Callable
from typing import IO, Any, NamedTuple
from zlib import crc32

from mrlib.base.errors import MapReduceError
from mrlib.base.names import ITEMS, last_name
from mrlib.base.records import Struct
from mrlib.input.documents import Document


class Checksums(NamedTuple):
    """A document's CRC-32 as far as a piece's start, and as far as its end.

    A CRC can be continued.  So a mapper starts from the first, adds the piece's bytes,
    and must arrive at the second.
    """

    at_start: int
    at_end: int


class Piece(NamedTuple):
    """Whole records from one document: lines[start_line:end_line], at bytes[start:end]."""

    document: Document
    start: int
    end: int
    start_line: int = 0
    end_line: int | None = None  # None for a document that was not cut, and so not counted
    preface: Any = None  # what the format needs to start reading here
    checksums: Checksums | None = None  # None if the master has not read the document

    @classmethod
    def whole(cls, document: Document) -> "Piece":
        return cls(document, 0, document.size)

    @property
    def size(self) -> int:
        return self.end - self.start

    def __str__(self) -> str:
        if self.end_line is None:
            return f"all of {self.document.name}"
        if self.document.is_typed and self.document.name == ITEMS:
            return f"items {self.start_line}-{self.end_line - 1}"
        return name_lines(self.document.name, self.start_line + 1, self.end_line)

    def to_struct(self) -> Struct:
        """Return the piece as docs/protocol.md gives it.  Lines count from 1 there."""
        struct: Struct = {"file": self.document.path}
        if self.end_line is not None:
            struct.update(first_line=self.start_line + 1, last_line=self.end_line)
        if self.document.name != last_name(self.document.path):
            struct["name"] = self.document.name
        struct.update(start=self.start, end=self.end)
        if self.checksums:
            struct["crc32"] = f"{self.checksums.at_start:x}-{self.checksums.at_end:x}"
        if self.preface is not None:
            struct["preface"] = self.preface
        if self.document.is_typed:
            struct["typed"] = True
        return struct

    @classmethod
    def from_struct(cls, struct: Struct) -> "Piece":
        path = struct["file"]
        name = struct.get("name") or last_name(path)
        # A number that is too large for XML-RPC comes as text.
        start = int(struct["start"])
        end = int(struct["end"])
        start_line = int(struct.get("first_line", 1)) - 1
        end_line = int(struct["last_line"]) if "last_line" in struct else None
        checksums = None
        at_start, _, at_end = struct.get("crc32", "").partition("-")
        if at_end:
            checksums = Checksums(int(at_start, 16), int(at_end, 16))
        # A mapper is not told the document's size, and never reads past the piece.
        document = Document(name, path, size=end, is_typed="typed" in struct)
        return cls(document, start, end, start_line, end_line, struct.get("preface"), checksums)


def name_lines(name: str, first: int, last: int) -> str:
    if last > first:
        return f"lines {first}-{last} of {name}"
    return f"line {first} of {name}"


class PieceFile(io.RawIOBase):
    """A piece's bytes as a file, read from one that is positioned at their start.

    It holds them to the checksum that the master took when it cut the input.  So a
    file may grow during the job, as a log does, but any other change is an error.
    """

    def __init__(
        self, file: IO[bytes], piece: Piece, advance: Callable[[], None] = lambda: None
    ) -> None:
        self.checksum = piece.checksums.at_start if piece.checksums else 0
        self._file = file
        self._piece = piece
        self._position = piece.start
        self._advance = advance

    def tell(self) -> int:
        return self._position

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def read(self, size: int = -1) -> bytes:
        left = self._piece.end - self._position
        size = left if size < 0 else min(size, left)
        data = self._file.read(size)
        self._position += len(data)
        self.checksum = crc32(data, self.checksum)
        if len(data) < size or self._ended_wrong():
            raise changed(self._piece.document)
        self._advance()
        return data

    def _ended_wrong(self) -> bool:
        if self._position < self._piece.end or self._piece.checksums is None:
            return False
        return self.checksum != self._piece.checksums.at_end

    def read_to_end(self) -> None:
        while self.read(2**20):
            pass


def changed(document: Document) -> MapReduceError:
    return MapReduceError(
        f"The input {document.path} changed while the job ran, so the answer would be a mixture. "
        "Run the job again when the file is finished."
    )
