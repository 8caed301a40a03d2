"""Taking pairs from the application: checking them, copying them and weighing them."""

import pickle
from sys import getsizeof
from typing import Any

from mrlib.errors import ContractError, brief

PROTOCOL = 5

# Objects take about this many times their pickle's size in memory.
EXPANSION = 6

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})


def as_pair(thing: Any) -> tuple[Any, Any]:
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
    if type(value) is tuple and ATOMS.issuperset(map(type, value)):
        return value, sum(map(getsizeof, value), getsizeof(value))
    try:
        data = pickle.dumps(value, PROTOCOL)
        copy = pickle.loads(data)
    except Exception as error:
        raise ContractError(
            f"{brief(value)} cannot go to another process, because it does not pickle: {error}"
        ) from None
    return copy, getsizeof(copy) + EXPANSION * len(data)
