"""Pickling the user's code.

Functions of the running script or notebook, lambdas and closures go by value:
their code, and the variables that they name, as those are at the launch.  So
the script is not run again.  Classes go by name, and the worker imports their
file.  A class that has no file goes by value too, through cloudpickle.

Pickle does the walking.  It offers every object to Packer.reduce(), which either
leaves it to pickle or gives a recipe: a function for the worker to call, with its
arguments.  Those functions are at the end of this file.

The payload is two pickles in a row: the application with its parameters, and then
the names in `__main__` of what went by value.
"""

import functools
import io
import linecache
import marshal
import os
import pickle
import sys
from collections.abc import Iterable, Mapping
from importlib import import_module
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from mrlib.application.inspecting import (
    LRU_CACHE,
    cells_of,
    file_of,
    globals_of,
    is_class,
    is_importable,
    names_in,
    nested,
)
from mrlib.application.methods import Application
from mrlib.base.errors import ApplicationError, brief
from mrlib.base.tracebacks import is_users

_FUNCTION_ATTRIBUTES = "__qualname__", "__module__", "__defaults__", "__kwdefaults__", "__dict__"


ClassName = tuple[str, str]  # its module, and its qualified name there


class HasNoFile(Exception):
    """A class was met that a worker cannot import."""


class _Contents(NamedTuple):
    """What a function that goes by value holds, apart from its code."""

    globals: dict[str, Any]  # only those that it names
    cells: dict[str, Any]  # the variables that it has from enclosing functions
    attributes: dict[str, Any]
    submodules: list[ModuleType]  # unpickling imports them, and no more is needed


class Packer:
    """The rules for pickling code, and a record of what they met."""

    def __init__(self, classes_by_value: bool) -> None:
        self.modules: dict[str, str] = {}  # the files of the user's modules, by name
        self.imports: set[str] = set()  # every module that is named, the user's or not
        self.classes: dict[ClassName, list[int]] = {}  # the user's that go by name: method_lines()
        self.by_value: dict[str, Any] = {}  # classes and functions of `__main__`, by name
        self.variables: list[tuple[str, Any]] = []  # what functions captured, for errors
        self._classes_by_value = classes_by_value
        self._globals: dict[int, dict[str, Any]] = {}  # functions of one module share theirs

    def reduce(self, item: Any) -> Any:
        """Return a recipe for an object, as __reduce__ would, or else NotImplemented."""
        if is_class(item):
            self._note_class(item)
        elif isinstance(item, FunctionType | LRU_CACHE):
            return self._reduce_callable(item)
        elif isinstance(item, ModuleType):
            self._note_module(item.__name__)
            return import_module, (item.__name__,)
        elif isinstance(item, CellType):
            return _make_cell, ()  # the function fills it, in case it holds the function itself
        return NotImplemented

    def _note_module(self, name: str) -> None:
        self.imports.add(name)
        if name == "__main__" or "." in name:  # A submodule is found through its package.
            return
        file = file_of(name)
        if file and is_users(file):
            self.modules[name] = file

    def _note_class(self, cls: type) -> None:
        package, _, _ = cls.__module__.partition(".")
        if package in sys.stdlib_module_names:
            return
        file = file_of(cls.__module__)
        is_in_main = cls.__module__ == "__main__"
        is_in_notebook = is_in_main and not file
        if is_in_notebook or not is_importable(cls):
            if not self._classes_by_value:
                raise HasNoFile(cls.__qualname__)
            if is_in_main:
                self.by_value[cls.__name__] = cls
        elif file and is_users(file):
            self._note_module(cls.__module__)
            self.classes[cls.__module__, cls.__qualname__] = method_lines(cls)

    def _reduce_callable(self, function: Any) -> Any:
        """Decide for a function, or for one that functools.cache has wrapped."""
        if is_importable(function):
            if function.__module__ != "__main__":
                self._note_module(function.__module__)
                return NotImplemented  # so it goes by name
            self.by_value[function.__qualname__] = function
        if isinstance(function, FunctionType):
            return self._reduce_function(function)
        return _make_cached, (function.__wrapped__, function.cache_parameters())

    def _reduce_function(self, function: FunctionType) -> tuple[Any, ...]:
        code = function.__code__
        named = globals_of(function)
        cells = cells_of(function)
        variables = {**named, **cells}
        self.imports.update(names_in(code, "IMPORT_NAME"))
        for name, value in variables.items():
            self.variables.append((f"{name}, which {function.__name__} uses,", value))

        attributes = {name: getattr(function, name) for name in _FUNCTION_ATTRIBUTES}
        contents = _Contents(named, cells, attributes, _submodules(code, variables.values()))
        source = linecache.getlines(code.co_filename)
        arguments = marshal.dumps(code), self._globals_for(function), function.__closure__, source
        # The worker calls _make_function(*arguments), and then _fill(function, contents).
        # It takes two steps because the contents may hold the function itself.
        return _make_function, arguments, contents, None, None, _fill

    def _globals_for(self, function: FunctionType) -> dict[str, Any]:
        """Return the dict that will be the function's globals in the worker, nearly empty."""
        real = function.__globals__
        if id(real) not in self._globals:
            self._globals[id(real)] = {name: real.get(name) for name in ("__name__", "__package__")}
        return self._globals[id(real)]


