"""A piece's bytes, decompressed if its document's suffix says so.

A compressed file may hold several *streams*, as when two were joined with `cat`.  Python's gzip
module reads them all.  Its bz2 and lzma modules stop, with no error, at padding or at a stream
that is damaged.  So for those two we start each stream's decompressor ourselves.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from mrlib.base.errors import MapReduceError
from mrlib.input.documents import COMPRESSED, Document
from mrlib.input.pieces import PieceFile


def is_compressed(document: Document) -> bool:
    return document.name.lower().endswith(COMPRESSED)


@contextmanager
def open_bytes(file: PieceFile, document: Document) -> Iterator[IO[bytes]]:
    """Give a piece's bytes as a file, decompressed if the document's suffix says so."""
    if not is_compressed(document):
        yield io.BufferedReader(file)
        return
    try:
        yield _decompressed(file, os.path.splitext(document.name.lower())[1])
    except (MapReduceError, UnicodeError, MemoryError):
        raise
    except Exception as error:  # Each module has errors of its own.
        file.read_to_end()  # If the file has changed, this raises the better message.
        raise MapReduceError(f"{document.name} cannot be decompressed: {error}") from None


def _decompressed(file: PieceFile, suffix: str) -> IO[bytes]:
    # Some builds of Python lack these modules, and most jobs need none of them.
    if suffix == ".bz2":
        from bz2 import BZ2Decompressor

        return io.BufferedReader(_Streams(file, BZ2Decompressor))
    if suffix == ".xz":
        from lzma import LZMADecompressor

        return io.BufferedReader(_Streams(file, LZMADecompressor))
    from gzip import GzipFile

    return cast(IO[bytes], GzipFile(fileobj=cast(IO[bytes], file), mode="rb"))


class _Streams(io.RawIOBase):
    """The bytes of all the streams in a .bz2 or .xz file."""

    def __init__(self, file: PieceFile, new_decompressor: Callable[[], Any]) -> None:
        self._file = file
        self._new_decompressor = new_decompressor
        self._stream = new_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            compressed = b""
            if self._stream.eof:
                compressed = self._after_padding(self._stream.unused_data)
                if not compressed:
                    return 0
                self._stream = self._new_decompressor()
            elif self._stream.needs_input:
                compressed = self._file.read(io.DEFAULT_BUFFER_SIZE)
                if not compressed:
                    raise EOFError("it ends in the middle of a stream")
            data = self._stream.decompress(compressed, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _after_padding(self, data: bytes) -> bytes:
        """Skip the NULs that may follow a stream.  Return nothing at the end of the file."""
        while not data.lstrip(b"\0"):
            data = self._file.read(io.DEFAULT_BUFFER_SIZE)
            if not data:
                break
        return data.lstrip(b"\0")
