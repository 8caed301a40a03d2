"""Getting the user's code into a worker.

Functions of the running script or notebook, lambdas and closures go by value:
their code, and the variables that they name, as those are at the launch.  So
the script is not run again.  Classes go by name, and the worker imports their
file.  A class that has no file goes by value too, through cloudpickle.
"""

import dis
import functools
import io
import linecache
import marshal
import os
import pickle
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from itertools import chain
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from mrlib import loading
from mrlib.application import Application, Steps
from mrlib.context import Context
from mrlib.errors import ApplicationError, MapReduceError, brief
from mrlib.tracebacks import is_ours

_LRU_CACHE = type(functools.cache(len))
_FUNCTION_ATTRIBUTES = "__qualname__", "__module__", "__defaults__", "__kwdefaults__", "__dict__"


@dataclass(frozen=True)
class Shipment:
    """A pickled application, with what a worker needs in order to unpickle it."""

    payload: bytes
    steps: frozenset[str]
    script: str | None  # the running script's file, imported only if a class in it is needed
    package: str | None  # the script's, under `python -m`
    modules: dict[str, str]  # the files of the user's other modules, by name
    imports: set[str]  # every module that the payload names, or that its functions import
    classes: dict[tuple[str, str], list[int]]  # where each of the user's classes has its methods
    path: list[str]
    argv: list[str]

    def defines(self, step: str) -> bool:
        return step in self.steps

    def start(self, context: Context) -> Steps:
        sys.path[:] = dict.fromkeys([*self.path, *sys.path])
        sys.argv[:] = self.argv
        script = self._install_script()
        try:
            with loading.importing():
                for name, path in self.modules.items():
                    if name not in sys.modules:
                        loading.import_file(name, path)
                self._check_classes()
                unpickler = pickle.Unpickler(io.BytesIO(self.payload))
                application: Application = unpickler.load()
        except loading.LaunchReached:
            raise MapReduceError(loading.unguarded("a module of the application")) from None
        for cls in unpickler.load():  # they came by value; their instances will go by name
            setattr(script, cls.__name__, cls)
        return application.start(context)

    def _install_script(self) -> ModuleType:
        """Stand in for `__main__` with a module that runs the script when it is first needed."""
        module = ModuleType(loading.SCRIPT)

        def load(name: str) -> Any:
            if name.startswith("__") or not self.script:
                raise AttributeError(name)
            del vars(module)["__getattr__"]
            vars(module).update(__file__=self.script, __package__=self.package)
            loading.execute(module, self.script)
            return getattr(module, name)

        vars(module).update(__getattr__=load, __worker__=sys.modules["__main__"])
        sys.modules["__main__"] = sys.modules[loading.SCRIPT] = module
        return module

    def _check_classes(self) -> None:
        for (module, name), lines in self.classes.items():
            top, *rest = name.split(".")
            owner = sys.modules.get(module) or import_module(module)
            if module == "__main__" and "__getattr__" in vars(owner):
                try:
                    getattr(owner, top)
                except AttributeError as error:
                    if error.name != top or error.obj is not owner:
                        raise  # the script's own mistake
            found = _look_up(module, name)
            if found is None or _method_lines(found) != lines:
                raise MapReduceError(
                    f"A worker imported {owner.__file__} and did not find this class {name} "
                    "there. Define it once, at the top level: above the first job that the file "
                    'launches, and outside `if __name__ == "__main__":`.'
                )


def ship(application: Application) -> Shipment:
    """Pack an application, or say what in it cannot travel."""
    try:
        payload, packer = _pack(application, pickle.Pickler)
    except _HasNoFile as homeless:
        try:
            import cloudpickle
        except ImportError:
            raise ApplicationError(
                f"A worker cannot import the class {homeless}, which is in a notebook or a "
                "function. Move it to the top level of a .py file, or install the notebook "
                "extra: pip install cloudpickle."
            ) from None
        payload, packer = _pack(application, cloudpickle.Pickler)
    steps = frozenset(filter(application.defines, Steps.__dataclass_fields__))
    package = getattr(sys.modules["__main__"], "__package__", None)
    path = [os.path.abspath(folder) for folder in sys.path]
    return Shipment(
        payload,
        steps,
        _file_of("__main__"),
        package,
        packer.modules,
        packer.imports,
        packer.classes,
        path,
        sys.argv,
    )


