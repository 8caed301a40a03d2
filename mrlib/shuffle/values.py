"""Taking pairs from the application: checking them, copying them and weighing them.

A value counts as it is at its `yield`, whatever is done to it afterwards:

    seen.append(word)
    yield "seen", seen      # the next append must not change this pair

So it is copied.  An *atom*, such as a number or a string, cannot change and needs no copy.
Most other values are *plain*: atoms in a few tuples, lists and dicts.  Those are copied
by hand, here.  Anything else is pickled and unpickled, which is 1.6 to 3 times slower.

Sizes are in bytes, and are estimates.  They tell a worker when its memory is full.
"""

import pickle
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pickle import EMPTY_DICT, EMPTY_SET, MEMOIZE
from typing import Any

from mrlib.base.errors import ContractError
from mrlib.base.records import Pair
from mrlib.base.wording import brief

PROTOCOL = 5

# Only these exact types: an instance of a subclass may have attributes that change.
ATOMS = frozenset(
    {type(None), bool, int, float, complex, Decimal, str, bytes, date, datetime, time, timedelta}
)

_are_atoms = ATOMS.issuperset

# A value whose containers are nested deeper is not plain.  Nor, then, is one that holds itself.
_DEEPEST = 4

SEQUENCE_SIZE = 40  # of an empty tuple or list
SLOT_SIZE = 8  # what each item adds to it

# For footprint().  Text and numbers take about EXPANSION times their pickle's size in memory.
EXPANSION = 6
_OBJECT_SIZE = 56
_TABLE_SIZE = 170  # of the hash table in a small dict or set
_OTHER_BYTES = bytes(range(256)).translate(None, EMPTY_DICT + EMPTY_SET + MEMOIZE)


class NotPlain(Exception):
    """A value cannot be copied by hand."""


def as_pair(thing: Any) -> Pair:
    """Return a tuple or list of two as a pair.  A string of two letters is not one."""
    if isinstance(thing, (tuple, list)) and len(thing) == 2:
        return thing[0], thing[1]
    raise ContractError(
        f"It produced {brief(thing)} where a (key, value) pair was expected. "
        "Write `yield key, value`, or return a list of such pairs."
    )


def capture(value: Any) -> tuple[Any, int]:
    """Return any value as it is now, safe from later changes, and its size."""
    if type(value) in ATOMS:
        return value, value.__sizeof__()
    try:
        return weighed_copy(value)
    except NotPlain:
        pass
    try:
        data = pickle.dumps(value, PROTOCOL)
        return pickle.loads(data), footprint(data)
    except Exception as error:
        raise does_not_pickle(brief(value), error) from None


def weighed_copy(value: Any, depth: int = _DEEPEST) -> tuple[Any, int]:
    """Return a copy of a plain container, and its size.  Raise NotPlain for anything else."""
    if depth == 0:
        raise NotPlain
    kind = type(value)

    if kind is tuple or kind is list:
        size = SEQUENCE_SIZE + SLOT_SIZE * len(value)
        for item in value:
            if type(item) not in ATOMS:
                break
            size += item.__sizeof__()
        else:  # it holds only atoms.  tuple() gives back such a tuple itself, which is safe.
            return kind(value), size

        size = SEQUENCE_SIZE + SLOT_SIZE * len(value)
        items = []
        for item in value:
            if type(item) in ATOMS:
                size += item.__sizeof__()
            else:
                item, item_size = weighed_copy(item, depth - 1)
                size += item_size
            items.append(item)
        return kind(items), size

    if kind is dict:
        try:
            size = len("".join(value))  # which is quick, and shows that its keys are text
        except TypeError:
            names = tuple(value)
            kept_names, size = weighed_copy(names, 2)
            if kept_names is not names:  # not all are atoms
                value = dict(zip(kept_names, value.values(), strict=True))
        copy = value.copy()
        size += value.__sizeof__()
        for name, item in value.items():
            if type(item) in ATOMS:
                size += item.__sizeof__()
            else:
                copy[name], item_size = weighed_copy(item, depth - 1)
                size += item_size
        return copy, size

    raise NotPlain


def plain_copy(value: Any, depth: int = _DEEPEST) -> Any:
    """As weighed_copy(), but with no size.  For output, that saves up to a tenth of a whole job."""
    kind = type(value)
    if kind is tuple or kind is list:
        for item in value:
            if type(item) not in ATOMS:
                break
        else:
            return kind(value)
        if depth > 1:
            items = []
            for item in value:
                items.append(item if type(item) in ATOMS else plain_copy(item, depth - 1))
            return kind(items)
    elif kind is dict and _are_atoms(map(type, value.values())) and _are_atoms(map(type, value)):
        return value.copy()
    copy, _size = weighed_copy(value, depth)
    return copy


def footprint(data: bytes) -> int:
    """Estimate the memory that a pickle's objects take, without unpickling it.

    Small containers are far larger than their pickles, so they are counted.  In a pickle,
    the opcode MEMOIZE follows every object but a number, and a dict or a set begins with an
    opcode of its own.  Data that happens to look like these only makes the estimate safer.
    """
    opcodes = data.translate(None, _OTHER_BYTES)
    objects = opcodes.count(MEMOIZE)
    tables = opcodes.count(EMPTY_DICT + MEMOIZE) + opcodes.count(EMPTY_SET + MEMOIZE)
    return EXPANSION * len(data) + _OBJECT_SIZE * objects + _TABLE_SIZE * tables


def does_not_pickle(what: str, error: Exception) -> ContractError:
    return ContractError(
        f"{what} cannot go to another process, because it does not pickle: {error}"
    )
