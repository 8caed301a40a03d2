"""Cutting the input into nearly equal splits of whole records, one for each map task.

Lay the documents end to end and mark equal stretches of bytes.  Each record
goes to the stretch that holds its middle.
"""

import os
from collections.abc import Callable

from mrlib.base.errors import plural
from mrlib.base.options import Options
from mrlib.base.records import Task
from mrlib.data.documents import Document
from mrlib.data.pieces import Piece
from mrlib.data.reader import format_of

Split = list[Piece]  # it may span documents, or be empty


def plan_splits(
    documents: list[Document], options: Options, warn: Callable[[str], None] = lambda text: None
) -> list[Split]:
    """Return a split for each map task.  They hold every record once, in input order."""
    tasks = options.tasks("map")
    splits: list[Split] = [[] for _ in range(tasks)]
    total = sum(document.size for document in documents) or 1
    before = 0  # the bytes of the documents before this one

    def split_at(offset: float) -> int:
        return min(int((before + offset) * tasks / total), tasks - 1)

    for document in documents:
        with open(document.path, "rb") as file:
            document = document._replace(size=os.fstat(file.fileno()).st_size)  # as it is by now
            format = format_of(document, options)
            for middle, piece in format.scan(file, lambda a, b: split_at(a) != split_at(b)):
                split = splits[split_at(middle)]
                if split and split[-1].document is document:
                    split[-1] = _joined(split[-1], piece)
                else:
                    split.append(piece)
        for warning in format.warnings:
            warn(warning)
        before += document.size
    return _without_idlers(splits)


def _joined(first: Piece, second: Piece) -> Piece:
    assert first.checksums and second.checksums
    checksums = first.checksums[0], second.checksums[1]
    return first._replace(end=second.end, end_line=second.end_line, checksums=checksums)


def _without_idlers(splits: list[Split]) -> list[Split]:
    """Documents that cannot be cut may leave one split empty while another has several."""
    while [] in splits and (shared := [split for split in splits if len(split) > 1]):
        splits.remove([])
        largest = max(shared, key=split_size)
        index, half = splits.index(largest), len(largest) // 2
        splits[index : index + 1] = largest[:half], largest[half:]
    return splits


def split_size(split: Split) -> int:
    return sum(piece.end - piece.start for piece in split)


def describe(split: Split) -> str:
    if len(split) <= 2:
        return " and ".join(map(str, split)) or "no lines"
    return f"{split[0]}, {plural(len(split) - 2, 'more document')} and {split[-1]}"


def map_task(number: int, split: Split) -> Task:
    pieces = [piece.to_struct() for piece in split]
    return Task("map", number, describe(split), split_size(split), pieces)