class _HasNoFile(Exception):
    pass


class _Packer:
    """The rules for pickling code, and a record of what they met."""

    def __init__(self, classes_by_value: bool) -> None:
        self.modules: dict[str, str] = {}
        self.imports: set[str] = set()
        self.classes: dict[tuple[str, str], list[int]] = {}
        self.homeless: list[type] = []
        self.variables: list[tuple[str, Any]] = []  # what functions captured, for errors
        self._classes_by_value = classes_by_value
        self._globals: dict[int, dict[str, Any]] = {}  # functions of one module share theirs

    def reduce(self, item: Any) -> Any:
        if isinstance(item, type):
            self._note_class(item)
        elif isinstance(item, FunctionType | _LRU_CACHE):
            function: Any = item
            if function.__module__ != "__main__" and _is_importable(function):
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
        file = _file_of(name)
        if file and is_users(file) and name != "__main__" and "." not in name:
            self.modules[name] = file

    def _note_class(self, cls: type) -> None:
        file = _file_of(cls.__module__)
        if cls.__module__.partition(".")[0] in sys.stdlib_module_names:
            return
        if not _is_importable(cls) or cls.__module__ == "__main__" and not file:
            if not self._classes_by_value:
                raise _HasNoFile(cls.__qualname__)
            self.homeless += [cls] if cls.__module__ == "__main__" else []
        elif file and is_users(file):
            self._note_module(cls.__module__)
            self.classes[cls.__module__, cls.__qualname__] = _method_lines(cls)

    def _reduce_function(self, function: FunctionType) -> tuple[Any, ...]:
        code, known = function.__code__, function.__globals__
        codes = list(_nested(code))
        named = {}
        for step in chain.from_iterable(map(dis.get_instructions, codes)):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in known:
                named[step.argval] = known[step.argval]
            elif step.opname == "IMPORT_NAME" and step.argval:
                self.imports.add(step.argval)
        cells = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if cell != CellType():  # it is not empty
                cells[name] = cell.cell_contents
        variables = {**named, **cells}
        self.variables += [
            (f"{name}, which {function.__name__} uses,", value) for name, value in variables.items()
        ]

        # `import xml.sax` binds only `xml`, so bring the submodules that the code names.
        words = {word for each in codes for word in each.co_names}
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


def _pack(application: Application, base: Any) -> tuple[bytes, _Packer]:
    packer = _Packer(classes_by_value=base is not pickle.Pickler)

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
        return dump(application, packer.homeless), packer
    except _HasNoFile:
        raise
    except Exception as error:
        params = getattr(getattr(application, "application", application), "params", {})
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


def is_users(file: str) -> bool:
    """Tell a user's own file from the toolkit's, Python's and those of installed packages."""
    return not (loading.is_installed(file) or loading.is_standard(file) or is_ours(file))


def _file_of(module: str) -> str | None:
    file = getattr(sys.modules.get(module), "__file__", None)
    is_source = file and os.path.isfile(file) and not file.endswith((".so", ".pyd", ".pyc"))
    return os.path.abspath(file) if file and is_source else None


def _look_up(module: str, qualname: str) -> Any:
    found: Any = sys.modules.get(module)
    for name in qualname.split("."):
        found = getattr(found, name, None)
    return found


def _is_importable(item: Any) -> bool:
    return _look_up(item.__module__, item.__qualname__) is item


def _method_lines(cls: type) -> list[int]:
    """Return what tells a class from another of the same name, earlier in its file."""
    file = os.path.basename(_file_of(cls.__module__) or "")
    codes = [item.__code__ for item in vars(cls).values() if isinstance(item, FunctionType)]
    return sorted(
        code.co_firstlineno for code in codes if os.path.basename(code.co_filename) == file
    )


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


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
