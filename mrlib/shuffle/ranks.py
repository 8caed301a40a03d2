"""One order for all keys, whatever their types.

Python cannot compare 1 with "a".  So sort_key() turns a key into its *rank*: a tuple
that starts with a number for the key's type, and goes on with the key's value.

    None -> (NONE,)     2.5 -> (NUMBER, 2.5)     ("a", 1) -> (TUPLE, (STR, "a"), (NUMBER, 1))

A merge takes two keys with the same rank for one key.  So equal keys (1, 1.0 and True)
must have the same rank, and a rank must hold everything that makes two keys unequal.
A key's region is computed from its rank too: see stable_hash() in keys.py.
"""

import datetime as dt
import math
import numbers
from decimal import Decimal
from functools import lru_cache
from typing import Any

from mrlib.base.errors import ContractError
from mrlib.base.wording import brief

Rank = tuple[Any, ...]

# The order between types.  A time with no zone (naive) cannot be compared with one that has
# a zone (aware), so they rank apart.  These are not an enum, as the store keeps ranks on disk.
NONE, NUMBER, STR, BYTES, DATE, NAIVE, AWARE, TIME, AWARE_TIME, DELTA, TUPLE, SET = range(12)

_MICROSECOND = dt.timedelta(microseconds=1)
_COMPARED_BY_VALUE = str, bytes, int, float, tuple, frozenset
_PYTHONS_EQUALITIES: set[object] = {kind.__eq__ for kind in _COMPARED_BY_VALUE}

# What to do about a key that is refused, by the name of its type.
_WAYS_OUT = {
    "list": "Use a tuple.",
    "set": "Use a frozenset.",
    "datetime64": (
        "NumPy's dates are a type of their own, which does not compare as Python's dates do. "
        'Yield key.astype("datetime64[us]").item(), which is a datetime, or '
        "pandas.Timestamp(key), which keeps nanoseconds."
    ),
    "timedelta64": (
        "NumPy's durations are a type of their own, which does not compare as Python's do. "
        "Yield key.item(), which is a timedelta, or pandas.Timedelta(key)."
    ),
}


@lru_cache
def python_type(kind: Any) -> type | None:
    """For a type of NumPy's, return the type of Python's that holds the same values.

    NumPy's scalars sort and pickle slowly, so a key is turned into that.  A float32 has no such
    type: as a float, it would print 0.1 as 0.10000000149011612.
    """
    if kind.__module__ != "numpy":  # which is never imported here
        return None
    name = kind.__name__.rstrip("_")
    if name.startswith(("int", "uint", "longlong", "ulonglong")):
        return int
    return {"bool": bool, "float64": float, "str": str, "bytes": bytes}.get(name)


def sort_key(key: Any) -> Rank:
    """Return a key's rank, or raise ContractError if it cannot be a key.

    The rank holds none of the application's classes, so any process can unpickle it.
    """
    if type(key).__eq__ not in _PYTHONS_EQUALITIES:
        if convert := python_type(key.__class__):
            return sort_key(convert(key))
        if isinstance(key, _COMPARED_BY_VALUE):
            raise ContractError(
                f"The key {brief(key)} is a {type(key).__name__}, which has an __eq__ of its own. "
                "The shuffle cannot follow that. Yield a plain key that is the same for all the "
                "equal ones, such as word.lower()."
            )
    if isinstance(key, str):
        return STR, str.__str__(key)  # str(key) would give an enum member's name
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

    if not isinstance(key, (dt.date, dt.time, dt.timedelta, numbers.Number)):
        raise _refusal(key)
    if key != key:
        raise ContractError(f"A key cannot be or hold NaN, which equals nothing: {brief(key)}.")

    if isinstance(key, dt.datetime):  # before date, of which it is a subclass
        return _rank_moment(key, key.date(), key.time(), NAIVE, AWARE)
    if isinstance(key, dt.date):
        return DATE, key.toordinal()
    if isinstance(key, dt.time):
        return _rank_moment(key, dt.date.min, key, TIME, AWARE_TIME)
    if isinstance(key, dt.timedelta):
        nanoseconds = getattr(key, "nanoseconds", 0)  # which a pandas.Timedelta has
        return DELTA, key // _MICROSECOND, nanoseconds
    return _rank_number(key)


def _rank_moment(key: Any, day: dt.date, clock: dt.time, if_naive: int, if_aware: int) -> Rank:
    """Rank a datetime or a time by its distance from the start of the year 1."""
    elapsed = dt.datetime.combine(day, clock, None) - dt.datetime.min
    nanoseconds = getattr(key, "nanosecond", 0)  # which a pandas.Timestamp has
    offset = key.utcoffset()
    if offset is None:
        return if_naive, elapsed // _MICROSECOND, nanoseconds

    # When clocks change, an hour is skipped or repeated, and `fold` picks one of its two
    # offsets.  A datetime in that hour equals only the same reading in the same zone, whatever
    # the fold (PEP 495).  A pandas.Timestamp does not follow that rule: it is one instant.
    twin = key.replace(fold=1 - key.fold)
    if twin.utcoffset() != offset and twin == key:
        offset = key.replace(fold=0).utcoffset()
        zone = getattr(key.tzinfo, "key", None) or ""
        return if_aware, (elapsed - offset) // _MICROSECOND, nanoseconds, offset, zone
    return if_aware, (elapsed - offset) // _MICROSECOND, nanoseconds


def _rank_number(number: Any) -> Rank:
    """Rank a number that is no int and no float.  A complex one has its two parts."""
    if type(number).__name__ == "timedelta64":  # which NumPy counts as an integer
        count = number.item()
        if not isinstance(count, int):  # as it is for nanoseconds, and for months
            raise _refusal(number)
        return NUMBER, count, 0, number.dtype.name
    if isinstance(number, Decimal):  # perhaps a subclass, which may be the application's
        return NUMBER, Decimal(number)

    real = _exactly(number.real)
    imaginary = _exactly(number.imag)
    return (NUMBER, real, imaginary) if imaginary else (NUMBER, real)


def _fraction(numerator: Any, denominator: Any) -> numbers.Rational:
    from fractions import Fraction  # which few jobs need, and every worker would wait for

    return Fraction(int(numerator), int(denominator))


def _exactly(real: Any) -> float | numbers.Rational:
    """A numpy.longdouble, say, may have more digits than a float."""
    if isinstance(real, numbers.Rational):
        return _fraction(real.numerator, real.denominator)
    if float(real) == real:
        return float(real)
    try:
        return _fraction(*real.as_integer_ratio())
    except (AttributeError, OverflowError):
        raise ContractError(
            f"The key {brief(real)} has more digits than a float holds, so it cannot be told "
            "from its neighbours. Yield it as a Decimal, a Fraction or a str."
        ) from None


def _refusal(key: Any) -> ContractError:
    kind = type(key).__name__
    sentences = [f"A key cannot be or hold a {kind}: {brief(key)}."]
    if kind in _WAYS_OUT:
        sentences.append(_WAYS_OUT[kind])
    sentences.append(
        "Keys may be None, numbers, str, bytes, Python's dates and times, and tuples or "
        "frozensets of these."
    )
    return ContractError(" ".join(sentences))
