"""Which keys are allowed, how they sort, and which region each belongs to.

Keys group as a dict groups them, so everything here gives equal keys (1, 1.0
and True) equal answers, in every process.
"""

import math
from collections.abc import Hashable
from typing import Any
from zlib import crc32

from mrlib.errors import ContractError, brief

# The one order between types.  Naive and aware times do not compare, so they rank apart.
NONE, NUMBER, STR, BYTES, DATE, NAIVE, AWARE, TIME, AWARE_TIME, DELTA, TUPLE, SET = range(12)

# The shape of keys that must be compared through sort_key().
MIXED = None

_PLAIN = {str: STR, int: NUMBER, bool: NUMBER, float: NUMBER, bytes: BYTES}


def shape(key: Any) -> Hashable:
    """Check a key and describe its type.

    Keys that all have one shape, other than MIXED, are in the right order by
    `<` alone, which is several times faster than comparing their sort keys.
    """
    kind = type(key)
    if kind in _PLAIN and key == key:
        return _PLAIN[kind]
    if kind is tuple:
        parts = tuple(map(shape, key))
        return MIXED if MIXED in parts else parts
    sort_key(key)
    return MIXED


def common_shape(shapes: set[Hashable]) -> Hashable:
    return next(iter(shapes)) if len(shapes) == 1 else MIXED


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
    import datetime as dt
    import numbers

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
    if isinstance(number, numbers.Integral):  # such as NumPy's
        return NUMBER, int(number)
    exact = type(number).__module__ in ("decimal", "fractions")
    return NUMBER, number if exact else float(number.real)


def stable_hash(key: Any) -> int:
    """Return a hash that, unlike hash(), is the same in every process."""
    if type(key) is str:
        return crc32(key.encode("utf-8", "surrogatepass"))
    return _hash(sort_key(key))


def _hash(ranked: tuple[Any, ...]) -> int:
    rank = ranked[0]
    if rank == STR:
        return stable_hash(ranked[1])
    if rank == BYTES:
        return crc32(ranked[1])
    if rank in (NONE, TUPLE, SET):
        return crc32(b"".join([b"%x," % _hash(part) for part in ranked[1:]]))
    # hash() is stable for numbers.  Neighbours go to neighbouring regions, and each
    # block of 32 starts somewhere else, so that multiples of the region count spread too.
    number = hash(ranked[1])
    return number % 32 + crc32(b"%x" % (number // 32))


def default_partition(key: Any, regions: int) -> int:
    return stable_hash(key) % regions
