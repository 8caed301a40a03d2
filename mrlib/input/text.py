"""From the bytes of a piece to its text.

io.TextIOWrapper decodes, and turns each LF, CRLF and CR into "\\n".  Nothing else ends a line.
The text is passed on in blocks of many whole lines, so that a line costs almost nothing.

A decoder that raises cannot say on which line it was.  So ours goes on, and leaves a *mark* for
the bytes that it could not decode.  The mark's place gives the line for the error, or with
skip_bad_records, the record to skip.

A compressed file may hold several *streams*, as when two were joined with `cat`.  Python's gzip
module reads them all.  Its bz2 and lzma modules stop, with no error, at padding or at a stream
that is damaged.  So for those two we start each stream's decompressor ourselves.
"""

import codecs
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, cast

from mrlib.base.errors import MapReduceError
from mrlib.base.options import Options
from mrlib.input.documents import COMPRESSED, Document
from mrlib.input.pieces import Piece, PieceFile

LINE_LIMIT = 256 * 2**20
BLOCK = 2**16
MARK = "\udfff"  # No real text holds it.

_MARKING = "mapreduce-mark"
_BYTE_ORDER_MARKS = re.compile("^\ufeff+", re.MULTILINE)


def _leave_mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return MARK, error.end


codecs.register_error(_MARKING, _leave_mark)


class TextBlock(NamedTuple):
    """Whole lines.  Each ends with "\\n", except perhaps the document's last."""

    text: str
    first_line: int  # from 1


def read_text(
    file: PieceFile, piece: Piece, options: Options, finishes_lines: bool = True
) -> Iterator[TextBlock]:
    """Yield a piece's text in blocks of whole lines."""
    document = piece.document
    codec = codecs.lookup(options.encoding).name.removesuffix("-sig")
    errors = "replace" if options.encoding_errors == "replace" else _MARKING
    line = piece.start_line + 1
    with open_bytes(file, document) as data:
        reader = io.TextIOWrapper(data, codec, errors)
        try:
            while text := reader.read(BLOCK):
                if finishes_lines:
                    text += reader.readline(LINE_LIMIT)
                if len(text) > LINE_LIMIT and not text.endswith("\n"):
                    long_line = line + text.count("\n")
                    raise too_long(f"Line {long_line} of {document.name}")
                if line == 1 and looks_like_utf_16(text):
                    raise _wrong_encoding(document, line, codec, "encoding=utf-16")
                if MARK in text and not options.skip_bad_records:
                    bad_line = line + text.count("\n", 0, text.index(MARK))
                    raise _wrong_encoding(document, bad_line, codec, _CURES)
                if text := without_byte_order_marks(text):
                    yield TextBlock(text, line)
                line += text.count("\n")
        except UnicodeError:  # UTF-16 raises this itself, if it has no byte order mark.
            raise _wrong_encoding(document, line, codec, "encoding=utf-16-le") from None


def without_byte_order_marks(lines: str) -> str:
    """Files that were joined with `cat` may have one at the start of any line."""
    if "\ufeff" not in lines:
        return lines
    return _BYTE_ORDER_MARKS.sub("", lines)


def looks_like_utf_16(text: str) -> bool:
    """Tell whether every second character at the start is NUL.

    No error would show it: UTF-16 with no byte order mark is valid UTF-8, and a mark
    would be skipped as junk.  The mark takes up to two characters.
    """
    return any(text[start : start + 6 : 2] == "\0\0\0" for start in range(4))


def too_long(place: str) -> MapReduceError:
    return MapReduceError(f"{place} is over {LINE_LIMIT >> 20} MiB, the limit for one record.")


_CURES = (
    "encoding=cp1252 or utf-16. If the encoding is right and only a few bytes are junk, keep it, "
    "and set encoding_errors=replace or skip_bad_records. If the file is not text, use "
    "input_format=path"
)


def _wrong_encoding(document: Document, line: int, encoding: str, cures: str) -> MapReduceError:
    return MapReduceError(
        f"{document.name}, line {line}: this is not {encoding} text. Set encoding to the one that "
        f"the file was saved in, such as {cures}."
    )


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
        raise MapReduceError(
            f"{document.name} is cut short or corrupt ({error}). Copy it again."
        ) from None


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
