"""Taking pairs from the application: checking them, copying them and weighing them.

A value counts as it is at its `yield`, whatever is done to it afterwards, so it
is copied.  Most values are *plain*: things that cannot change, perhaps in a few
tuples, lists and dicts.  Those are copied here.  Anything else is pickled and
unpickled, which is several times slower.
"""

import pickle
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pickle import EMPTY_DICT, EMPTY_SET, MEMOIZE
from typing import Any

from mrlib.base.errors import ContractError, brief
from mrlib.base.records import Pair

PROTOCOL = 5

# Text and numbers take about this many times their pickle's size in memory.
EXPANSION = 6

ATOMS = frozenset(
    {type(None), bool, int, float, complex, Decimal, str, bytes, date, datetime, time, timedelta}
)

_OTHER_BYTES = bytes(range(256)).translate(None, EMPTY_DICT + EMPTY_SET + MEMOIZE)


class NotPlain(Exception):
    pass


def as_pair(thing: Any) -> Pair:
    """Return a tuple or list of two as a pair.  A string of two letters is not one."""
    if isinstance(thing, tuple | list) and len(thing) == 2:
        return thing[0], thing[1]
    raise ContractError(
        f"It produced {brief(thing)} where a (key, value) pair was expected. "
        "Write `yield key, value`, or return a list of such pairs."
    )


def capture(value: Any) -> tuple[Any, int]:
    """Return the value as it is now, safe from later changes, and its size in bytes."""
    if type(value) in ATOMS:
        return value, value.__sizeof__()
    try:
        return _weighed_copy(value, 3)
    except NotPlain:
        pass
    try:
        data = pickle.dumps(value, PROTOCOL)
        return pickle.loads(data), footprint(data)
    except Exception as error:
        raise does_not_pickle(brief(value), error) from None


def _weighed_copy(container: Any, depth: int) -> tuple[Any, int]:
    """As capture(), for a plain tuple, list or dict.  The depth keeps cycles out."""
    kind = type(container)
    if kind is tuple or kind is list:
        items, size = container, 40 + 8 * len(container)
    elif kind is dict:
        try:
            size = len("".join(container))  # which is quick, and shows that its keys are text
        except TypeError:
            size = _weighed_copy(tuple(container), 1)[1]
        items, size = container.values(), size + container.__sizeof__()
    else:
        raise NotPlain
    copies = None  # of its items, if any of them can change
    for index, item in enumerate(items):
        if type(item) in ATOMS:
            size += item.__sizeof__()
        elif depth:
            copies = copies or list(items)
            copies[index], more = _weighed_copy(item, depth - 1)
            size += more
        else:
            raise NotPlain
    if copies is None:
        return (container if kind is tuple else container.copy()), size
    return (dict(zip(container, copies, strict=True)) if kind is dict else kind(copies)), size


def copy_plain(container: Any, depth: int = 3) -> Any:
    """As _weighed_copy(), where the size is not needed.  That lets C look at the items."""
    kind = type(container)
    if kind is tuple or kind is list:
        if ATOMS.issuperset(map(type, container)):
            return kind(container)
        if depth:
            return kind([x if type(x) in ATOMS else copy_plain(x, depth - 1) for x in container])
    elif kind is dict:
        if ATOMS.issuperset(map(type, (*container, *container.values()))):
            return container.copy()
        if depth:
            keys, values = (copy_plain([*x], depth) for x in (container, container.values()))
            return dict(zip(keys, values, strict=True))
    raise NotPlain


def footprint(data: bytes) -> int:
    """Estimate the memory that a pickle's objects take.

    Small containers are far larger than their pickles, so they are counted:
    MEMOIZE follows every object but a number, and a dict or a set begins with
    an opcode of its own.
    """
    marks = data.translate(None, _OTHER_BYTES)
    tables = sum(marks.count(opcode + MEMOIZE) for opcode in (EMPTY_DICT, EMPTY_SET))
    return EXPANSION * len(data) + 56 * marks.count(MEMOIZE) + 170 * tables


def does_not_pickle(what: str, error: Exception) -> ContractError:
    return ContractError(
        f"{what} cannot go to another process, because it does not pickle: {error}"
    )
