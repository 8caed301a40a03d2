"""Recipes for the values that pickle would refuse, or would copy when it should not.

A *recipe* is what __reduce__ returns: a function, and the arguments with which it makes the
value again.  digests.py and packing.py both ask here first, so they take a value apart alike.
"""

import mmap
import os
import sys
import threading
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from operator import methodcaller
from types import MappingProxyType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from mrlib.application.inspecting import is_library, look_up, package_of
from mrlib.shipping import generators

Recipe = tuple[Any, ...]
Place = tuple[str, str]  # a module, and a name in it


def recipe_for(item: Any) -> Recipe | None:
    """Return None for a value that pickle can be left to.  Raise for a mock."""
    kind = type(item)
    if kind in _BY_TYPE:
        return _BY_TYPE[kind](item)
    if item is sys.stdout or item is sys.stderr:
        return _workers_own, ("sys", "stderr")
    if place := generators.home_of(item) or _place_in_its_library(item):
        return _workers_own, place
    if kind.__module__ in ("unittest.mock", "mock.mock"):  # It would claim to be anything.
        raise TypeError("it is a mock")
    if kind.__module__ == "numpy" and kind.__name__ in ("memmap", "ndarray"):
        return _recipe_for_a_mapped_array(item)
    return None


# A library's own object, such as os.environ or nltk.corpus.stopwords, goes as its name.


def _place_in_its_library(item: Any) -> Place | None:
    # A list or a dict is not looked for, since a program adds to those.
    package = package_of(type(item).__module__)
    if package == "builtins":
        return None
    place = _public_objects(package, len(sys.modules)).get(id(item))
    if place and look_up(*place) is item:
        return place
    return None


@lru_cache(maxsize=64)
def _public_objects(package: str, module_count: int) -> dict[int, Place]:
    """Return their places, by id.  The count only makes the cache miss after an import."""
    places: dict[int, Place] = {}
    if not is_library(package):
        return places
    for module in sorted(sys.modules):
        if package_of(module) == package:
            variables = getattr(sys.modules[module], "__dict__", {})
            for name, value in list(variables.items()):
                if not name.startswith("_"):
                    places.setdefault(id(value), (module, name))
    return places


def _workers_own(module: str, name: str) -> Any:
    return getattr(import_module(module), name)


# An array that is backed by a file goes as that file, so that what a task writes is not lost.


def _recipe_for_a_mapped_array(array: Any) -> Recipe | None:
    whole = array  # A slice has the array that it was cut from as its base.
    while hasattr(whole.base, "base"):
        whole = whole.base
    if not isinstance(whole.base, mmap.mmap) or not hasattr(whole, "filename"):
        return None
    if whole.mode == "c":  # Its changes are only in memory, so it is data like any other.
        return None
    if not whole.filename or not os.path.isfile(whole.filename):
        raise TypeError("it is mapped from a file that has no name")
    mode = "r" if whole.mode == "r" else "r+"  # "w+" would empty the file
    stretch = _Stretch(os.fspath(whole.filename), mode, whole.offset, whole.nbytes)
    start = array.ctypes.data - whole.ctypes.data
    return _map_again, (stretch, type(array), array.shape, array.dtype, start, array.strides)


class _Stretch(NamedTuple):
    """The bytes of a file that are mapped."""

    path: str
    mode: str
    offset: int
    size: int


def _map_again(
    stretch: _Stretch, kind: Any, shape: Any, dtype: Any, start: int, strides: Any
) -> Any:
    numpy = import_module("numpy")
    mapped = numpy.memmap(stretch.path, "uint8", stretch.mode, stretch.offset, stretch.size)
    array = numpy.ndarray.__new__(kind, shape, dtype, mapped, start, strides)
    if kind is numpy.memmap:
        array.__array_finalize__(mapped)  # which gives it its file's name and its mode
    return array


# Some of Python's own types.


def _recipe_for_a_view(view: Any) -> Recipe:
    method = type(view).__name__.removeprefix("dict_")
    return methodcaller(method), (dict(view.mapping),)


def _read_only(mapping: dict[Any, Any]) -> Any:
    return MappingProxyType(mapping)


def _new_lock(is_reentrant: bool) -> Any:
    return threading.RLock() if is_reentrant else threading.Lock()


_BY_TYPE: dict[type, Callable[[Any], Recipe]] = {
    type({}.keys()): _recipe_for_a_view,
    type({}.values()): _recipe_for_a_view,
    type({}.items()): _recipe_for_a_view,
    MappingProxyType: lambda item: (_read_only, (dict(item),)),
    WeakKeyDictionary: lambda item: (WeakKeyDictionary, (dict(item),)),  # singledispatch has one
    staticmethod: lambda item: (staticmethod, (item.__func__,)),
    classmethod: lambda item: (classmethod, (item.__func__,)),
    property: lambda item: (property, (item.fget, item.fset, item.fdel)),
    type(threading.Lock()): lambda item: (_new_lock, (False,)),
    type(threading.RLock()): lambda item: (_new_lock, (True,)),
}
