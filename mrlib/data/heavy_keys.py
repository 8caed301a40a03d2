"""What a reducer notes of its keys, so that the report can explain an uneven load.

A merge gives its groups a list at a time.  Each list is looked at as a whole, which
is far cheaper than looking at each key as it passes.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from mrlib.base.errors import label
from mrlib.base.notes import HeavyKey, Notes

HEAVIEST = 5  # how many keys a reducer names

Groups = Sequence[tuple[Any, Sequence[Any]]]


def noting_keys(rounds: Iterable[Groups], notes: Notes) -> Iterator[tuple[Any, Sequence[Any]]]:
    """Pass a merge's groups on.  Note their range, the heaviest keys, and how many tie."""
    return chain.from_iterable(_watched(rounds, notes))


def _watched(rounds: Iterable[Groups], notes: Notes) -> Iterator[Groups]:
    heaviest = [HeavyKey(0, "")] * HEAVIEST  # a heap, so the lightest of them is the first
    keys_of_size: Counter[int] = Counter()
    for groups in filter(None, rounds):
        if not notes.key_range:
            notes.key_range = [label(groups[0][0]), ""]
        notes.key_range[1] = label(groups[-1][0])

        sizes = [len(values) for _, values in groups]
        keys_of_size.update(sizes)
        if max(sizes) > heaviest[0].values:
            for size, (key, _) in zip(sizes, groups, strict=True):
                if size > heaviest[0].values:
                    heapq.heapreplace(heaviest, HeavyKey(size, label(key)))
        yield groups
    notes.heaviest = [each for each in sorted(heaviest, reverse=True) if each.values]
    notes.ties = [keys_of_size[each.values] for each in notes.heaviest]
