"""What a reducer notes of its keys, so that the report can explain an uneven load.

A key may be private, and may even be a whole record.  So unless the job is watched, a key is
named only if the part shows it anyway.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from mrlib.base.notes import HeavyKey, Notes
from mrlib.base.options import Options
from mrlib.base.wording import label
from mrlib.output.value_text import as_text
from mrlib.shuffle.merging import WholeGroup

HEAVIEST = 5  # how many keys a reducer names


class HeavyKeys:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._heaviest = [HeavyKey(0, "")] * HEAVIEST  # a heap, so the lightest is the first
        self._unseen: dict[str, bytes] = {}  # the text of those that the part has not yet shown
        self._keys_of_size: Counter[int] = Counter()

    def among(self, groups: Iterable[WholeGroup]) -> Iterator[WholeGroup]:
        """Pass a merge's groups on."""
        lightest = self._heaviest[0].values
        for group in groups:
            size = len(group[1])
            if size >= lightest:
                lightest = self._weigh(group[0], size)
            yield group

    def _weigh(self, key: Any, size: int) -> int:
        """Return how heavy a key must be from now on, to be of any interest."""
        self._keys_of_size[size] += 1
        if size > self._heaviest[0].values:
            self._replace_the_lightest(key, size)
        return self._heaviest[0].values

    def _replace_the_lightest(self, key: Any, size: int) -> None:
        if self._options.is_streaming:
            key = key.decode("utf-8", "surrogateescape")
        lightest = heapq.heapreplace(self._heaviest, HeavyKey(size, label(key)))
        self._unseen.pop(lightest.key, None)
        if not self._options.watch:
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
