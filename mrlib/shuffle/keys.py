"""What a mapper does with a key: it checks it, picks its region, and sorts by it.

Keys group as a dict groups them, so everything here gives equal keys (1, 1.0
and True) equal answers, in every process.

sort_key(), from ranks.py, puts any key in order among all others, but comparing
through it is slow.  Most keys are *plain*: None, Python's numbers, text, bytes, dates,
and tuples of these.  For two plain keys, `<` either agrees with sort_key() or raises
TypeError, so the shuffle tries `<` first.
"""

import datetime as dt
from collections.abc import Iterator
from functools import lru_cache
from itertools import repeat
from operator import itemgetter
from typing import Any
from zlib import crc32

from mrlib.base.records import Group
from mrlib.shuffle import ranks
from mrlib.shuffle.ranks import Rank
from mrlib.shuffle.ranks import sort_key as sort_key
from mrlib.shuffle.values import SEQUENCE_SIZE, SLOT_SIZE, capture

PLAIN = frozenset({str, int, bool, bytes, type(None), dt.date})  # and float, unless it is NaN

_TEXT_OVERHEAD = 50  # bytes, for a string's entry in `texts`
_BLOCK = 32  # neighbouring numbers

# The two ways to compare groups.
key_of = itemgetter(0)


def rank_of(group: Group) -> Rank:
    return sort_key(group[0])


def admit(key: Any, texts: dict[str, str]) -> tuple[Any, int, bool]:
    """Check a key that `map` has yielded, and turn NumPy's scalars in it into Python's.

    Return the key to keep, its size in bytes, and whether it is plain.  (That is a bare tuple,
    because this runs for every distinct key.)

    Tuples are many, but their parts recur.  So each string in them is kept only once,
    in `texts`, which makes them quicker to compare and to pickle.
    """
    kind = type(key)
    if kind in PLAIN or (kind is float and key == key):
        return key, key.__sizeof__(), True
    if kind is tuple:
        parts = []
        size = SEQUENCE_SIZE + SLOT_SIZE * len(key)
        all_plain = True
        for part in key:
            if type(part) is not str:
                part, part_size, is_plain = admit(part, texts)
                size += part_size
                all_plain = all_plain and is_plain
            elif part in texts:
                part = texts[part]
            else:
                texts[part] = part
                size += _TEXT_OVERHEAD + part.__sizeof__()
            parts.append(part)
        return tuple(parts), size, all_plain
    if convert := ranks.python_type(key.__class__):
        return admit(convert(key), texts)
    sort_key(key)  # which refuses what cannot be a key
    key, size = capture(key)
    return key, size, False


def take_sorted(groups: list[Group], plain: bool) -> Iterator[Group]:
    """Empty a list of groups, whose keys all differ, in key order.

    So each is freed as soon as it has been used, while it is still in the processor's cache.
    """
    # The order is backwards because a list is quick to empty only from its end.
    try:
        groups.sort(key=key_of if plain else rank_of, reverse=True)
    except TypeError:  # plain keys of several types
        groups.sort(key=rank_of, reverse=True)
    return map(list.pop, repeat(groups, len(groups)))


def stable_hash(key: Any) -> int:
    """Return a hash that is the same in every process, as Python's own is not for text.

    It decides which part of the output a key is in, so no release may change it.
    """
    # The commonest types need no rank.  _hash_rank() would give them the same hashes.
    kind = type(key)
    if kind is str:
        return crc32(key.encode("utf-8", "surrogatepass"))
    if kind is tuple:
        return crc32(b"".join(map(part_code, key)))
    if kind is int:
        block, place = divmod(hash(key), _BLOCK)  # _hash_number(), without the price of a call
        return _start_of(block) + place
    return _hash_rank(sort_key(key))


@lru_cache(2**14)
def part_code(part: Any) -> bytes:
    """Return what one part adds to a tuple's hash.  Parts recur, so some are remembered."""
    return b"%x," % stable_hash(part)


def _hash_rank(rank: Rank) -> int:
    kind = rank[0]
    if kind == ranks.STR:
        return stable_hash(rank[1])
    if kind == ranks.BYTES:
        return crc32(rank[1])
    if kind in (ranks.NONE, ranks.TUPLE, ranks.SET):
        codes = [b"%x," % _hash_rank(part) for part in rank[1:]]
        return crc32(b"".join(codes))
    return _hash_number(rank[1])


def _hash_number(number: Any) -> int:
    # hash() is stable for numbers.  Neighbours go to neighbouring regions, and each
    # block of them starts somewhere else, so that multiples of the region count spread too.
    block, place = divmod(hash(number), _BLOCK)
    return _start_of(block) + place


@lru_cache(2**14)
def _start_of(block: int) -> int:
    return crc32(b"%x" % block)
