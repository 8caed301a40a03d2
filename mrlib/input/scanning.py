"""The master's one pass over a text document, to find where it may be cut.

The document is covered with small pieces, which splits.py then deals out and joins.
Most pieces are a block of many lines.  Only a block that holds a border between two
splits is taken line by line, so the border is exact and the pass is still quick:

    [ a block ][ a block ][line][line]|[line][ a block ]
                                      ^ a border

Nothing is decoded here.  The pass counts lines, for messages, and takes checksums,
by which a mapper sees whether the file has changed since.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from zlib import crc32

from mrlib.input import text
from mrlib.input.pieces import Checksums, Piece, PieceFile

_LONE_CR = re.compile(rb"\r(?!\n)")
_LINE_END = re.compile(rb"\r\n?|\n")

# Is there a border between two splits within these byte offsets?
Straddles = Callable[[int, int], bool]


def small_pieces(
    whole: Piece,
    blocks: Iterable[bytes],
    straddles: Straddles,
    ends_record: Callable[[bytes], bool],
) -> Iterator[Piece]:
    """Cut a whole document, given as blocks, into pieces that end where records do."""
    document = whole.document
    start = start_line = start_checksum = 0  # where the next piece starts
    end = end_line = end_checksum = 0  # how far the pass has come
    for block in blocks:
        done = 0  # of this block
        while done < len(block):
            step_end = len(block)
            is_inside_record = start < end
            if is_inside_record or straddles(end, end + len(block) - done):
                line_end = _LINE_END.search(block, done)
                step_end = line_end.end() if line_end else len(block)
            lines, done = block[done:step_end], step_end
            if end - start > text.LINE_LIMIT:
                raise text.too_long(f"Line {start_line + 1} of {document.name}")
            end += len(lines)
            end_line += _count_line_ends(lines)
            end_checksum = crc32(lines, end_checksum)

            is_last = end == document.size
            if is_last and not lines.endswith((b"\n", b"\r")):
                end_line += 1  # the last line counts, though nothing ends it
            if ends_record(lines) or is_last:
                checksums = Checksums(start_checksum, end_checksum)
                yield Piece(document, start, end, start_line, end_line, whole.preface, checksums)
                start, start_line, start_checksum = end, end_line, end_checksum


def short_blocks(file: PieceFile) -> Iterator[bytes]:
    """Yield blocks that end at a line end.  A long line comes in parts, and is never held."""
    rest = b""
    while block := file.read(text.BLOCK):
        block = rest + block
        last_return = block.rfind(b"\r", 0, -1)  # a CR at the very end may be half of a CRLF
        end = max(block.rfind(b"\n"), last_return) + 1
        if not end:
            end = len(block.removesuffix(b"\r"))
        if end:
            yield block[:end]
        rest = block[end:]
    if rest:
        yield rest


def _count_line_ends(block: bytes) -> int:
    count = block.count(b"\n")
    if b"\r" in block:
        count += len(_LONE_CR.findall(block))
    return count
