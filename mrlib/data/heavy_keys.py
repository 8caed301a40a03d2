"""What a reducer notes of its keys, so that the report can explain an uneven load.

A merge gives its groups a list at a time.  Each list is looked at as a whole, which
is far cheaper than looking at each key as it passes.

A key may be private, and may even be a whole record.  So unless the job is watched, a key is
named only if the part shows it anyway.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from mrlib.base.errors import label
from mrlib.base.notes import HeavyKey, Notes
from mrlib.data.value_text import as_text

HEAVIEST = 5  # how many keys a reducer names

Groups = Sequence[tuple[Any, Sequence[Any]]]


class HeavyKeys:
    def __init__(self, is_watched: bool) -> None:
        self._is_watched = is_watched
        self._heaviest = [HeavyKey(0, "")] * HEAVIEST  # a heap, so the lightest is the first
        self._unseen: dict[str, bytes] = {}  # the text of those that the part has not yet shown
        self._keys_of_size: Counter[int] = Counter()
        self._range: list[str] = []

    def among(self, rounds: Iterable[Groups]) -> Iterator[tuple[Any, Sequence[Any]]]:
        """Pass a merge's groups on."""
        return chain.from_iterable(map(self._weigh, filter(None, rounds)))

    def _weigh(self, groups: Groups) -> Groups:
        first, *_ = self._range or [label(groups[0][0])]
        self._range = [first, label(groups[-1][0])]
        sizes = [len(values) for _, values in groups]
        self._keys_of_size.update(sizes)
        if max(sizes) > self._heaviest[0].values:
            for size, (key, _) in zip(sizes, groups, strict=True):
                if size > self._heaviest[0].values:
                    self._replace_the_lightest(key, size)
        return groups

    def _replace_the_lightest(self, key: Any, size: int) -> None:
        lightest = heapq.heapreplace(self._heaviest, HeavyKey(size, label(key)))
        self._unseen.pop(lightest.key, None)
        if not self._is_watched:
            text = key if isinstance(key, bytes) else as_text(key).encode("utf-8", "replace")
            self._unseen[label(key)] = text

    def look_in(self, output: bytes) -> None:
        """Take some of the part's text."""
        self._unseen = {name: text for name, text in self._unseen.items() if text not in output}

    def add_to(self, notes: Notes) -> None:
        for values, key in sorted(self._heaviest, reverse=True):
            if values:
                notes.heaviest.append(HeavyKey(values, "" if key in self._unseen else key))
                notes.ties.append(self._keys_of_size[values])
        if self._is_watched:
            notes.key_range = self._range
