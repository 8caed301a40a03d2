"""Pickling the user's code and values.

Functions of the running script or notebook, lambdas and closures go by value: their code, and
the variables that they name, as those are at the launch.  So the script is not run again.
Classes and the functions of other modules go by name, and the worker imports their file.
A class that has no file goes by value too, through cloudpickle.

Pickle does the walking.  It offers every object to Packer.reduce(), which either leaves it to
pickle or gives a recipe: a function for the worker to call, with its arguments.  Those
functions are in unpacking.py.
"""

import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Collection, Iterable, Mapping
from importlib import import_module
from importlib.util import find_spec
from types import CellType, CodeType, FunctionType, ModuleType
from typing import IO, Any

from mrlib.application import inspecting
from mrlib.application.methods import AtHand
from mrlib.base.errors import ApplicationError
from mrlib.base.owners import is_users
from mrlib.base.wording import brief
from mrlib.shipping import arrays, caches, generators
from mrlib.shipping.digests import copyable_calls_in, is_a_plain_class
from mrlib.shipping.generators import Seeds, Stream
from mrlib.shipping.places import Variable
from mrlib.shipping.recipes import recipe_for
from mrlib.shipping.unpacking import (
    MAKE_IT_THERE,
    Captured,
    ClassName,
    Extras,
    announce,
    fill,
    make_cell,
    make_function,
    shape_of,
)

_NAMES = "__module__", "__name__", "__qualname__", "__doc__"
_FUNCTION_ATTRIBUTES = *_NAMES, "__defaults__", "__kwdefaults__", "__dict__"

# Annotations go only with code that uses one of these, since a class in one may cost an import.
READING_ANNOTATIONS = {"__annotations__", "get_type_hints", "get_annotations", "signature"}


class HasNoFile(Exception):
    """A class was met that a worker cannot import."""


class _Pickler(pickle.Pickler):
    """Python's own, following a Packer's rules."""

    packer: "Packer"

    def reducer_override(self, item: Any) -> Any:
        if not inspecting.is_class(item):
            return self.packer.reduce(item)
        if not self.packer.meet_class(item):
            raise HasNoFile(item.__qualname__)
        return NotImplemented  # so pickle writes its name


