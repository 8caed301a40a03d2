"""Digests: short summaries by which two runs, or two processes, compare a value.

A value is pickled into a hash function.  An ordinary pickle would not do: it depends on the
order of a set, it gives only the name of a function, and it fails on an object that holds a
lock.  So pickle does only the plain lists, tuples and dicts, at the speed of C.  For anything
else, it writes a number, and we give it that object's parts afterwards.

A *resource* is something that cannot be taken apart, such as a database connection.
"""

import copyreg
import functools
import io
import marshal
import os
import pickle
import sys
import types
from collections import deque
from collections.abc import Callable, Iterable
from enum import Enum
from hashlib import blake2b
from itertools import chain
from typing import Any, NamedTuple

from mrlib.application.inspecting import (
    LOCKS,
    LRU_CACHE,
    cells_of,
    instructions,
    is_class,
    is_importable,
    is_library,
    reduce_what_pickle_refuses,
)
from mrlib.shipping import generators

_SCALARS = frozenset({str, bytes, int, float, complex, bool})
_ATOMS = _SCALARS | {type(None)}
_LONG = 100  # items
_HAS_DOCSTRING = 0x4000000  # a flag on a function's code, from Python 3.14


class Summary(NamedTuple):
    """What one walk through a value finds."""

    digest: str  # It takes a resource for None, and leaves out the generators' states.
    has_resource: bool
    generators: list[Any]  # of random numbers
    changeable: dict[int, Any]  # its parts that have an identity or may change, by id

    @property
    def full_digest(self) -> str | None:
        """What is equal only for equal values.  None stands for "cannot be compared"."""
        if self.has_resource:
            return None
        if self.generators:
            return digest([self.digest, *map(pickle.dumps, self.generators)])
        return self.digest


def digest(value: Any) -> str | None:
    return summarize(value).full_digest


def summarize(value: Any, meet: Callable[[Any], None] = lambda code: None) -> Summary:
    """Walk through a value.

    `meet` is called with each of the user's functions, classes and modules that the value
    holds.  What those can reach by name is not in the digest: reach.py follows that.
    """
    return _Digester(meet).summarize(value)


class _Digester(pickle.Pickler):
    def __init__(self, meet: Callable[[Any], None]) -> None:
        self._hash = blake2b(digest_size=16)
        super().__init__(types.SimpleNamespace(write=self._hash.update), protocol=5)
        self.fast = True  # or else the bytes would depend on which equal strings are shared
        self._meet = meet
        self._numbers: dict[int, int] = {}  # by id
        self._numbered: list[Any] = []  # They are kept alive, so that no id is used again.
        self._waiting: deque[Any] = deque()  # a queue, since a graph may be too deep to recurse
        self._has_resource = False
        self._generators: list[Any] = []
        self._changeable: dict[int, Any] = {}

    def summarize(self, value: Any) -> Summary:
        self._waiting.append(value)
        try:
            while self._waiting:
                self.dump(self._waiting.popleft())
        except RecursionError:  # Such a value cannot be pickled, or compared.
            self._has_resource = True
            self._hash.update(os.urandom(16))
        found = self._has_resource, self._generators, self._changeable
        return Summary(self._hash.hexdigest(), *found)

    def persistent_id(self, item: Any) -> Any:
        """Pickle calls this for every object.  Return what to write instead, or else None."""
        kind = type(item)
        if kind in _SCALARS or (kind is tuple and len(item) < _LONG):
            return None
        if item is None:
            return "nothing"
        if id(item) in self._numbers:
            return self._numbers[id(item)]
        if kind in (list, tuple, dict):
            self._number(item)
            return _marshalled(item)
        try:
            parts = self._parts_of(item)
        except Exception:  # whatever an object raises rather than be taken apart
            self._has_resource = True
            return "nothing"  # So `DB = None`, which is opened on first use, never differs.
        self._waiting.append((kind.__qualname__, *parts))
        return self._number(item)

    def _number(self, item: Any) -> int:
        number = self._numbers[id(item)] = len(self._numbered)
        self._numbered.append(item)
        hashing: Any = type(item).__hash__
        if hashing in (None, object.__hash__) and not _is_the_same_everywhere(item):
            self._changeable[id(item)] = item
        return number

    def _parts_of(self, value: Any) -> Iterable[Any]:
        """Return the values that a value is made of.  Raise if they cannot be had."""
        if type(value) in (set, frozenset):
            return [sorted(value, key=_label)]
        if _holds_no_data(value):
            return []
        if generators.is_generator(value):
            self._generators.append(value)
            return []
        if isinstance(value, types.ModuleType) or is_class(value):
            return self._parts_of_a_namespace(value)
        if isinstance(value, types.FunctionType):
            return self._parts_of_a_function(value)
        if isinstance(value, types.CodeType):
            return _parts_of_code(value)
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, types.BuiltinFunctionType):  # such as len, or pattern.findall
            return [value.__module__, value.__qualname__, value.__self__]
        if isinstance(value, LRU_CACHE):
            return [value.__wrapped__]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, Enum):
            return [type(value), value.name, value.value]
        return _parts_of_an_object(value)

    def _parts_of_a_namespace(self, value: types.ModuleType | type) -> list[Any]:
        if isinstance(value, types.ModuleType):
            if not is_library(value):
                self._meet(value)
            return [value.__name__]
        if is_library(value.__module__):
            return [value.__module__, value.__qualname__]
        self._meet(value)
        return [value.__qualname__, value.__bases__, type(value)]

    def _parts_of_a_function(self, function: types.FunctionType) -> list[Any]:
        if _is_the_same_everywhere(function):
            return [function.__module__, function.__qualname__]
        # Its own __module__ may have been copied from a function that it wraps.
        if not is_library(function.__globals__.get("__name__")):
            self._meet(function)
        defaults = function.__defaults__, function.__kwdefaults__
        return [function.__name__, function.__code__, defaults, cells_of(function), vars(function)]


def _parts_of_an_object(value: Any) -> list[Any]:
    recipe = reduce_what_pickle_refuses(value)
    if recipe is NotImplemented:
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


def _label(item: Any) -> str:
    """Return a text to sort a set by.  A default repr would not do, since it holds an address."""
    text = repr(item)
    if " at 0x" not in text:
        return text
    if type(item) is tuple:
        return repr([_label(part) for part in item])
    attributes = getattr(item, "__dict__", {}).values()
    atoms = [each for each in attributes if type(each) in _ATOMS]
    return repr(atoms) if atoms else text


def _marshalled(container: Any) -> bytes | None:
    """Do a long list of words or numbers in one call, which is five times as fast."""
    items = chain(container, container.values()) if type(container) is dict else container
    if len(container) >= _LONG and _ATOMS.issuperset(map(type, items)):
        return marshal.dumps(container, 2)  # Version 2 does not show which objects are shared.
    return None


def _is_the_same_everywhere(item: Any) -> bool:
    """Tell whether each process has its own, which a pickle only names."""
    if isinstance(item, types.FunctionType):
        homes = item.__globals__.get("__name__"), item.__module__
        return all(map(is_library, homes)) and is_importable(item)
    return isinstance(item, type | types.ModuleType) or _holds_no_data(item)


def _holds_no_data(value: Any) -> bool:
    """Tell whether a value is always the same, because nothing can be read from it."""
    if isinstance(value, LOCKS) or type(value).__module__ in ("logging", "_abc"):
        return True
    if isinstance(value, io.IOBase) and (value.closed or value in (sys.stdout, sys.stderr)):
        return True
    return value is os.environ or generators.home_of(value) is not None


def _parts_of_code(code: types.CodeType) -> list[Any]:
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
