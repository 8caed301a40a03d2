"""Cutting the input into nearly equal splits of whole records, one for each map task.

Lay the documents end to end, and mark equal shares of their bytes.  Each record
goes to the share that holds its middle:

    documents   [ a.txt              ][ b.txt ][ c.txt      ]
    shares      |    task 0    |    task 1    |    task 2   |

A document's format covers it with small pieces (see scanning.py).  Those that go to
the same task are joined again, so a split has at most one piece of each document.
"""

import os

from mrlib.base.kinds import Phase
from mrlib.base.options import Options
from mrlib.base.records import Task
from mrlib.base.wording import plural
from mrlib.input.documents import Document
from mrlib.input.pieces import Checksums, Piece
from mrlib.input.reader import format_of

Split = list[Piece]  # it may span documents, or be empty


def plan_splits(documents: list[Document], options: Options) -> list[Split]:
    """Return a split for each map task.  They hold every record once, in input order."""
    tasks = options.tasks(Phase.MAP)
    splits: list[Split] = [[] for _ in range(tasks)]
    total_size = max(sum(document.size for document in documents), 1)
    bytes_before = 0  # in the documents before the present one

    def task_at(offset: float) -> int:
        """Return the task whose share holds a byte of the present document."""
        task = int((bytes_before + offset) * tasks / total_size)
        return min(task, tasks - 1)

    def straddles(start: int, end: int) -> bool:
        return task_at(start) != task_at(end)

    for listed in documents:
        with open(listed.path, "rb") as file:
            size = os.fstat(file.fileno()).st_size  # a log may have grown since it was listed
            format = format_of(listed._replace(size=size), options)
            for middle, piece in format.scan(file, straddles):
                _add(splits[task_at(middle)], piece)
        bytes_before += size
    _share_with_idlers(splits)
    return splits


def _add(split: Split, piece: Piece) -> None:
    """Put a piece at the end of a split, joined to the last one if it continues that."""
    if not split or split[-1].document is not piece.document:
        split.append(piece)
        return
    last = split[-1]
    assert last.checksums and piece.checksums
    checksums = Checksums(last.checksums.at_start, piece.checksums.at_end)
    split[-1] = last._replace(end=piece.end, end_line=piece.end_line, checksums=checksums)


def _share_with_idlers(splits: list[Split]) -> None:
    """Documents that cannot be cut may leave one split empty while another has several.

    Drop the empty one, and halve the largest, so that the input's order is kept.
    """
    while [] in splits:
        divisible = [split for split in splits if len(split) > 1]
        if not divisible:
            return
        splits.remove([])
        largest = max(divisible, key=split_size)
        index = splits.index(largest)
        half = len(largest) // 2
        splits[index] = largest[:half]
        splits.insert(index + 1, largest[half:])


def split_size(split: Split) -> int:
    return sum(piece.size for piece in split)


def describe(split: Split) -> str:
    """Say what a split holds, as in "lines 1-5 of a.txt and all of b.gz"."""
    if not split:
        return "no lines"
    if len(split) <= 2:
        return " and ".join(map(str, split))
    return f"{split[0]}, {plural(len(split) - 2, 'more document')} and {split[-1]}"


def map_task(number: int, split: Split) -> Task:
    pieces = [piece.to_struct() for piece in split]
    return Task(Phase.MAP, number, describe(split), split_size(split), pieces)
