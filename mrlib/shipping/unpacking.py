"""Loading the pickles that packing.py has written, in a worker.

Each value is followed by its Extras.  A function that came by value is made in two steps, first
its code and then what it has captured, because that may hold the function itself.
"""

import linecache
import marshal
import pickle
import sys
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

from mrlib.application import inspecting, loading
from mrlib.application.methods import AtHand
from mrlib.base.errors import ApplicationError, MapReduceError
from mrlib.base.tracebacks import last_line_of
from mrlib.shipping.generators import Stream, Streams
from mrlib.shipping.places import Variable, value_of

MAKE_IT_THERE = "Pass its contents instead, or make it inside the function."

ClassName = tuple[str, str]  # its module, and its qualified name there

# For an error's message: which value is being unpickled.  The pickle itself says, by announce().
being_loaded = "The application"


class Extras(NamedTuple):
    """What a worker must know of a value that it has unpickled."""

    by_value: dict[str, Any]  # the classes and functions of `__main__` that it holds, by name
    streams: list[Stream]  # of its generators of random numbers
    with_del: list[Any]  # its objects that have a method __del__


class Captured(NamedTuple):
    """What a function that goes by value holds, apart from its code."""

    globals: dict[Any, Any]  # only those that it names
    cells: dict[Any, Any]  # the variables that it has from enclosing functions
    attributes: dict[str, Any]
    submodules: list[ModuleType]  # unpickling imports them, and no more is needed


def shape_of(cls: type) -> set[str]:
    """Return the names of a class's bases and methods, which tell it from another of its name."""
    methods = {
        name for name, item in vars(cls).items() if isinstance(item, inspecting.METHOD_TYPES)
    }
    return methods | {base.__name__ for base in cls.__mro__}


class Unpacker:
    def __init__(self, path: str, streams: Streams) -> None:
        self._path = path
        self.streams = streams

    def values(self, offset: int, are_named: bool = True) -> Any:
        with open(self._path, "rb") as file, loading.importing():
            file.seek(offset)
            unpickler = _Unpickler(file)
            values = unpickler.load()
            extras: Extras = unpickler.load()
        self.streams.add(extras.streams)
        for item in extras.with_del:
            _keep_for_ever(item)
        if are_named:
            # These came by value.  From here they go by name: in a pair, or to a Pool.
            for name, item in extras.by_value.items():
                setattr(sys.modules["__main__"], name, item)
        return values

    def application(self, offset: int) -> AtHand:
        try:
            at_hand: AtHand = self.values(offset)
        except MapReduceError:
            raise
        except Exception as error:
            raise ApplicationError(
                f"{being_loaded} cannot travel to a worker: a copy of it cannot be loaded "
                f"({last_line_of(error)}). {MAKE_IT_THERE}"
            ) from None
        return at_hand


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: tuple[str, str]) -> Any:
        return value_of(Variable(*name))


def _keep_for_ever(copy: Any) -> None:
    """Its __del__ must never run here, since it would clean up what is the master's."""
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(copy))


# Pickle calls these as it loads, by the recipes that packing.py has given it.


def announce(name: str, description: str) -> str:
    global being_loaded
    being_loaded = description
    return name


def make_function(
    data: bytes, shared: dict[str, Any] | str, closure: Any, source: list[str]
) -> FunctionType:
    """`shared` is its globals, or the name of the module that has them."""
    if isinstance(shared, str):
        shared = vars(sys.modules[shared])
    code = marshal.loads(data)
    if source:  # for tracebacks: a notebook's cell, or a file on another machine
        linecache.cache[code.co_filename] = 0, None, source, code.co_filename
    shared.setdefault("__builtins__", __builtins__)
    return FunctionType(code, shared, closure=closure)


def fill(function: FunctionType, contents: Captured) -> None:
    function.__globals__.update(contents.globals)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name in contents.cells:
            cell.cell_contents = contents.cells[name]
    for name, value in contents.attributes.items():
        setattr(function, name, value)


def make_cell() -> CellType:
    return CellType()