def _cloudpickler() -> type:
    """Return the same for cloudpickle, which can also send a class by value."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        packer: "Packer"

        def reducer_override(self, item: Any) -> Any:
            if not inspecting.is_class(item):
                return self.packer.reduce(item)
            self.packer.meet_class(item)
            if (item.__module__, item.__qualname__) in self.packer.classes:
                return NotImplemented  # cloudpickle would send a script's class by value.
            return super().reducer_override(item)

    return Pickler


class _AsksAboutSharing:
    packer: "Packer"

    def persistent_id(self, item: Any) -> tuple[str, str] | None:
        variable = self.packer.shared.get(id(item))
        if variable is None:
            return None  # so it is pickled as usual
        return variable.module, variable.name


class Packer:
    """The rules for pickling code, and a record of what they met."""

    def __init__(self, imported: Collection[str], seeds: Seeds, with_annotations: bool) -> None:
        """A worker will import these modules, so their functions need not bring their globals."""
        self.modules: dict[str, str] = {}  # the files of the user's modules, by name
        self.imports: set[str] = set()  # every module that is named, the user's or not
        self.needed: set[str] = set()  # the modules, but for Python's own, that loading imports
        self.classes: dict[ClassName, set[str]] = {}  # the user's that go by name: shape_of()
        self.is_named = True  # False while it packs a variable that the job does not name
        self.windows: Collection[int] = ()  # the ids of arrays that go as windows: see arrays.py
        self._imported = imported
        self._seeds = seeds
        self._with_annotations = with_annotations
        self.shared: Mapping[int, Variable] = {}  # An object among these goes as its variable.
        self._globals: dict[int, dict[str, Any]] = {}  # functions of one module share theirs
        self._suspects: list[tuple[str, Any]] = []  # what functions captured, for errors
        self._extras = Extras({}, [], [])
        self._is_packing_variables = False

    def for_an_unnamed_variable(
        self, variable: Variable, shared: Mapping[int, Variable]
    ) -> "Packer":
        """Return another packer, so that what it meets is not taken for part of the job."""
        imported = {*self._imported, variable.module}  # by the time that its parcel is taken
        packer = Packer(imported, self._seeds, self._with_annotations)
        packer.is_named = False
        packer.shared = shared
        return packer

    def pack_variables(self, file: IO[bytes], values: list[Any]) -> None:
        """Here every function of the user's goes by value, since it may be what has changed."""
        self._is_packing_variables = True
        try:
            self._pack(file, values)
        finally:
            self._is_packing_variables = False

    def pack_application(
        self, file: IO[bytes], at_hand: AtHand, shared: Mapping[int, Variable]
    ) -> None:
        self.shared = shared
        params: dict[Any, Any] = {}
        for name, value in at_hand.params.items():
            key = self._key_for(name, f"The parameter {name}", value)
            params[key] = value
        try:
            self._pack(file, at_hand._replace(params=params))
        except HasNoFile as cls:
            raise ApplicationError(
                f"A worker cannot import the class {cls}, which is in a notebook or a function. "
                "Move it to the top level of a .py file, or install the notebook extra: "
                "pip install cloudpickle."
            ) from None
        except Exception as error:
            raise ApplicationError(
                f"{self._culprit()} cannot travel to a worker: {error}. {MAKE_IT_THERE}"
            ) from None

    def _key_for(self, name: str, description: str, value: Any) -> "_Announced":
        """Return a key to pickle a value under, so that it is named if it fails at either end."""
        self._suspects.append((description, value))
        return _Announced(name, description)

    def _culprit(self) -> str:
        """Describe the last value that does not pickle.  Any before it may merely hold that."""
        for description, value in self._suspects[::-1]:
            try:
                self._pack(io.BytesIO(), value)
            except Exception:
                return f"{description} is {brief(value)} and"
        return "The application"

    def _pack(self, file: IO[bytes], value: Any) -> None:
        start = file.tell()
        try:
            self._dump(file, value, _Pickler)
        except HasNoFile:
            if not self.is_named or not find_spec("cloudpickle"):
                raise
            file.seek(start)
            self._dump(file, value, _cloudpickler())

    def _dump(self, file: IO[bytes], value: Any, kind: type) -> None:
        """Write two pickles in a row: the value, and its Extras."""
        if self.shared:  # persistent_id() is called for every object, so it is added only then.
            kind = type("Pickler", (_AsksAboutSharing, kind), {})
        self._extras = Extras({}, [], [])
        pickler = kind(file, protocol=5)
        pickler.packer = self
        pickler.dump(value)
        pickler.dump(self._extras)  # One pickler remembers them, so none is pickled twice.

    def meet_class(self, cls: type) -> bool:
        """Note a class that a pickle holds.  Return whether it can go by name."""
        goes_by_name = self._goes_by_name(cls)
        self._note_class(cls, goes_by_name)
        return goes_by_name

    def _goes_by_name(self, cls: type) -> bool:
        if inspecting.is_standard_module(cls.__module__):
            return True
        if cls.__module__ == "__main__":
            if not inspecting.file_of("__main__"):  # It is in a notebook.
                return False
            if not self.is_named and "__main__" not in self._imported:
                return False  # The script is not run for the sake of a variable that may go unused.
        return inspecting.is_importable(cls)

    def _note_class(self, cls: type, goes_by_name: bool) -> None:
        module = cls.__module__
        if goes_by_name:
            self._need(module)
            file = inspecting.file_of(module)
            if file and is_users(file) and not inspecting.is_standard_module(module):
                self.note_module(module)
                self.classes[module, cls.__qualname__] = shape_of(cls)
        elif module == "__main__":
            self._extras.by_value[cls.__name__] = cls

    def reduce(self, item: Any) -> Any:
        """Return a recipe for an object, as __reduce__ would, or else NotImplemented."""
        kind: type = type(item)
        if hasattr(kind, "__del__") and not inspecting.is_standard_module(kind.__module__):
            self._extras.with_del.append(item)
        if is_a_plain_class(kind):
            return NotImplemented
        if kind in (FunctionType, inspecting.LRU_CACHE):
            return self._reduce_callable(item)
        if kind is CellType:
            return make_cell, ()  # The function fills it, in case it holds the function itself.
        if issubclass(kind, ModuleType):
            self.note_module(item.__name__)
            return import_module, (item.__name__,)
        self._need(kind.__module__)
        if recipe := recipe_for(item):
            return recipe
        if id(item) in self.windows:
            return arrays.recipe_for_a_window(item)
        if generators.is_generator(item):
            seed = self._seeds.of(item, is_named=self.is_named)
            self._extras.streams.append(Stream(item, seed, is_a_copy=True))
        return NotImplemented

    def _need(self, module: str) -> None:
        if not inspecting.is_standard_module(module):
            self.needed.add(str(module))

    def note_module(self, name: str) -> None:
        self._need(name)
        self.imports.add(name)
        if name == "__main__" or "." in name:  # A submodule is found through its package.
            return
        file = inspecting.file_of(name)
        if file and is_users(file):
            self.modules[name] = file

    def _reduce_callable(self, function: Any) -> Any:
        """Decide for a function, or for one that functools.cache has wrapped."""
        module = function.__module__
        if inspecting.is_importable(function):
            if module == "__main__":
                self._extras.by_value[function.__qualname__] = function
            elif not (self._is_packing_variables and module in self._imported):
                self.note_module(module)
                return NotImplemented  # so it goes by name
        if isinstance(function, FunctionType):
            return self._reduce_function(function)
        attributes = {name: getattr(function, name) for name in _NAMES}
        attributes |= caches.attributes_of(function)
        calls = copyable_calls_in(function)
        arguments = function.__wrapped__, function.cache_parameters()
        # The worker calls make_cached(*arguments), and then fill(cached, (attributes, calls)).
        return caches.make_cached, arguments, (attributes, calls), None, None, caches.fill

    def _reduce_function(self, function: FunctionType) -> tuple[Any, ...]:
        code = function.__code__
        home = inspecting.home_of(function)
        is_going_home = home in self._imported
        named = inspecting.globals_of(function)
        cells = inspecting.cells_of(function)
        submodules = _submodules(code, [*named.values(), *cells.values()])
        if is_going_home:
            named = {}
        self.imports.update(inspecting.names_in(code, "IMPORT_NAME"))

        attributes = {name: getattr(function, name) for name in _FUNCTION_ATTRIBUTES}
        if self._with_annotations:
            attributes["__annotations__"] = function.__annotations__
        contents = Captured({}, {}, attributes, submodules)
        for values, into in (named, contents.globals), (cells, contents.cells):
            for name, value in values.items():
                description = f"{name}, which {function.__name__} uses,"
                key = self._key_for(name, description, value)
                into[key] = value
        source = linecache.getlines(code.co_filename)
        shared = home if is_going_home else self._globals_for(function)
        arguments = marshal.dumps(code), shared, function.__closure__, source
        # The worker calls make_function(*arguments), and then fill(function, contents).
        # It takes two steps because the contents may hold the function itself.
        return make_function, arguments, contents, None, None, fill

    def _globals_for(self, function: FunctionType) -> dict[str, Any]:
        """Return the dict that will be the function's globals in the worker, nearly empty."""
        real = function.__globals__
        if id(real) not in self._globals:
            self._globals[id(real)] = {name: real.get(name) for name in ("__name__", "__package__")}
        return self._globals[id(real)]


class _Announced:
    """A dict's key.  It is loaded just before its value, and says which value that is."""

    def __init__(self, name: str, description: str) -> None:
        self._arguments = name, description

    def __reduce__(self) -> tuple[Any, ...]:
        return announce, self._arguments


def _submodules(code: CodeType, values: Iterable[Any]) -> list[ModuleType]:
    """Return the submodules that some code names, since `import xml.sax` binds only `xml`."""
    words: set[str] = set()
    for each in inspecting.nested(code):
        words.update(each.co_names)
    prefixes = [value.__name__ + "." for value in values if isinstance(value, ModuleType)]
    found = []
    for prefix in prefixes:
        for name, module in list(sys.modules.items()):
            if name.startswith(prefix) and words.issuperset(name.removeprefix(prefix).split(".")):
                found.append(module)
    return found
