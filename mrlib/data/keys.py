"""Which keys are allowed, how they sort, and which region each belongs to.

Keys group as a dict groups them, so everything here gives equal keys (1, 1.0
and True) equal answers, in every process.

sort_key() puts any key in order among all others, but comparing through it is
slow.  Most keys are *plain*: None, numbers, text, bytes, dates, and tuples of
these.  For two plain keys, `<` either agrees with sort_key() or raises
TypeError, so the shuffle tries `<` first.
"""

import datetime as dt
import math
import numbers
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import repeat
from operator import itemgetter
from typing import Any
from zlib import crc32

from mrlib.base.errors import ContractError, brief
from mrlib.base.records import Group
from mrlib.data.values import capture

# The one order between types.  Naive and aware times do not compare, so they rank apart.
NONE, NUMBER, STR, BYTES, DATE, NAIVE, AWARE, TIME, AWARE_TIME, DELTA, TUPLE, SET = range(12)

_PLAIN = frozenset({str, int, bool, bytes, type(None), dt.date})  # and float, unless it is NaN

key_of = itemgetter(0)


def rank_of(group: Group) -> tuple[Any, ...]:
    return sort_key(group[0])


def admit(key: Any, texts: dict[str, str]) -> tuple[Any, int, bool]:
    """Check a key.  Return the key to keep, its size in bytes, and whether it is plain.

    Tuples are many, but their parts recur.  So each string in them is kept only once,
    in `texts`, which makes them quicker to compare and to pickle.
    """
    kind = type(key)
    if kind in _PLAIN or kind is float and key == key:
        return key, key.__sizeof__(), True
    if kind is tuple:
        parts, size, all_plain = [], 40, True
        for part in key:
            if type(part) is str:
                part = texts.setdefault(part, part)
                size += 100 + len(part) * (1 if part.isascii() else 4)
            else:
                part, more, is_plain = admit(part, texts)
                size, all_plain = size + more + 8, all_plain and is_plain
            parts.append(part)
        return tuple(parts), size, all_plain
    if convert := _python_type(key.__class__):
        return admit(convert(key), texts)
    sort_key(key)
    return *capture(key), False


@lru_cache
def _python_type(kind: Any) -> Callable[[Any], Any] | None:
    """For a NumPy scalar, return the type that holds the same value and compares as keys must."""
    if kind.__module__ != "numpy":
        return None
    name = kind.__name__.rstrip("_")
    if name.startswith(("int", "uint", "longlong", "ulonglong")):
        return int
    types: dict[str, type] = {"bool": bool, "float64": float, "str": str, "bytes": bytes}
    return types.get(name)


def take_sorted(groups: list[Group], plain: bool) -> Iterator[Group]:
    """Empty a list of groups, whose keys all differ, in key order.

    So each is freed as soon as it has been used, while it is still in the processor's cache.
    """
    try:
        groups.sort(key=key_of if plain else rank_of, reverse=True)
    except TypeError:
        groups.sort(key=rank_of, reverse=True)
    return map(list.pop, repeat(groups, len(groups)))


def sort_key(key: Any) -> tuple[Any, ...]:
    """Return a tuple that puts any key in order among all others.

    It holds none of the application's classes, so any process can unpickle it.
    """
    if isinstance(key, str):
        return STR, str.__str__(key)
    if isinstance(key, int):
        return NUMBER, int(key)
    if isinstance(key, tuple):
        return TUPLE, *map(sort_key, key)
    if isinstance(key, float) and not math.isnan(key):
        return NUMBER, float(key)
    if key is None:
        return (NONE,)
    if isinstance(key, bytes):
        return BYTES, bytes(key)
    if isinstance(key, frozenset):
        return SET, *sorted(map(sort_key, key))
    return _rare_sort_key(key)


def _rare_sort_key(key: Any) -> tuple[Any, ...]:
    if convert := _python_type(key.__class__):
        return sort_key(convert(key))
    if not isinstance(key, numbers.Number | dt.date | dt.time | dt.timedelta):
        kind = type(key).__name__
        instead = {"list": " Use a tuple.", "set": " Use a frozenset."}.get(kind, "")
        raise ContractError(
            f"A key cannot be or hold a {kind}: {brief(key)}.{instead} Keys may be "
            "None, numbers, str, bytes, dates and times, and tuples or frozensets of these."
        )
    if key != key:
        raise ContractError(f"A key cannot be or hold NaN, which equals nothing: {brief(key)}.")

    microsecond = dt.timedelta(microseconds=1)
    if isinstance(key, dt.datetime | dt.time):
        is_time = isinstance(key, dt.time)
        moment = dt.datetime.combine(dt.date.min, key) if isinstance(key, dt.time) else key
        offset = key.replace(fold=0).utcoffset()  # == ignores the fold too
        clock = dt.datetime.combine(moment.date(), moment.time()) - dt.datetime.min
        if offset is None:
            return TIME if is_time else NAIVE, clock // microsecond
        return AWARE_TIME if is_time else AWARE, (clock - offset) // microsecond
    if isinstance(key, dt.date):
        return DATE, key.toordinal()
    if isinstance(key, dt.timedelta):
        return DELTA, key // microsecond

    number: Any = key
    if number.imag:
        return NUMBER, float(number.real), float(number.imag)
    if isinstance(number, numbers.Integral):
        return NUMBER, int(number)
    exact = type(number).__module__ in ("decimal", "fractions")
    return NUMBER, number if exact else float(number.real)


def stable_hash(key: Any) -> int:
    """Return a hash that is the same in every process, as Python's own is not for text."""
    kind = type(key)
    if kind is str:
        return crc32(key.encode("utf-8", "surrogatepass"))
    if kind is tuple:
        return crc32(b"".join(map(part_codes.__getitem__, key)))
    return _hash_number(key) if kind is int else _hash(sort_key(key))


class _PartCodes(dict[Any, bytes]):
    """What each part adds to a tuple's hash.  Parts recur, so some are remembered."""

    def __missing__(self, part: Any) -> bytes:
        if len(self) > 2**14:
            self.clear()
        code = self[part] = b"%x," % stable_hash(part)
        return code


part_codes = _PartCodes()


def _hash(ranked: tuple[Any, ...]) -> int:
    rank = ranked[0]
    if rank == STR:
        return stable_hash(ranked[1])
    if rank == BYTES:
        return crc32(ranked[1])
    if rank in (NONE, TUPLE, SET):
        return crc32(b"".join([b"%x," % _hash(part) for part in ranked[1:]]))
    return _hash_number(ranked[1])


def _hash_number(number: Any) -> int:
    # hash() is stable for numbers.  Neighbours go to neighbouring regions, and each
    # block of 32 starts somewhere else, so that multiples of the region count spread too.
    code = hash(number)
    return code % 32 + crc32(b"%x" % (code // 32))
