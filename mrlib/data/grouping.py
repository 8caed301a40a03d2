"""The map side of the shuffle: grouping pairs in a bounded amount of memory.

Pairs go into a dict of lists, so that combining, partitioning and sorting are
paid for once per distinct key rather than once per pair.  Sizes are estimated,
not measured: the same input then spills at the same places in every attempt.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from mrlib.api import Pair
from mrlib.data import keys
from mrlib.data.values import as_pair, capture
from mrlib.errors import ContractError, brief

# Beyond the objects themselves: a list's slot, and a key's dict entry, list and sorting.
SLOT_SIZE = 9
KEY_OVERHEAD = 200


class Spill(NamedTuple):
    """As many pairs as memory holds, grouped by key."""

    groups: dict[Any, list[Any]]
    shape: Hashable

    def sort(self, some_keys: list[Any]) -> list[Any]:
        some_keys.sort(key=keys.sort_key if self.shape is keys.MIXED else None)
        return some_keys


def group(pairs: Iterator[Pair], memory: int) -> Iterator[Spill]:
    """Yield a spill each time the memory is full, and one at the end."""
    while (spill := _fill(pairs, memory)).groups:
        yield spill
        spill.groups.clear()


def _fill(pairs: Iterator[Pair], memory: int) -> Spill:
    # A quarter of the memory is for the lists' slots, one per pair.  The rest is for objects.
    slots, room = memory // 4 // SLOT_SIZE + 1, memory * 3 // 4
    groups: dict[Any, list[Any]] = {}
    shapes = set()
    kept = None
    for pair in islice(pairs, slots):
        try:
            key, value = pair
            # The quick way: a known key, and the same value as before, like the 1 of a count.
            # What capture() returned cannot change, so it needs no second copy.
            if value is kept:
                groups[key].append(kept)
                continue
            values = groups.get(key)
        except (KeyError, TypeError, ValueError):
            values = None

        if type(pair) is not tuple or len(pair) != 2:
            key, value = as_pair(pair)
        if value is not kept:
            kept, size = capture(value)
            room -= size
        if values is None:
            shapes.add(keys.shape(key))  # which refuses a key that cannot be hashed
            key, size = capture(key)
            values = groups[key] = []
            room -= size + KEY_OVERHEAD
        values.append(kept)
        if room < 0:
            break
    return Spill(groups, keys.common_shape(shapes))


def combined_values(key: Any, pairs: Iterable[Pair]) -> list[Any]:
    """Return the values of the pairs that `combine` produced for a key."""
    values = []
    for new_key, value in map(as_pair, pairs):
        if new_key != key:
            raise ContractError(
                f"It was given the key {brief(key)} and produced the key {brief(new_key)}. "
                "A combiner must keep its key."
            )
        values.append(capture(value)[0])
    return values


def checked(partition: Callable[[Any, int], Any]) -> Callable[[Any, int], int]:
    """Wrap an application's `partition`, to refuse anything but a region."""

    def region_of(key: Any, regions: int) -> int:
        region = partition(key, regions)
        if not hasattr(region, "__index__") or not 0 <= region < regions:
            raise ContractError(
                f"It returned {brief(region)}, but a region is an int from 0 to {regions - 1}."
            )
        return int(region)

    return region_of
