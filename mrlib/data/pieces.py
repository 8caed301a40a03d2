"""A piece of a document: the unit of which splits are made, and its form on the wire."""

from collections.abc import Callable
from typing import IO, Any, NamedTuple
from zlib import crc32

from mrlib.base.errors import MapReduceError
from mrlib.base.names import ITEMS, last_name
from mrlib.base.records import Struct
from mrlib.data.documents import Document


class Piece(NamedTuple):
    """Whole records from one document: lines[start_line:end_line], at bytes[start:end]."""

    document: Document
    start: int
    end: int
    start_line: int = 0
    end_line: int | None = None  # None for a document that was not cut, and so not counted
    preface: Any = None  # what the format needs to start reading here
    checksums: tuple[int, int] | None = None  # the document's CRC-32 as far as start, and end

    @classmethod
    def whole(cls, document: Document) -> "Piece":
        return cls(document, 0, document.size)

    def __str__(self) -> str:
        if self.end_line is None:
            return f"all of {self.document.name}"
        if self.document.is_typed and self.document.name == ITEMS:
            return f"items {self.start_line}-{self.end_line - 1}"
        return name_lines(self.document.name, self.start_line + 1, self.end_line)

    def to_struct(self) -> Struct:
        struct: Struct = {"file": self.document.path}
        if self.end_line is not None:
            struct.update(first_line=self.start_line + 1, last_line=self.end_line)
        if self.document.name != last_name(self.document.path):
            struct["name"] = self.document.name
        struct.update(start=self.start, end=self.end)
        if self.checksums:
            struct["crc32"] = "{:x}-{:x}".format(*self.checksums)
        if self.preface is not None:
            struct["preface"] = self.preface
        if self.document.is_typed:
            struct["typed"] = True
        return struct

    @classmethod
    def from_struct(cls, struct: Struct) -> "Piece":
        path, end = struct["file"], int(struct["end"])
        name = struct.get("name") or last_name(path)
        before, _, after = struct.get("crc32", "").partition("-")
        return cls(
            Document(name, path, end, "typed" in struct),
            int(struct["start"]),
            end,
            int(struct.get("first_line", 1)) - 1,
            int(struct["last_line"]) if "last_line" in struct else None,
            struct.get("preface"),
            (int(before, 16), int(after, 16)) if after else None,
        )


def name_lines(name: str, first: int, last: int) -> str:
    return f"lines {first}-{last} of {name}" if last > first else f"line {first} of {name}"


class PieceFile:
    """A piece's bytes as a file, read from one that is positioned at their start.

    It holds them to the checksum that the master took when it cut the input.  So a
    file may grow during the job, as a log does, but any other change is an error.
    """

    def __init__(
        self, file: IO[bytes], piece: Piece, advance: Callable[[int], None] = lambda size: None
    ) -> None:
        self.checksum = piece.checksums[0] if piece.checksums else 0
        self._expected = piece.checksums[1] if piece.checksums else None
        self._file = file
        self._document = piece.document
        self._position, self._end = piece.start, piece.end
        self._advance = advance

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        size = min(size, self._end - self._position)
        data = self._file.read(size)
        self._position += len(data)
        self.checksum = crc32(data, self.checksum)
        is_wrong = self._position == self._end and self._expected not in (None, self.checksum)
        if len(data) < size or is_wrong:
            raise changed(self._document)
        self._advance(size)
        return data

    def read_to_end(self) -> None:
        while self.read(2**20):
            pass


def changed(document: Document) -> MapReduceError:
    return MapReduceError(
        f"The input {document.path} changed while the job ran, so the answer would be a mixture. "
        "Run the job again when the file is finished."
    )
