"""Digests: short summaries by which two runs, or two processes, compare a value.

A value is pickled into a hash function.  An ordinary pickle would not do: it depends on the
order of a set, it gives only the name of a function, and it fails on a connection.  So pickle
does only the plain lists, tuples and dicts, at the speed of C.  For anything else, it writes a
number, and we give it that object's parts afterwards.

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
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum
from hashlib import blake2b
from itertools import chain
from pathlib import PurePath
from typing import Any, NamedTuple

from mrlib.application.inspecting import (
    LRU_CACHE,
    METHOD_TYPES,
    cells_of,
    instructions,
    is_class,
    is_importable,
    is_library,
    look_up,
)
from mrlib.base.names import as_in_the_master
from mrlib.shipping import caches, generators
from mrlib.shipping.recipes import recipe_for

SMALL = 2**16  # bytes, as they are hashed

ATOMS = frozenset({str, bytes, int, float, complex, bool, type(None)})
_AS_THEY_ARE = frozenset({bytes, int, float, complex, bool, pickle.PickleBuffer})
_CONTAINERS = list, tuple, dict, set, frozenset, deque
_LONG = 100  # items
_CALL_SIZE = 8  # bytes.  Each call in a cache adds at least this many.
_HAS_DOCSTRING = 0x4000000  # a flag on a function's code, from Python 3.14

Meet = Callable[[Any], None]


class Summary(NamedTuple):
    """What one walk through a value finds."""

    digest: str  # It takes a resource for None, and leaves out the generators' states.
    size: int
    resources: list[Any]
    generators: list[Any]  # of random numbers
    changeable: dict[int, Any]  # its parts that have an identity or may change, by id
    texts: list[str]  # its strings and paths, if it is small
    libraries: set[str]  # the library's modules that it holds, or whose hidden generator it does

    @property
    def full_digest(self) -> str | None:
        """What is equal only for equal values.  None stands for "cannot be compared"."""
        if self.resources:
            return None
        if self.generators:
            return digest([self.digest, *map(generators.state_of, self.generators)])
        return self.digest


class Label(NamedTuple):
    """What stands for a resource, in place of a digest of its parts.  See resources.py."""

    digest: str
    attribute: str  # under which an object of the user's holds the resource, if one does


class IsAResource(Exception):
    """parts_of() raises this for a value that it could take apart, but that counts as a whole."""


class TooLarge(BaseException):
    """A walk has passed its limit.  `except Exception` lets this through."""


def digest(value: Any) -> str | None:
    return summarize(value).full_digest


def summarize(value: Any, meet: Meet | None = None, limit: int = sys.maxsize) -> Summary:
    """Walk through a value, or raise TooLarge after `limit` bytes.

    `meet` is called with each of the user's functions, classes and modules that the value
    holds.  What those can reach by name is not in the digest: reach.py follows that.
    """
    return Digester(meet, limit).summarize(value)


def copyable_calls_in(cached: Any) -> list[caches.Call]:
    """If a cache holds a resource, then it is left out, and each worker fills its own."""
    calls = caches.calls_in(cached)
    if calls and _IgnoringCaches().summarize(calls).resources:
        return []
    return calls


class Digester(pickle.Pickler):
    def __init__(self, meet: Meet | None = None, limit: int = sys.maxsize) -> None:
        super().__init__(types.SimpleNamespace(write=self._write), protocol=5)
        self.fast = True  # or else the bytes would depend on which equal strings are shared
        self.resources: list[Any] = []
        self.generators: list[Any] = []
        self.changeable: dict[int, Any] = {}
        self._meet = meet or (lambda code: None)
        self._limit = limit
        self._hash = blake2b(digest_size=16)
        self._size = 0
        self._texts: list[str] = []
        self._libraries: set[str] = set()
        self._numbers: dict[int, int] = {}  # by id
        self._numbered: list[Any] = []  # They are kept alive, so that no id is used again.
        self._waiting: list[Any] = []  # a queue, since a graph may be too deep to recurse
        self._batch: list[Any] = []  # the part of that queue which is being pickled

    def summarize(self, value: Any) -> Summary:
        self._waiting.append(value)
        try:
            while self._waiting:
                self._batch, self._waiting = self._waiting, []
                self.dump(self._batch)
        except RecursionError:  # Such a value cannot be pickled, or compared.
            self.resources.append(value)
            self._hash.update(os.urandom(16))
        return Summary(
            digest=self._hash.hexdigest(),
            size=self._size,
            resources=self.resources,
            generators=self.generators,
            changeable=self.changeable,
            texts=self._texts if self._size <= SMALL else [],
            libraries=self._libraries,
        )

    def _write(self, data: Any) -> None:
        if isinstance(data, pickle.PickleBuffer):  # an array's own memory
            data = data.raw()
        self._size += len(data)
        if self._size > self._limit:
            raise TooLarge
        self._hash.update(data)

    def persistent_id(self, item: Any) -> Any:
        """Pickle calls this for every object.  Return what to write instead, or else None."""
        kind = type(item)
        if kind is str:
            if self._size <= SMALL:
                self._texts.append(item)
            return None
        if kind in _AS_THEY_ARE or (kind is tuple and len(item) < _LONG) or item is self._batch:
            return None
        if item is None:
            return "nothing"
        if id(item) in self._numbers:
            return self._numbers[id(item)]
        if issubclass(kind, _CONTAINERS) and len(item) > self._limit:
            raise TooLarge
        if kind in (list, tuple, dict):
            self._number(item)
            return self._marshalled(item)
        try:
            parts = self.parts_of(item)
        except Exception:  # IsAResource, or whatever an object raises rather than be taken apart
            self.resources.append(item)
            self.changeable[id(item)] = item
            return "nothing"  # So `DB = None`, which is opened on first use, has the same digest.
        self._waiting.append((kind.__qualname__.encode(), *parts))
        return self._number(item)

    def _number(self, item: Any) -> int:
        number = self._numbers[id(item)] = len(self._numbered)
        self._numbered.append(item)
        hashing: Any = type(item).__hash__
        if hashing is object.__hash__:
            has_an_identity = not is_the_same_everywhere(item)
        else:  # A named tuple of the user's cannot change, but it may be compared with `is`.
            has_an_identity = hashing is None or not is_library(type(item).__module__)
        if has_an_identity:
            self.changeable[id(item)] = item
        return number

    def _marshalled(self, container: Any) -> bytes | None:
        """Do a long list of words or numbers in one call, which is five times as fast."""
        if len(container) < _LONG or not ATOMS.issuperset(map(type, _items_in(container))):
            return None
        data = marshal.dumps(container, 2)  # Version 2 does not show which objects are shared.
        if len(data) <= SMALL:
            self._texts += [item for item in _items_in(container) if type(item) is str]
        return data

    def parts_of(self, value: Any) -> Sequence[Any]:
        """Return the values that a value is made of.  Raise if it is a resource."""
        kind: type = type(value)
        if is_a_plain_class(kind):  # A large table has many of these, so they come first.
            return kind, vars(value)
        if kind in (set, frozenset):
            return [sorted(value, key=_sorting_text)]
        if kind is types.ModuleType or is_class(value):
            return self._parts_of_a_namespace(value)
        if kind is types.FunctionType:
            return self._parts_of_a_function(value)
        if kind is types.CodeType:
            return [_digest_of_code(value)]
        if kind is types.CellType:
            return []  # Its function has listed what is in it.
        if kind is types.MethodType:
            return value.__func__, value.__self__
        if kind is types.BuiltinFunctionType:  # such as len, or pattern.findall
            return _name_of(value), value.__self__
        if kind is LRU_CACHE:
            return self.parts_of_a_cache(value)
        if home := generators.home_of(value):
            self._libraries.add(home[0])
        if recipe := recipe_for(value):
            return recipe
        if _holds_no_data(value):
            return []
        if generators.is_generator(value):
            self.generators.append(value)
            return []
        if isinstance(value, types.ModuleType):
            return self._parts_of_a_namespace(value)
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, Enum):
            return kind, value.name, value.value
        if isinstance(value, PurePath):
            return [str(value)]
        return _parts_of_an_object(value)

    def parts_of_a_cache(self, cached: Any) -> Sequence[Any]:
        if is_the_same_everywhere(cached):
            return [_name_of(cached)]
        if cached.cache_info().currsize * _CALL_SIZE > self._limit:
            raise TooLarge
        return cached.__wrapped__, caches.attributes_of(cached), copyable_calls_in(cached)

    def _parts_of_a_namespace(self, value: types.ModuleType | type) -> Sequence[Any]:
        if isinstance(value, types.ModuleType):
            if is_library(value):
                self._libraries.add(value.__name__)
            else:
                self._meet(value)
            return [value.__name__.encode()]
        if is_library(value.__module__):
            return [_name_of(value)]
        self._meet(value)
        name = as_in_the_master(value.__module__).encode(), value.__qualname__.encode()
        # Those of any other class are variables, which have digests of their own.
        attributes = {} if is_importable(value) else _attributes_of(value)
        return *name, value.__bases__, type(value), attributes

    def _parts_of_a_function(self, function: types.FunctionType) -> Sequence[Any]:
        if is_the_same_everywhere(function):
            return [_name_of(function)]
        # Its own __module__ may have been copied from a function that it wraps.
        module = function.__globals__.get("__name__")
        if not is_library(module):
            self._meet(function)
        defaults = function.__defaults__, function.__kwdefaults__
        closure = function.__closure__, list(cells_of(function).values())
        name = as_in_the_master(str(module)).encode(), function.__name__.encode()
        return *name, function.__code__, defaults, closure, vars(function)


class _IgnoringCaches(Digester):
    def parts_of_a_cache(self, cached: Any) -> Sequence[Any]:
        return []  # A result may hold the very function that gave it.


def _items_in(container: Any) -> Any:
    if type(container) is dict:
        return chain(container, container.values())
    return container


def _attributes_of(cls: type) -> dict[str, Any]:
    """Return what tells one class from another that the same function has made."""
    attributes = {}
    for name, item in vars(cls).items():
        is_data = not name.startswith("_") and not hasattr(type(item), "__get__")
        # From Python 3.14, a function of that name works out a class's annotations.
        is_a_method = type(item) in METHOD_TYPES and not name.startswith("__annotate")
        if is_data or is_a_method:
            attributes[name] = item
    return attributes


def _name_of(code: Any) -> bytes:
    """Names are given as bytes, so that they are not taken for strings of the program's."""
    return f"{code.__module__} {code.__qualname__}".encode()


