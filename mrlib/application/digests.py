"""Digests: short summaries by which two processes, or two runs, compare a value.

A value is pickled into a checksum instead of a file.  An ordinary pickle would not
do, since it depends on the order of a set, and on which objects are shared.
"""

import functools
import os
import pickle
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any
from zlib import adler32, crc32

from mrlib.application.inspecting import LRU_CACHE, is_users_module

ROUGH_LIMIT = 2**23  # a variable whose pickle is larger is known by its length alone

_FLAT = frozenset({str, bytes, int, float, bool, type(None)})


class _Digester(pickle.Pickler):
    """Pickles a value into a summary.  Code goes by its name, and is handed to `enter`."""

    def __init__(self, write: Callable[[bytes], None], enter: Callable[[Any], None] | None) -> None:
        # Protocol 3 has no frames, and `fast` no memo: both would depend on the order of a set.
        super().__init__(SimpleNamespace(write=write), 3)
        self.fast = True
        self._enter = enter

    def reducer_override(self, item: Any) -> Any:
        if item is str or item is tuple:
            return NotImplemented
        if isinstance(item, type | FunctionType | ModuleType):
            if self._enter:
                self._enter(item)
            # Where nobody looks inside a function, its line tells it from another of its name.
            line = 0 if self._enter else getattr(getattr(item, "__code__", 0), "co_firstlineno", 0)
            return tuple, ([item.__name__, line],)
        if item is os.environ or type(item).__module__ == "logging":  # each process has its own
            return tuple, ()
        if isinstance(item, staticmethod | classmethod | LRU_CACHE):
            return tuple, ([item.__wrapped__],)
        if isinstance(item, property | functools.cached_property):
            return tuple, ([getattr(item, "fget", None), getattr(item, "func", None)],)
        if isinstance(item, MethodType) and is_users_module(item.__module__):
            return tuple, ([item.__func__, item.__self__],)
        if isinstance(item, MethodType | BuiltinFunctionType):
            owner = item.__self__  # `stop.__contains__` stands for its set; `random` for itself
            is_data = isinstance(owner, str | bytes | tuple | list | dict | set | frozenset)
            return tuple, ([item.__name__, owner if is_data else None],)
        return NotImplemented


def exact_digest(value: Any, enter: Callable[[Any], None] = lambda code: None) -> str:
    """Return what is equal for equal values in any process, or "" if nothing can be known."""
    known: dict[int, tuple[Any, str]] = {}  # a long container may be held in many places

    class Digester(_Digester):
        root: Any = None

        def persistent_id(self, item: Any) -> Any:
            kind = type(item)
            if kind is set or kind is frozenset:
                return sorted(x if type(x) is str else digest(x) for x in item)
            if kind in (list, tuple, dict) and len(item) > 16 and item is not self.root:
                if id(item) not in known:
                    known[id(item)] = item, digest(item)
                return known[id(item)][1]
            return None

    def digest(item: Any) -> str:
        sums = [0, 1]

        def write(data: bytes) -> None:
            sums[:] = crc32(data, sums[0]), adler32(data, sums[1])

        members = chain(item, item.values()) if type(item) is dict else item
        if type(item) in (list, tuple, dict) and _FLAT.issuperset(map(type, members)):
            _Digester(write, enter).dump(item)  # all in C
        else:
            digester = Digester(write, enter)
            digester.root = item
            digester.dump(item)
        return "{:08x}{:08x}".format(*sums)

    try:
        return digest(value)
    except Exception:
        return ""


def rough_digest(value: Any) -> str:
    """Return a digest that ignores order, since an import may build things from a set's."""
    data = bytearray()

    def write(more: bytes) -> None:
        data.extend(more)
        if len(data) > ROUGH_LIMIT:
            raise OverflowError

    try:
        _Digester(write, None).dump(value)
    except Exception:  # it is large, or like an open file, which does not pickle
        with suppress(Exception):
            return f"{len(value)} items"
        return "unknown"
    tally = repr(sorted(Counter(data).items())).encode() if len(data) < 2**16 else b""
    return f"{len(data):x}-{adler32(data) & 0xFFFF:x}-{crc32(tally):x}"
