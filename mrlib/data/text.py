"""Reading a stretch of a document as blocks of whole lines.  Only LF, CRLF and CR end a line."""

import codecs
import importlib
import io
import os
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, AnyStr, NamedTuple

from mrlib.data.documents import Document
from mrlib.errors import MapReduceError

LINE_LIMIT = 256 * 2**20
BLOCK = 2**16

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


class Piece(NamedTuple):
    """Whole records from one document: lines[start_line:end_line], at bytes[start:end]."""

    document: Document
    start: int
    end: int
    start_line: int = 0
    end_line: int | None = None  # None for a document that was not cut, and so not counted
    preface: Any = None  # what the format needs to start reading here

    def __str__(self) -> str:
        if self.end_line is None:
            return f"all of {self.document.name}"
        return name_lines(self.document.name, self.start_line + 1, self.end_line)


def name_lines(name: str, first: int, last: int) -> str:
    return f"lines {first}-{last} of {name}" if last > first else f"line {first} of {name}"


def compression(document: Document) -> str | None:
    """Return the name of the module that reads a compressed document."""
    return COMPRESSIONS.get(os.path.splitext(document.name)[1].lower())


def can_cut(document: Document, encoding: str) -> bool:
    """Tell whether a reader can find a line end in the bytes, and start after it."""
    stateful = codecs.lookup(encoding).name.startswith(("iso2022", "hz", "utf-7"))
    plain_line_ends = b"\r\n".decode(encoding, "ignore") == "\r\n"
    return plain_line_ends and not stateful and not compression(document)


def too_long(place: str) -> MapReduceError:
    return MapReduceError(f"{place} is over {LINE_LIMIT >> 20} MiB, the limit for one record.")


def whole_lines(
    blocks: Iterable[AnyStr], last_end: Callable[[AnyStr], int], place: Callable[[], str]
) -> Iterator[AnyStr]:
    """Cut blocks again so that each ends at a line end, or where the data does."""
    unfinished: list[AnyStr] = []
    size = 0
    for block in blocks:
        if end := last_end(block):
            unfinished.append(block[:end])
            lines = block[:0].join(unfinished)
            unfinished, size = [], 0
            yield lines
        if end < len(block):
            unfinished.append(block[end:])
            size += len(block) - end
            if size > LINE_LIMIT:
                raise too_long(place())
    if unfinished:
        yield unfinished[0][:0].join(unfinished)


def read_bytes(file: IO[bytes], piece: Piece) -> Iterator[bytes]:
    """Yield a piece's bytes from a file that is positioned at their start."""
    left = piece.end - piece.start
    while left:
        block = file.read(min(left, BLOCK))
        if not block:
            raise MapReduceError(f"{piece.document.name} became shorter while the job ran.")
        left -= len(block)
        yield block


def read_text(file: IO[bytes], piece: Piece, encoding: str) -> Iterator[tuple[int, str]]:
    """Yield (the first line's number, text) for blocks of lines, each ended by "\\n"."""
    name, line = piece.document.name, piece.start_line + 1

    def place() -> str:
        return f"Line {line} of {name}"

    def decompressed(module: str) -> Iterator[bytes]:
        try:
            with importlib.import_module(module).open(file) as stream:
                yield from iter(lambda: stream.read1(BLOCK), b"")
        except Exception as error:  # each module has errors of its own
            raise MapReduceError(
                f"{name} is cut short or corrupt at about line {line} ({error}). Copy it again."
            ) from None

    def decoded(blocks: Iterable[bytes]) -> Iterator[str]:
        # utf-8-sig would drop a mark at the start of any piece, and so depend on N.
        codec = codecs.lookup(encoding).name.removesuffix("-sig")
        characters = codecs.getincrementaldecoder(codec)()
        decoder = io.IncrementalNewlineDecoder(characters, translate=True)
        try:
            yield from map(decoder.decode, blocks)
            yield decoder.decode(b"", final=True)
        except UnicodeError as error:
            good = getattr(error, "object", b"")[: getattr(error, "start", 0)]
            before = "\r" * (decoder.getstate()[1] & 1) + good.decode(codec, "replace")
            ends = before.replace("\r\n", "\n").replace("\r", "\n").count("\n")
            raise _wrong_encoding(name, line + ends, codec) from None

    module = compression(piece.document)
    blocks = decoded(decompressed(module) if module else read_bytes(file, piece))
    for text in whole_lines(blocks, lambda text: text.rfind("\n") + 1, place):
        if line == 1:
            text = text.removeprefix("\ufeff")
            if "\0\0\0" in (text[0:6:2], text[1:6:2]):  # UTF-16 with no mark is valid UTF-8
                raise _wrong_encoding(name, 1, encoding)
        if text:
            yield line, text
            line += text.count("\n")


def _wrong_encoding(name: str, line: int, encoding: str) -> MapReduceError:
    return MapReduceError(
        f"{name}, line {line}: this is not {encoding} text. Set encoding to the one that the "
        "file was saved in, such as encoding=latin-1, cp1252 or utf-16."
    )
