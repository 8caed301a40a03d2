"""Reading a piece of a document as blocks of whole lines.  Only LF, CRLF and CR end a line."""

import codecs
import importlib
import io
import os
from collections.abc import Callable, Iterable, Iterator
from typing import AnyStr

from mrlib.base.errors import MapReduceError
from mrlib.data.documents import Document
from mrlib.data.pieces import Piece, PieceFile

LINE_LIMIT = 256 * 2**20
BLOCK = 2**16

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}

# With errors=MARKING, this stands for bytes that do not decode.  No real text holds it.
MARK, MARKING = "\udfff", "mapreduce-mark"
codecs.register_error(MARKING, lambda error: (MARK, getattr(error, "end", 0)))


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


def read_bytes(file: PieceFile, document: Document, place: Callable[[], str]) -> Iterator[bytes]:
    """Yield blocks of a piece's bytes, decompressed."""
    if not (module := compression(document)):
        yield from iter(lambda: file.read(BLOCK), b"")
        return
    try:
        with importlib.import_module(module).open(file) as stream:
            yield from iter(lambda: stream.read1(BLOCK), b"")
    except MapReduceError:
        raise
    except Exception as error:  # each module has errors of its own
        file.read_to_end()  # in case the file has changed
        raise MapReduceError(
            f"{document.name} is cut short or corrupt{place()} ({error}). Copy it again."
        ) from None


def decode(
    file: PieceFile, piece: Piece, encoding: str, errors: str, line: Callable[[], int]
) -> Iterator[str]:
    """Yield a piece's text in blocks, with "\\n" for each line end.  `line` is where it is."""
    # utf-8-sig would drop a mark at the start of any piece, and so depend on N.
    codec = codecs.lookup(encoding).name.removesuffix("-sig")
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(codec)(errors), True)
    blocks = read_bytes(file, piece.document, lambda: f" at about line {line()}")
    try:
        for number, text in enumerate(map(decoder.decode, blocks), piece.start):
            # UTF-16 with no byte order mark is valid UTF-8, and with one it would be skipped.
            if not number and "\0\0\0" in (text[2:8:2], text[3:8:2], text[0:6:2], text[1:6:2]):
                raise _wrong_encoding(piece.document, 1, codec, "encoding=utf-16")
            yield text
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        good = getattr(error, "object", b"")[: getattr(error, "start", 0)]
        before = "\r" * (decoder.getstate()[1] & 1) + good.decode(codec, "replace")
        ends = before.replace("\r\n", "\n").replace("\r", "\n").count("\n")
        raise _wrong_encoding(piece.document, line() + ends, codec, _CURES) from None


def read_text(
    file: PieceFile, piece: Piece, encoding: str, errors: str
) -> Iterator[tuple[int, str]]:
    """Yield (the first line's number, text) for blocks of lines, each ended by "\\n"."""
    line = piece.start_line + 1
    blocks = whole_lines(
        decode(file, piece, encoding, errors, lambda: line),
        lambda text: text.rfind("\n") + 1,
        lambda: f"Line {line} of {piece.document.name}",
    )
    for text in blocks:
        if line == 1:
            text = text.removeprefix("\ufeff")
        if text:
            yield line, text
            line += text.count("\n")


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
