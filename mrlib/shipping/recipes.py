"""Recipes for the values that pickle would refuse, or would copy when it should not.

A *recipe* is what __reduce__ returns: a function, and the arguments with which it makes the
value again.  digests.py and packing.py both ask here first, so they take a value apart alike.
"""

import gc
import sys
import threading
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from operator import methodcaller
from types import MappingProxyType
from typing import Any
from weakref import WeakKeyDictionary

from mrlib.application.inspecting import is_library, look_up, package_of
from mrlib.shipping import arrays, generators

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
    if arrays.is_an_array(item):
        return arrays.recipe_for_a_mapped_array(item)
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


# Some of Python's own types.


def _mapping_behind(view: Any) -> Any:
    """Return the very mapping that a view shows, so that a copy of the two still shares it."""
    [mapping] = gc.get_referents(view)
    return mapping


def _recipe_for_a_view(view: Any) -> Recipe:
    method = type(view).__name__.removeprefix("dict_")
    return methodcaller(method), (_mapping_behind(view),)


def _read_only(mapping: dict[Any, Any]) -> Any:
    return MappingProxyType(mapping)


def _new_lock(is_reentrant: bool) -> Any:
    return threading.RLock() if is_reentrant else threading.Lock()


_BY_TYPE: dict[type, Callable[[Any], Recipe]] = {
    type({}.keys()): _recipe_for_a_view,
    type({}.values()): _recipe_for_a_view,
    type({}.items()): _recipe_for_a_view,
    MappingProxyType: lambda item: (_read_only, (_mapping_behind(item),)),
    WeakKeyDictionary: lambda item: (WeakKeyDictionary, (dict(item),)),  # singledispatch has one
    staticmethod: lambda item: (staticmethod, (item.__func__,)),
    classmethod: lambda item: (classmethod, (item.__func__,)),
    property: lambda item: (property, (item.fget, item.fset, item.fdel)),
    type(threading.Lock()): lambda item: (_new_lock, (False,)),
    type(threading.RLock()): lambda item: (_new_lock, (True,)),
}
