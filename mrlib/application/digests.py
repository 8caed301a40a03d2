"""Digests: short summaries by which two runs, or two processes, compare a value.

A value is taken apart, much as pickle would, and the digests of its parts are joined.  An
ordinary pickle would not do: it depends on the order of a set, it gives only the name of a
function, and it fails on an object that holds a lock.

There is no guessing.  A value that cannot be taken apart, such as a database connection or a
generator, has no digest, and then it is never the same as anything.
"""

import copyreg
import functools
import io
import marshal
import os
import sys
import threading
from collections.abc import Callable, Iterable
from enum import Enum
from hashlib import blake2b
from itertools import chain
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MethodType,
    ModuleType,
)
from typing import Any

from mrlib.application.inspecting import (
    LRU_CACHE,
    cells_of,
    instructions,
    is_class,
    is_importable,
    is_library,
)

_ATOMS = frozenset({str, bytes, int, float, complex, bool, type(None)})
_VIEWS: tuple[type, ...] = type({}.keys()), type({}.values()), type({}.items())
_LOCKS = type(threading.Lock()), type(threading.RLock())
_HAS_DOCSTRING = 0x4000000  # a flag on a function's code, from Python 3.14


def digest(value: Any, meet: Callable[[Any], None] = lambda code: None) -> str | None:
    """Return what is equal only for equal values, in any process, or None if there is nothing.

    `meet` is called with each of the user's functions, classes and modules that the value
    holds.  What those can reach by name is not in the digest: reach.py follows that.
    """
    try:
        return f"{_Digester(meet).of(value):032x}"
    except Exception:  # whatever an object raises rather than be taken apart
        return None


def rough_digest(value: Any) -> str:
    """Return a digest that ignores order, since an import may build things from a set's."""
    try:
        return f"{_RoughDigester(lambda code: None).of(value):x}"
    except Exception:  # It is large, or has no digest.  Its length is still something.
        try:
            return f"{len(value)} items"
        except Exception:
            return "unknown"


class _Digester:
    def __init__(self, meet: Callable[[Any], None]) -> None:
        self._meet = meet
        # By id.  Each object is kept beside its digest, so that its id is not used again.
        self._known: dict[int, tuple[Any, int]] = {}
        self._depth = 0

    def of_bytes(self, data: bytes) -> int:
        return int.from_bytes(blake2b(data, digest_size=16).digest(), "big")

    def join(self, digests: list[int]) -> int:
        return self.of_bytes(marshal.dumps(digests, 2))

    def of(self, value: Any) -> int:
        # marshal is quick, and its version 2 does not depend on which objects are shared.
        if type(value) in _ATOMS or _holds_only_atoms(value):
            return self.of_bytes(marshal.dumps(value, 2))
        if id(value) not in self._known:
            self._depth += 1
            self._known[id(value)] = value, self._depth  # what a cycle finds, if it leads back here
            kind = type(value)
            digests = [self.of(kind.__qualname__)]
            digests += map(self.of, self.parts_of(value))
            if kind in (set, frozenset):
                digests.sort()
            self._known[id(value)] = value, self.join(digests)
            self._depth -= 1
        return self._known[id(value)][1]

    def parts_of(self, value: Any) -> Iterable[Any]:
        """Return the values that a value is made of.  Raise if they cannot be had."""
        if type(value) in (list, tuple, set, frozenset, *_VIEWS):
            return list(value)
        if type(value) in (dict, MappingProxyType):
            return chain(value.keys(), value.values())
        if _holds_no_data(value):
            return []
        if isinstance(value, ModuleType) or is_class(value):
            return self._parts_of_a_namespace(value)
        if isinstance(value, FunctionType):
            return self._parts_of_a_function(value)
        if isinstance(value, CodeType):
            return _parts_of_code(value)
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, BuiltinFunctionType):  # such as len, or pattern.findall
            return [value.__module__, value.__qualname__, value.__self__]
        if isinstance(value, staticmethod | classmethod | LRU_CACHE):
            return [value.__wrapped__]
        if isinstance(value, property):
            return [value.fget, value.fset, value.fdel]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, Enum):
            return [type(value), value.name, value.value]
        return self._parts_of_an_object(value)

    def _parts_of_a_namespace(self, value: ModuleType | type) -> list[Any]:
        if isinstance(value, ModuleType):
            if not is_library(value):
                self._meet(value)
            return [value.__name__]
        if is_library(value.__module__):
            return [value.__module__, value.__qualname__]
        self._meet(value)
        return [value.__qualname__, value.__bases__, type(value)]

    def _parts_of_a_function(self, function: FunctionType) -> list[Any]:
        # Its own __module__ may have been copied from a function that it wraps.
        if not is_library(function.__globals__.get("__name__")):
            self._meet(function)
        elif is_library(function.__module__) and is_importable(function):
            return [function.__module__, function.__qualname__]
        defaults = function.__defaults__, function.__kwdefaults__
        return [function.__name__, function.__code__, defaults, cells_of(function), vars(function)]

    def _parts_of_an_object(self, value: Any) -> list[Any]:
        reduce = copyreg.dispatch_table.get(type(value))
        recipe = reduce(value) if reduce else value.__reduce_ex__(4)
        parts: list[Any] = [type(value)]
        if isinstance(recipe, str):  # It is one of a kind, and this is its name.
            parts.append(recipe)
        else:  # A function, its arguments, a state, and perhaps iterators of items.
            parts += recipe[:3]
            parts += [list(items or ()) for items in recipe[3:5]]
        if not is_library(type(value).__module__):  # whose __getstate__ may leave something out
            parts.append(getattr(value, "__dict__", None))
        return parts


