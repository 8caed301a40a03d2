"""From the bytes of a piece to its text.

io.TextIOWrapper decodes, and turns each LF, CRLF and CR into "\\n".  Nothing else ends a line.
The text is passed on in blocks of many whole lines, so that a line costs almost nothing.

A decoder that raises cannot say on which line it was.  So ours goes on, and leaves a *mark* for
the bytes that it could not decode.  The mark's place gives the line for the error, or with
skip_bad_records, the record to skip.
"""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from mrlib.base.errors import MapReduceError
from mrlib.base.options import Options
from mrlib.input.compression import open_bytes
from mrlib.input.documents import Document
from mrlib.input.pieces import Piece, PieceFile

LINE_LIMIT = 256 * 2**20
BLOCK = 2**16
MARK = "\udfff"  # No real text holds it.

_SWAPPED_LINE_END = "\u0a00"  # which is no character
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


def whole_lines(
    reader: IO[str], too_long_in: Callable[[str], str], size: int = BLOCK
) -> Iterator[str]:
    """Yield blocks of whole lines.  too_long_in(block) names a line that is over the limit."""
    while block := reader.read(size):
        block += reader.readline(LINE_LIMIT)
        if len(block) > LINE_LIMIT and not block.endswith("\n"):
            raise too_long(too_long_in(block))
        yield block


def read_text(
    file: PieceFile, piece: Piece, options: Options, finishes_lines: bool = True
) -> Iterator[TextBlock]:
    """Yield a piece's text in blocks of whole lines.  Or yield only its start, as it is."""
    document = piece.document
    codec = codecs.lookup(options.encoding).name.removesuffix("-sig")
    errors = "replace" if options.encoding_errors == "replace" else _MARKING
    line = piece.start_line + 1

    def last_line_in(block: str) -> str:
        number = line + block.count("\n")
        return f"Line {number} of {document.name}"

    with open_bytes(file, document) as data:
        reader = io.TextIOWrapper(data, codec, errors)
        try:
            blocks = whole_lines(reader, last_line_in) if finishes_lines else [reader.read(BLOCK)]
            for text in blocks:
                if line == 1 and starts_with_nuls(text):
                    raise not_text(document, line, codec, "it starts with NUL bytes")
                if line == 1 and codec.startswith("utf-16") and _SWAPPED_LINE_END in text:
                    raise not_text(document, line, codec, "its bytes are in the other order")
                if MARK in text and not options.skip_bad_records:
                    bad_line = line + text.count("\n", 0, text.index(MARK))
                    raise not_text(document, bad_line, codec, "some bytes do not decode")
                if text := without_byte_order_marks(text):
                    yield TextBlock(text, line)
                line += text.count("\n")
        except UnicodeError as error:  # UTF-16 raises this itself, if it has no byte order mark.
            raise not_text(document, line, codec, str(error)) from None


def without_byte_order_marks(lines: str) -> str:
    """Files that were joined with `cat` may have one at the start of any line."""
    if "\ufeff" not in lines:
        return lines
    return _BYTE_ORDER_MARKS.sub("", lines)


def starts_with_nuls(text: str) -> bool:
    """Tell whether every second character at the start is NUL.

    No error would show it: UTF-16 with no byte order mark is valid UTF-8, and a mark
    would be skipped as junk.  The mark takes up to two characters.
    """
    return any(text[start : start + 6 : 2] == "\0\0\0" for start in range(4))


def too_long(place: str) -> MapReduceError:
    return MapReduceError(f"{place} is over {LINE_LIMIT >> 20} MiB, the limit for one record.")


def not_text(document: Document, line: int, encoding: str, sign: str) -> MapReduceError:
    """We cannot know which of the causes it is, so the message has them all."""
    return MapReduceError(
        f"{document.name}, line {line}: this is not {encoding} text ({sign}). The file may be "
        "compressed (give it the suffix .gz, .bz2 or .xz), or no text at all (input_format=path), "
        "or in another encoding (encoding=cp1252, utf-16 or utf-32; with no byte order mark, "
        "utf-16-le, utf-16-be, utf-32-le or utf-32-be), or damaged (take out any NULs at its "
        "start; for other junk, set encoding_errors=replace or skip_bad_records)."
    )
