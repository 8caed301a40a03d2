"""Cutting the input into N nearly equal splits of whole records.

Lay the documents end to end and mark N equal stretches of bytes.  Each record
goes to the stretch that holds its middle.
"""

from mrlib.data.documents import Document
from mrlib.data.formats import format_of
from mrlib.data.text import Piece
from mrlib.errors import plural
from mrlib.options import Options

Split = list[Piece]  # it may span documents, or be empty


def plan_splits(documents: list[Document], options: Options) -> list[Split]:
    """Return exactly N splits that hold every record once, in input order."""
    splits: list[Split] = [[] for _ in range(options.N)]
    total = sum(document.size for document in documents) or 1
    before = 0  # the bytes of the documents before this one

    def split_at(offset: float) -> int:
        return min(int((before + offset) * options.N / total), options.N - 1)

    for document in documents:
        with open(document.path, "rb") as file:
            scan = format_of(document, options).scan
            for middle, piece in scan(file, lambda start, end: split_at(start) != split_at(end)):
                split = splits[split_at(middle)]
                if split and split[-1].document is document:
                    split[-1] = split[-1]._replace(end=piece.end, end_line=piece.end_line)
                else:
                    split.append(piece)
        before += document.size
    return splits


def split_size(split: Split) -> int:
    return sum(piece.end - piece.start for piece in split)


def describe(split: Split) -> str:
    if len(split) <= 2:
        return " and ".join(map(str, split)) or "no lines"
    return f"{split[0]}, {plural(len(split) - 2, 'more document')} and {split[-1]}"
