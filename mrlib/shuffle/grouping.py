"""The map side of the shuffle: grouping pairs in a bounded amount of memory.

    ("a", 1), ("b", 1), ("a", 1)   -->   {"a": [1, 1], "b": [1]}

Pairs go into a dict of lists, so that combining, partitioning and sorting are
paid for once per distinct key rather than once per pair.  When the memory is full,
the dict is handed on as a *spill*, and a new one is begun.

Sizes are estimated, not measured.  So the same input spills at the same places in
every attempt.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from mrlib.base.records import Group, Pair
from mrlib.shuffle.keys import PLAIN, admit, part_code
from mrlib.shuffle.values import ATOMS, as_pair, capture

# In bytes, beyond the objects themselves.
PAIR_OVERHEAD = 9  # a slot in a list, and the room that a list keeps for growing
KEY_OVERHEAD = 220  # a dict's entry, a list, and what sorting takes


class Spill(NamedTuple):
    """As many pairs as memory holds, grouped by key."""

    groups: list[Group]
    pairs: int
    plain_keys: bool  # see keys.py


def group(pairs: Iterator[Pair], memory: int) -> Iterator[Spill]:
    """Yield a spill each time the memory is full, and one at the end."""
    while True:
        spill = _fill(pairs, memory)
        if not spill.groups:
            return
        yield spill
        # Free this spill before the next one is filled.
        spill.groups.clear()
        part_code.cache_clear()  # which holds parts of its keys


def _fill(pairs: Iterator[Pair], memory: int) -> Spill:
    """Take pairs until they end or fill the memory.  This loop runs once for every pair."""
    # A quarter of the memory is for the lists' slots.  That is a limit on the number of pairs,
    # which islice() counts for us.  The rest is for the keys and values.
    most_pairs = memory // 4 // PAIR_OVERHEAD + 1
    room = memory * 3 // 4

    values_of: dict[Any, list[Any]] = {}
    texts: dict[str, str] = {}
    plain_keys = True
    kept = None  # our copy of the latest value

    for pair in islice(pairs, most_pairs):
        try:
            key, value = pair
            values = values_of.get(key)
        except (TypeError, ValueError):
            values = None  # and the checks below say what is wrong

        # The quick way: a known key, and the same value as before, like the 1 of a count.
        # The application has no hold on a copy, so this value is one that cannot change.
        if values is not None and value is kept:
            values.append(value)
            continue

        if type(pair) is not tuple or len(pair) != 2:
            key, value = as_pair(pair)

        if value is not kept:
            if type(value) in ATOMS:  # capture() would do the same, for the price of a call
                kept, size = value, value.__sizeof__()
            else:
                kept, size = capture(value)
            room -= size

        if values is None and type(key) in PLAIN:  # admit() would do the same
            values = values_of[key] = []
            room -= key.__sizeof__() + KEY_OVERHEAD
        elif values is None:
            admitted, size, is_plain = admit(key, texts)
            values = values_of.setdefault(admitted, [])  # as admitted, it may be a known key
            room -= size + KEY_OVERHEAD
            if not is_plain:
                plain_keys = False

        values.append(kept)
        if room < 0:
            break

    count = sum(map(len, values_of.values()))
    return Spill(list(values_of.items()), count, plain_keys)
