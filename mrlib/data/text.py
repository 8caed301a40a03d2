"""From the bytes of a piece to its text.

Three generators are chained.  Each works on a block of many lines at a time, so that
a line costs almost nothing:

    file --read_bytes--> decompressed bytes --decode--> text --read_text--> whole lines

Only LF, CRLF and CR end a line, and decode() turns each of them into "\\n".

An error should name its line, but only the last generator counts lines.  So the others
are given a function, which they call to ask where the reading has got to.
"""

import codecs
import importlib
import io
import os
from collections.abc import Callable, Iterable, Iterator
from typing import AnyStr, NamedTuple

from mrlib.base.errors import MapReduceError
from mrlib.data.documents import Document
from mrlib.data.pieces import Piece, PieceFile

LINE_LIMIT = 256 * 2**20
BLOCK = 2**16
MOST_BLOCKS_AHEAD = 16  # bzip2 gives out 900 kB at a time, which is 14 blocks

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}

# To skip a record that does not decode, we must first find where it ends.  So with
# errors=MARKING the decoder goes on, and leaves MARK for the bad bytes.  No real text holds it.
MARK = "\udfff"
MARKING = "mapreduce-mark"


def _leave_mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return MARK, error.end


codecs.register_error(MARKING, _leave_mark)


class TextBlock(NamedTuple):
    """Whole lines.  Each ends with "\\n", except perhaps the document's last."""

    text: str
    first_line: int  # from 1
    line_ends: int  # how many it holds


def compression(document: Document) -> str | None:
    """Return the name of the module that reads a compressed document."""
    _, suffix = os.path.splitext(document.name)
    return COMPRESSIONS.get(suffix.lower())


def can_cut(document: Document, encoding: str) -> bool:
    """Tell whether a reader can find a line end in the bytes, and start after it."""
    # In these encodings, what a byte means depends on the bytes before it.
    has_state = codecs.lookup(encoding).name.startswith(("iso2022", "hz", "utf-7"))
    has_plain_line_ends = b"\r\n".decode(encoding, "ignore") == "\r\n"
    return has_plain_line_ends and not has_state and not compression(document)


def too_long(place: str) -> MapReduceError:
    return MapReduceError(f"{place} is over {LINE_LIMIT >> 20} MiB, the limit for one record.")


# Bytes.


def read_bytes(
    file: PieceFile, document: Document, line: Callable[[], int] | None = None
) -> Iterator[bytes]:
    """Yield blocks of a piece's bytes, decompressed, and keep file.used up to date."""
    module = compression(document)
    if module is None:
        while block := file.read(BLOCK):
            file.used = file.tell()
            yield block
        return
    try:
        with importlib.import_module(module).open(file) as stream:
            yield from _decompressed(stream, file)
    except MapReduceError:
        raise
    except Exception as error:  # each module has errors of its own
        file.read_to_end()  # if the file has changed, this raises the better message
        place = f" at about line {line()}" if line else ""
        raise MapReduceError(
            f"{document.name} is cut short or corrupt{place} ({error}). Copy it again."
        ) from None


def _decompressed(stream: io.BufferedIOBase, file: PieceFile) -> Iterator[bytes]:
    """Yield a stream's blocks, and count for each its share of the compressed file.

    One read of the file may give many blocks.  If the first of them counted for all
    that was read, a small file would seem to be finished when it had just begun.
    """
    while blocks := _waiting_blocks(stream):
        start = file.used
        compressed_size = file.tell() - start
        size = sum(map(len, blocks))
        given = 0
        for block in blocks:
            given += len(block)
            file.used = start + compressed_size * given // size
            yield block


def _waiting_blocks(stream: io.BufferedIOBase) -> list[bytes]:
    """Return what one read of the file gives.  A short block is the last of it."""
    blocks = []
    while block := stream.read1(BLOCK):
        blocks.append(block)
        if len(block) < BLOCK or len(blocks) == MOST_BLOCKS_AHEAD:
            break
    return blocks


# Text.


def decode(
    file: PieceFile, piece: Piece, encoding: str, errors: str, line: Callable[[], int]
) -> Iterator[str]:
    """Yield a piece's text in blocks, with "\\n" for each line end."""
    # utf-8-sig would drop a byte order mark at the start of any piece, and so depend on N.
    codec = codecs.lookup(encoding).name.removesuffix("-sig")
    characters = codecs.getincrementaldecoder(codec)(errors)
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    at_top = piece.start == 0
    try:
        for block in read_bytes(file, piece.document, line):
            text = decoder.decode(block)
            if at_top and _looks_like_utf_16(text):
                raise _wrong_encoding(piece.document, 1, codec, "encoding=utf-16")
            at_top = False
            yield text
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        bad_line = line() + _line_ends_before(error, decoder, codec)
        raise _wrong_encoding(piece.document, bad_line, codec, _CURES) from None


def _looks_like_utf_16(text: str) -> bool:
    """Tell whether every second character at the start is NUL.

    No error would show it: UTF-16 with no byte order mark is valid UTF-8, and a mark
    would be skipped as junk.  The mark takes up to two characters.
    """
    return any(text[start : start + 6 : 2] == "\0\0\0" for start in range(4))


def _line_ends_before(
    error: UnicodeError, decoder: io.IncrementalNewlineDecoder, codec: str
) -> int:
    """Count the line ends in the good part of the block that did not decode."""
    good = ""
    if isinstance(error, UnicodeDecodeError):
        good = error.object[: error.start].decode(codec, "replace")
    _, flags = decoder.getstate()
    if flags & 1:  # the decoder is holding back a CR, to see whether LF follows
        good = "\r" + good
    return good.count("\n") + good.count("\r") - good.count("\r\n")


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


# Lines.


def read_text(file: PieceFile, piece: Piece, encoding: str, errors: str) -> Iterator[TextBlock]:
    """Yield a piece's text in blocks of whole lines, without a byte order mark."""
    line = piece.start_line + 1

    def place() -> str:
        return f"Line {line} of {piece.document.name}"

    decoded = decode(file, piece, encoding, errors, lambda: line)
    for text in whole_lines(decoded, _after_last_newline, place):
        if line == 1:
            text = text.removeprefix("\ufeff")
        if text:
            line_ends = text.count("\n")
            yield TextBlock(text, line, line_ends)
            line += line_ends


def _after_last_newline(text: str) -> int:
    return text.rfind("\n") + 1


def whole_lines(
    blocks: Iterable[AnyStr], after_last_end: Callable[[AnyStr], int], place: Callable[[], str]
) -> Iterator[AnyStr]:
    """Cut blocks again so that each ends at a line end, or where the data does.

    `after_last_end` gives the index after a block's last line end, or 0 if it has none.
    """
    unfinished: list[AnyStr] = []  # the parts of a line whose end has not come yet
    size = 0
    for block in blocks:
        end = after_last_end(block)
        if end:
            unfinished.append(block[:end])
            lines = _joined(unfinished)
            unfinished = []  # before the yield, so that a long line is not held twice
            size = 0
            yield lines
        if end < len(block):
            unfinished.append(block[end:])
            size += len(block) - end
            if size > LINE_LIMIT:
                raise too_long(place())
    if unfinished:
        yield _joined(unfinished)


def _joined(parts: list[AnyStr]) -> AnyStr:
    empty = parts[0][:0]  # "" or b""
    return empty.join(parts)