@functools.lru_cache(maxsize=1024)
def is_a_plain_class(kind: type) -> bool:
    """Tell whether it is the user's own, and each of its instances is no more than a dict."""
    for base in kind.__mro__[:-1]:
        if is_library(base.__module__) or "__slots__" in vars(base):
            return False
        if {"__reduce__", "__reduce_ex__", "__getstate__"} & vars(base).keys():
            return False
    return kind is not object


def _parts_of_an_object(value: Any) -> list[Any]:
    reduce = copyreg.dispatch_table.get(type(value))
    recipe = reduce(value) if reduce else value.__reduce_ex__(5)
    parts: list[Any] = [type(value)]
    if isinstance(recipe, str):  # It is one of a kind, and this is its name.
        parts.append(recipe)
    else:  # A function, its arguments, a state, and perhaps iterators of items.
        parts += recipe[:3]
        parts += [list(items or ()) for items in recipe[3:5]]
    if not is_library(type(value).__module__):  # whose __getstate__ may leave something out
        with suppress(TypeError):
            parts.append(vars(value))
    return parts


def _sorting_text(item: Any) -> str:
    """Return a text to sort a set by.  A default repr would not do, since it holds an address."""
    text = repr(item)
    if " at 0x" not in text:
        return text
    if type(item) is tuple:
        return repr([_sorting_text(part) for part in item])
    attributes = getattr(item, "__dict__", {}).values()
    atoms = [each for each in attributes if type(each) in ATOMS]
    return repr(atoms) if atoms else text


def is_the_same_everywhere(item: Any) -> bool:
    """Tell whether each process has its own, which a pickle only names."""
    kind: type = type(item)
    if is_a_plain_class(kind):
        return False
    if kind is LRU_CACHE:
        return is_library(item.__module__) and is_importable(item)
    if kind is types.FunctionType:
        homes = item.__globals__.get("__name__"), item.__module__
        return all(map(is_library, homes)) and is_importable(item)
    if issubclass(kind, type | types.ModuleType) or _holds_no_data(item):
        return True
    return isinstance(item, look_up("logging", "Logger") or ())


def _holds_no_data(value: Any) -> bool:
    """Tell whether a value is always the same, because nothing can be read from it."""
    kind = type(value)
    if kind.__module__ == "_abc" or issubclass(kind, look_up("logging", "Handler") or ()):
        return True
    return issubclass(kind, io.IOBase) and value.closed


@functools.lru_cache(maxsize=1024)
def _digest_of_code(code: types.CodeType) -> bytes:
    """Digest what a function does, without its docstring or its place in its file."""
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
    return summarize(parts).digest.encode()