def _holds_only_atoms(value: Any) -> bool:
    if type(value) in (list, tuple):
        return _ATOMS.issuperset(map(type, value))
    if type(value) is dict:
        return _ATOMS.issuperset(map(type, chain(value, value.values())))
    return False


def _holds_no_data(value: Any) -> bool:
    """Tell whether a value is always the same, because nothing can be read from it."""
    if isinstance(value, _LOCKS) or type(value).__module__ in ("logging", "_abc"):
        return True
    if isinstance(value, io.IOBase) and (value.closed or value in (sys.stdout, sys.stderr)):
        return True
    return value is os.environ  # which a method reads for itself, as it would a file


def _parts_of_code(code: CodeType) -> list[Any]:
    """Return what a function does, without its docstring or its place in its file."""
    parts: list[Any] = [
        code.co_varnames,
        code.co_argcount,
        code.co_kwonlyargcount,
        code.co_flags & ~_HAS_DOCSTRING,
        getattr(code, "co_exceptiontable", None),  # from Python 3.11
    ]
    for instruction in instructions(code):
        argument = instruction.argval
        if instruction.opname == "KW_NAMES":  # which Python 3.11's dis does not look up
            argument = code.co_consts[instruction.arg or 0]
        parts += [instruction.opname, argument]
    return parts


class _RoughDigester(_Digester):
    """It adds its digests up, so no order matters, not even that of a string's letters."""

    LIMIT = 2**22  # of bytes.  Every worker digests every variable twice, so this must be quick.
    PART_COST = 100  # what each part is charged beyond its bytes
    SCRAMBLE = bytes(pow(3, byte, 257) % 256 for byte in range(256))

    _spent = 0

    def of_bytes(self, data: bytes) -> int:
        self._spent += len(data) + self.PART_COST
        if self._spent > self.LIMIT:
            raise OverflowError
        # Two sums, since many changes would leave one as it is.
        return sum(data) + (sum(data.translate(self.SCRAMBLE)) << 32)

    def join(self, digests: list[int]) -> int:
        return sum(digests)

    def _parts_of_an_object(self, value: Any) -> list[Any]:
        parts = super()._parts_of_an_object(value)
        if is_library(type(value).__module__):
            return list(map(_without_addresses, parts))
        return parts


def _without_addresses(state: Any) -> Any:
    """A library's object may hold an id(), as scikit-learn's do.  Each process has its own."""
    if type(state) is not dict:
        return state
    return {name: item for name, item in state.items() if type(item) is not int or item < 2**32}
