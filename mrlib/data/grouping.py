"""The map side of the shuffle: grouping pairs in a bounded amount of memory.

Pairs go into a dict of lists, so that combining, partitioning and sorting are
paid for once per distinct key rather than once per pair.  Sizes are estimated,
not measured: the same input then spills at the same places in every attempt.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from mrlib.base.records import Group, Pair
from mrlib.data.keys import admit, part_codes
from mrlib.data.values import ATOMS, as_pair, capture

# Beyond the objects themselves: a list's slot, and a key's dict entry, list and sorting.
SLOT_SIZE = 9
KEY_OVERHEAD = 220


class Spill(NamedTuple):
    """As many pairs as memory holds, grouped by key."""

    groups: list[Group]
    pairs: int
    plain_keys: bool


def group(pairs: Iterator[Pair], memory: int) -> Iterator[Spill]:
    """Yield a spill each time the memory is full, and one at the end."""
    while (spill := _fill(pairs, memory)).groups:
        yield spill
        spill.groups.clear()
        part_codes.clear()  # which holds parts of those keys


def _fill(pairs: Iterator[Pair], memory: int) -> Spill:
    # A quarter of the memory is for the lists' slots, one per pair.  The rest is for objects.
    slots, room = memory // 4 // SLOT_SIZE + 1, memory * 3 // 4
    groups: dict[Any, list[Any]] = {}
    texts: dict[str, str] = {}
    plain_keys = True
    kept = None
    for pair in islice(pairs, slots):
        try:
            key, value = pair
            values = groups.get(key)
        except (TypeError, ValueError):
            values = None  # and the checks below say what is wrong
        # The quick way: a known key, and the same value as before, like the 1 of a count.
        # What was kept cannot change, so it needs no second copy.
        if values is not None and value is kept:
            values.append(value)
            continue

        if type(pair) is not tuple or len(pair) != 2:
            key, value = as_pair(pair)
        if value is not kept:
            if type(value) in ATOMS:
                kept, size = value, value.__sizeof__()
            else:
                kept, size = capture(value)
            room -= size
        if values is None:
            key, size, is_plain = admit(key, texts)
            groups.setdefault(key, []).append(kept)  # admit() may have made it a known one
            room -= size + KEY_OVERHEAD
            plain_keys &= is_plain
        else:
            values.append(kept)
        if room < 0:
            break
    return Spill(list(groups.items()), sum(map(len, groups.values())), plain_keys)
