"""What a reducer notes of its keys, so that the report can explain an uneven load."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from mrlib.base.errors import brief
from mrlib.base.records import Notes

HEAVIEST = 5  # how many keys a reducer names

Groups = Sequence[tuple[Any, Sequence[Any]]]


def noting_load(rounds: Iterable[Groups], notes: Notes) -> Iterator[tuple[Any, Sequence[Any]]]:
    """Pass a merge's groups on.  Note the heaviest keys, and how many keys tie with each."""

    def watched() -> Iterator[Groups]:
        heaviest = [(0, "")] * HEAVIEST  # a heap of (number of values, key)
        keys_with: Counter[int] = Counter()
        for groups in rounds:
            sizes = list(map(len, map(itemgetter(1), groups)))
            keys_with.update(sizes)
            if max(sizes, default=0) > heaviest[0][0]:
                for size, (key, _) in zip(sizes, groups, strict=True):
                    if size > heaviest[0][0]:
                        heapq.heapreplace(heaviest, (size, brief(key, 60)))
            yield groups
        notes["heaviest"] = sorted((entry for entry in heaviest if entry[0]), reverse=True)
        notes["ties"] = [keys_with[size] for size, _ in notes["heaviest"]]

    return chain.from_iterable(watched())
