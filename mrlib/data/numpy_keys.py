"""NumPy's scalars as keys.

They sort and pickle slowly, and some comparisons with them raise, so a mapper turns
them into Python's own types.  But a program that yields `numpy.int64(3)` may call
`key.item()` in `reduce`.  So such a number travels as a NumpyInt or a NumpyFloat:

    map yields         combine and reduce get      the output holds
    numpy.int64(3)     NumpyInt(3)                 3

NumPy is never imported here.  Its types are known by their names.
"""

from contextvars import ContextVar
from functools import lru_cache
from typing import Any

# True while a batch of the shuffle is being pickled.  Any other pickle gets plain numbers,
# wherever the application has put its key.  So stored output never names these classes.
in_shuffle = ContextVar("in_shuffle", default=False)


class NumpyInt(int):
    """An int that the application yielded as one of NumPy's integers."""

    __slots__ = ()

    def item(self) -> int:
        return int(self)

    def __reduce__(self) -> tuple[type, tuple[int]]:
        kind = NumpyInt if in_shuffle.get() else int
        return kind, (int(self),)


class NumpyFloat(float):
    """A float that the application yielded as a numpy.float64."""

    __slots__ = ()

    def item(self) -> float:
        return float(self)

    def __reduce__(self) -> tuple[type, tuple[float]]:
        kind = NumpyFloat if in_shuffle.get() else float
        return kind, (float(self),)


@lru_cache
def python_type(kind: Any) -> type | None:
    """For a type of NumPy's, return the type of Python's that holds the same values.

    A float32 has none: as a float, it would print 0.1 as 0.10000000149011612.
    """
    if kind.__module__ != "numpy":
        return None
    name = kind.__name__.rstrip("_")
    if name.startswith(("int", "uint", "longlong", "ulonglong")):
        return int
    return {"bool": bool, "float64": float, "str": str, "bytes": bytes}.get(name)


# The parts of tuples recur, and an object that is shared is pickled only once in a batch.
_shared_int = lru_cache(maxsize=2**12)(NumpyInt)


def with_item(key: Any, yielded: Any) -> Any:
    """Give item() back to each number in a key that was NumPy's in the key as it was yielded."""
    kind = type(key)
    if kind is tuple:
        return tuple(map(with_item, key, yielded))
    if kind is type(yielded):
        return key
    if kind is int:
        return _shared_int(key)
    if kind is float:
        return NumpyFloat(key)
    return key  # bool cannot have a subclass, and text needs none
