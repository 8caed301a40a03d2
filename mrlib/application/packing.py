"""Pickling the user's code.

Functions of the running script or notebook, lambdas and closures go by value:
their code, and the variables that they name, as those are at the launch.  So
the script is not run again.  Classes go by name, and the worker imports their
file.  A class that has no file goes by value too, through cloudpickle.
"""

import functools
import io
import linecache
import marshal
import os
import pickle
import sys
from collections.abc import Mapping
from importlib import import_module
from types import CellType, FunctionType, ModuleType
from typing import Any

from mrlib.application.inspecting import (
    LRU_CACHE,
    cells_of,
    file_of,
    globals_of,
    is_importable,
    names_in,
    nested,
)
from mrlib.application.methods import Application
from mrlib.base.errors import ApplicationError, brief
from mrlib.base.tracebacks import is_users

_FUNCTION_ATTRIBUTES = "__qualname__", "__module__", "__defaults__", "__kwdefaults__", "__dict__"


class HasNoFile(Exception):
    pass


class Packer:
    """The rules for pickling code, and a record of what they met."""

    def __init__(self, classes_by_value: bool) -> None:
        self.modules: dict[str, str] = {}
        self.imports: set[str] = set()
        self.classes: dict[tuple[str, str], list[int]] = {}
        self.by_value: list[type] = []  # classes of `__main__` that have no file
        self.variables: list[tuple[str, Any]] = []  # what functions captured, for errors
        self._classes_by_value = classes_by_value
        self._globals: dict[int, dict[str, Any]] = {}  # functions of one module share theirs

    def reduce(self, item: Any) -> Any:
        if isinstance(item, type):
            self._note_class(item)
        elif isinstance(item, FunctionType | LRU_CACHE):
            function: Any = item
            if function.__module__ != "__main__" and is_importable(function):
                self._note_module(function.__module__)
            elif isinstance(item, FunctionType):
                return self._reduce_function(item)
            else:
                return _make_cached, (function.__wrapped__, function.cache_parameters())
        elif isinstance(item, ModuleType):
            self._note_module(item.__name__)
            return import_module, (item.__name__,)
        elif isinstance(item, CellType):
            return _make_cell, ()  # the function fills it, in case it holds the function itself
        return NotImplemented

    def _note_module(self, name: str) -> None:
        self.imports.add(name)
        file = file_of(name)
        if file and is_users(file) and name != "__main__" and "." not in name:
            self.modules[name] = file

    def _note_class(self, cls: type) -> None:
        file = file_of(cls.__module__)
        if cls.__module__.partition(".")[0] in sys.stdlib_module_names:
            return
        if not is_importable(cls) or cls.__module__ == "__main__" and not file:
            if not self._classes_by_value:
                raise HasNoFile(cls.__qualname__)
            self.by_value += [cls] if cls.__module__ == "__main__" else []
        elif file and is_users(file):
            self._note_module(cls.__module__)
            self.classes[cls.__module__, cls.__qualname__] = method_lines(cls)

    def _reduce_function(self, function: FunctionType) -> tuple[Any, ...]:
        code, known = function.__code__, function.__globals__
        named, cells = globals_of(function), cells_of(function)
        self.imports.update(names_in(code, "IMPORT_NAME"))
        variables = {**named, **cells}
        self.variables += [
            (f"{name}, which {function.__name__} uses,", value) for name, value in variables.items()
        ]

        # `import xml.sax` binds only `xml`, so bring the submodules that the code names.
        words = {word for each in nested(code) for word in each.co_names}
        packages = {value.__name__ for value in variables.values() if isinstance(value, ModuleType)}
        submodules = [
            module
            for name, module in list(sys.modules.items())
            for package in packages
            if name.startswith(package + ".") and words >= set(name[len(package) + 1 :].split("."))
        ]

        basics = {name: known.get(name) for name in ("__name__", "__package__")}
        shared = self._globals.setdefault(id(known), basics)
        source = linecache.getlines(code.co_filename)
        attributes = {name: getattr(function, name) for name in _FUNCTION_ATTRIBUTES}
        # The state comes after the function exists, so it may refer to the function.
        arguments = marshal.dumps(code), shared, function.__closure__, source
        return _make_function, arguments, (named, cells, attributes, submodules), None, None, _fill


def pack(application: Application, params: Mapping[str, Any]) -> tuple[bytes, Packer]:
    """Pickle an application and its parameters, or say what in them cannot travel."""
    try:
        return _pack(application, params, pickle.Pickler)
    except HasNoFile as cls:
        try:
            import cloudpickle
        except ImportError:
            raise ApplicationError(
                f"A worker cannot import the class {cls}, which is in a notebook or a function. "
                "Move it to the top level of a .py file, or install the notebook extra: "
                "pip install cloudpickle."
            ) from None
        return _pack(application, params, cloudpickle.Pickler)


def _pack(application: Application, params: Mapping[str, Any], base: Any) -> tuple[bytes, Packer]:
    packer = Packer(classes_by_value=base is not pickle.Pickler)

    class Pickler(base):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            reduced = packer.reduce(item)
            if reduced is NotImplemented and isinstance(item, type) and base is not pickle.Pickler:
                by_name = (item.__module__, item.__qualname__) in packer.classes
                return NotImplemented if by_name else super().reducer_override(item)
            return reduced

    def dump(*items: Any) -> bytes:
        buffer = io.BytesIO()
        pickler = Pickler(buffer)
        for item in items:
            pickler.dump(item)
        return buffer.getvalue()

    try:
        return dump((application, params), packer.by_value), packer
    except HasNoFile:
        raise
    except Exception as error:
        suspects = [(f"The parameter {name}", value) for name, value in params.items()]
        culprit = "The application"
        for description, value in suspects + packer.variables:  # the innermost is the last
            try:
                dump(value)
            except Exception:
                culprit = f"{description} is {brief(value)} and"
        raise ApplicationError(
            f"{culprit} cannot travel to a worker: {error}. Pass its contents instead, or make "
            "it inside the function."
        ) from None


def method_lines(cls: type) -> list[int]:
    """Return what tells a class from another of the same name, earlier in its file."""
    file = os.path.basename(file_of(cls.__module__) or "")
    codes = [item.__code__ for item in vars(cls).values() if isinstance(item, FunctionType)]
    return sorted(
        code.co_firstlineno for code in codes if os.path.basename(code.co_filename) == file
    )


# These run in the worker, as it unpickles.


def _make_function(
    data: bytes, shared: dict[str, Any], closure: tuple[CellType, ...] | None, source: list[str]
) -> FunctionType:
    code = marshal.loads(data)
    if source:  # for tracebacks: a notebook's cell, or a file on another machine
        linecache.cache[code.co_filename] = 0, None, source, code.co_filename
    shared.setdefault("__builtins__", __builtins__)
    return FunctionType(code, shared, None, None, closure)


def _fill(function: FunctionType, state: tuple[Any, ...]) -> None:
    named, cells, attributes, _ = state
    function.__globals__.update(named)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name in cells:
            cell.cell_contents = cells[name]
    for name, value in attributes.items():
        setattr(function, name, value)


def _make_cell() -> CellType:
    return CellType()


def _make_cached(function: FunctionType, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