def _submodules(code: CodeType, values: Iterable[Any]) -> list[ModuleType]:
    """Return the submodules that some code names, since `import xml.sax` binds only `xml`."""
    words: set[str] = set()
    for each in nested(code):
        words.update(each.co_names)
    prefixes = [value.__name__ + "." for value in values if isinstance(value, ModuleType)]
    found = []
    for prefix in prefixes:
        for name, module in list(sys.modules.items()):
            if name.startswith(prefix) and words.issuperset(name.removeprefix(prefix).split(".")):
                found.append(module)
    return found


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
    """Pickle with a subclass of `base`, which is Python's Pickler or cloudpickle's."""
    with_cloudpickle = base is not pickle.Pickler
    packer = Packer(classes_by_value=with_cloudpickle)

    class Pickler(base):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            recipe = packer.reduce(item)
            if with_cloudpickle and is_class(item):
                goes_by_name = (item.__module__, item.__qualname__) in packer.classes
                if not goes_by_name:
                    return super().reducer_override(item)
            return recipe

    payload = io.BytesIO()
    pickler = Pickler(payload)
    try:
        pickler.dump((application, params))
        pickler.dump(packer.by_value)  # One pickler remembers them, so none is pickled twice.
    except HasNoFile:
        raise
    except Exception as error:
        suspects = [(f"The parameter {name}", value) for name, value in params.items()]
        culprit = _culprit(suspects + packer.variables, Pickler)
        raise ApplicationError(
            f"{culprit} cannot travel to a worker: {error}. Pass its contents instead, or make "
            "it inside the function."
        ) from None
    return payload.getvalue(), packer


def _culprit(suspects: list[tuple[str, Any]], pickler: type[pickle.Pickler]) -> str:
    """Describe the last value that does not pickle.  Any before it may merely hold that one."""
    for description, value in reversed(suspects):
        try:
            pickler(io.BytesIO()).dump(value)
        except Exception:
            return f"{description} is {brief(value)} and"
    return "The application"


def method_lines(cls: type) -> list[int]:
    """Return the lines where a class's methods start, which tell it from another of its name."""
    file = os.path.basename(file_of(cls.__module__) or "")
    lines = []
    for item in vars(cls).values():
        # A method that a decorator made, as dataclass does, is from another file.
        if isinstance(item, FunctionType) and os.path.basename(item.__code__.co_filename) == file:
            lines.append(item.__code__.co_firstlineno)
    return sorted(lines)


# These run in the worker, as it unpickles.


def _make_function(
    data: bytes, shared: dict[str, Any], closure: tuple[CellType, ...] | None, source: list[str]
) -> FunctionType:
    code = marshal.loads(data)
    if source:  # for tracebacks: a notebook's cell, or a file on another machine
        linecache.cache[code.co_filename] = 0, None, source, code.co_filename
    shared.setdefault("__builtins__", __builtins__)
    return FunctionType(code, shared, closure=closure)


def _fill(function: FunctionType, contents: _Contents) -> None:
    function.__globals__.update(contents.globals)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name in contents.cells:
            cell.cell_contents = contents.cells[name]
    for name, value in contents.attributes.items():
        setattr(function, name, value)


def _make_cell() -> CellType:
    return CellType()


def _make_cached(function: FunctionType, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
