"""What a phase's code can reach: every variable that it could read.

The walk starts at the application, and follows the user's code wherever it leads:

    a function    leads to the variables of its module that it names, and to what it imports
    a class       leads to all its attributes, except the other phase's methods
    a module      leads to those of its variables whose names are used anywhere in the walk
    a variable    leads to the functions, classes and modules that its value holds

Those are the *named* variables.  But code may read one without naming it, as
getattr(settings, name) does, and so may a library.  So the other variables of those modules and
classes are listed too, by unnamed.py.

The workers are handed both kinds (wrapping.py).  And --resume keeps work only if what the walk
has found is as it was.
"""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from importlib.util import resolve_name
from itertools import pairwise
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from mrlib.application.inspecting import (
    GLOBAL_OPERATIONS,
    LRU_CACHE,
    METHOD_TYPES,
    file_of,
    globals_of,
    home_of,
    instructions,
    is_class,
    is_importable,
    is_library,
    locate,
    names_in,
    nested,
    strings_in,
)
from mrlib.base.owners import is_users
from mrlib.shipping.digests import Summary, digest, summarize
from mrlib.shipping.places import Variable

_ATTRIBUTE_OPERATIONS = "LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"

# Code that uses one of these may get at any module.
_FOR_ANY_MODULE = {"import_module", "__import__", "modules"}
# With one of these too, it may read a variable without naming it.
_UNFOLLOWABLE = {
    *("getattr", "vars", "globals", "eval", "exec", "__dict__", "__globals__", "__getattribute__"),
    *("attrgetter", "methodcaller", "getmembers", *_FOR_ANY_MODULE),
}
# But not as in model.eval() or model.modules().  These count as attributes of Python's own only.
_COMMON_METHODS = {"eval", "exec", "modules"}
_PYTHONS_OWN = {"sys", "builtins", "__builtins__"}

_UNPICKLING = {"load", "loads", "read_pickle"}

# What an import tells a module about itself.  A worker's import must be left to tell its own.
_ABOUT_A_MODULE = "__name__", "__file__", "__package__", "__spec__", "__loader__", "__builtins__"

# How a program is told to resume.  They are no change to its arguments.
_RESUMING_FLAGS = "--resume", "--trust-edits"


class Found(NamedTuple):
    value: Any
    summary: Summary


class Reach:
    def __init__(self, own: Sequence[Any], other: Sequence[Any]) -> None:
        """Take what Application.code() gives for this phase, and for the other."""
        # What it finds: variables,
        self.variables: dict[Variable, Found] = {}  # the named ones that a worker can find again
        self.digests: dict[str, list[str | None]] = {}  # by name.  Two things may share one.
        # words,
        self.names: set[str] = set()  # that the code uses
        self.assigned: set[str] = set()  # the variables and attributes that it gives a value to
        self.strings: set[str] = set()  # in the code, and in its small variables
        # modules,
        self.modules: set[str] = set()  # the user's, that any of the code is from
        self.imported: set[str] = set()  # those of them that a worker imports before its task
        self.late_imports: set[str] = set()  # any that its functions import as they run
        self.unseen_modules: set[str] = set()  # the user's among those, that we have not imported
        self.libraries: set[str] = set()  # the library's modules that its variables hold
        # and what the code does.
        self.calls_hash = False
        self.has_lost_track = False  # It may read a variable without naming it.
        self.reaches_any_module = False  # It may do so in any module.
        self.may_load_objects = False  # whose methods may be those of any class

        # The state of the walk.
        self._unvisited: deque[Any] = deque()
        self._met: dict[int, Any] = {}  # functions, classes and modules, by id
        self._namespaces: list[Any] = []  # the classes and modules among those
        self._noted: set[tuple[int, str]] = set()  # each variable's owner's id, and its name
        self._other_phase = [id(function) for function in _functions_in(other)]

        for index, root in enumerate(own):
            match root:
                case (type() as cls, str(method)):
                    self.names.add(method)
                    self._note(f"the class of {method}", cls)
                case _:
                    name = getattr(root, "__name__", f"part {index + 1} of the application")
                    self._note(name, root)
        self._walk()
        self.may_load_objects = bool(self.names & _UNPICKLING)
        if "argv" in self.names:
            self._note("sys.argv", [word for word in sys.argv if word not in _RESUMING_FLAGS])

    def _walk(self) -> None:
        # A function may use a new name, so each namespace is looked at again after each round.
        while self._unvisited:
            while self._unvisited:
                code = self._unvisited.popleft()
                if module := _module_to_import(code):
                    self.imported.add(module)
                    self.modules.add(module)
                if isinstance(code, FunctionType):
                    self._visit_function(code)
                else:
                    self._namespaces.append(code)
            for namespace in self._namespaces:
                self._visit_namespace(namespace)
        for code in self._met.values():
            if isinstance(code, FunctionType) and self._is_called(code):
                self.assigned.update(names_in(code.__code__, "STORE_GLOBAL", "STORE_ATTR"))
        if self.names & {"__doc__", "getdoc"}:  # A function's own digest leaves its docstring out.
            docstrings = sorted(str(code.__doc__) for code in self._met.values())
            self.digests["a docstring"] = [digest(docstrings)]

    def _is_called(self, function: FunctionType) -> bool:
        """A class leads to all its methods, but the job may not call them all."""
        owner, _, name = function.__qualname__.rpartition(".")
        is_a_method = owner and not owner.endswith("<locals>")
        return not is_a_method or (name in self.names and name != "__init__")

    def _meet(self, code: Any) -> None:
        if id(code) not in self._met:
            self._met[id(code)] = code
            self._unvisited.append(code)

    def _visit_function(self, function: FunctionType) -> None:
        code = function.__code__
        bare_names = set(names_in(code, *GLOBAL_OPERATIONS))
        names = bare_names | set(names_in(code, *_ATTRIBUTE_OPERATIONS))
        strings = strings_in(code)
        self.names |= names | (strings - _UNFOLLOWABLE)  # as in getattr(self, "reduce")
        self.strings |= strings
        if "hash" in bare_names - function.__globals__.keys() and code.co_name != "__hash__":
            self.calls_hash = True

        tricks = _tricks_among(names, bare_names)
        if tricks or _passes_a_module_on(function):
            self.has_lost_track = True
        if tricks & _FOR_ANY_MODULE:
            self.reaches_any_module = True
        home = home_of(function)
        if home and bare_names & {"globals", "eval", "exec"}:
            self._meet(sys.modules[home])

        module = str(function.__globals__.get("__name__"))
        self.modules.add(module)
        for name, value in globals_of(function).items():
            if name not in _ABOUT_A_MODULE:
                variable = Variable(module, name)
                self._note_variable(id(function.__globals__), variable, value, bool(home))
        for name in _modules_imported_by(function):
            self._visit_import(name)

    def _visit_import(self, name: str) -> None:
        self.late_imports.add(name)
        if name in sys.modules:
            if not is_library(name):
                self._meet(sys.modules[name])
        elif is_the_users(locate(name)):  # We cannot see what that code will import.
            self.unseen_modules.add(name)
            self.has_lost_track = True
            self.reaches_any_module = True

    def _visit_namespace(self, owner: Any) -> None:
        identity = id(owner)
        if isinstance(owner, ModuleType):
            identity = id(vars(owner))  # as its functions know it
        elif "__subclasses__" in self.names:
            for subclass in type.__subclasses__(owner):
                self._meet(subclass)
        can_be_found = isinstance(owner, ModuleType) or is_importable(owner)
        for variable, value in variables_of(owner):
            if self._can_be_read(owner, variable.last_name, value):
                is_handed_over = can_be_found and self._is_named(owner, variable.last_name, value)
                self._note_variable(identity, variable, value, is_handed_over)

    def _can_be_read(self, owner: Any, name: str, value: Any) -> bool:
        """Tell whether the job might read a variable of a module or a class that it has reached.

        Of a module, that is only what it names, as in `helper.LIMIT`.  Of a class it is
        everything, since a library may call any method.
        """
        if is_special(name):
            # Python calls a method like __init__ unasked.  The rest are mostly its own notes.
            is_named = name in self.names and name not in ("__dict__", *_ABOUT_A_MODULE)
            return is_named or type(value) in METHOD_TYPES
        if name in self.names:
            return True
        if id(value) in self._other_phase:
            return False
        if isinstance(owner, type):
            return True
        return self.has_lost_track and _is_code_of(owner.__name__, value)

    def _is_named(self, owner: Any, name: str, value: Any) -> bool:
        """Tell whether such a variable is handed over whatever its size.  See unnamed.py."""
        if type(value) in METHOD_TYPES:
            return True
        if isinstance(owner, type) and (is_special(name) or _is_a_librarys_descriptor(value)):
            return False
        return name in self.names

    def _note_variable(
        self, owner_id: int, variable: Variable, value: Any, is_handed_over: bool
    ) -> None:
        """Digest a variable, once, for --resume.  If it is handed over, keep its value too."""
        is_new = (owner_id, variable.name) not in self._noted
        # A class's attribute may have been noted before the walk came to code that names it.
        is_newly_named = is_handed_over and variable not in self.variables
        if is_new or is_newly_named:
            self._noted.add((owner_id, variable.name))
            summary = self._note(str(variable), value)
            if is_handed_over:
                self.variables[variable] = Found(value, summary)

    def _note(self, name: str, value: Any) -> Summary:
        summary = summarize([value], self._meet)
        self.digests.setdefault(name, []).append(summary.full_digest)
        self.strings.update(summary.texts)
        self.libraries.update(summary.libraries)
        return summary

    def names_the_generator_in(self, module: str) -> bool:
        """Take the home of one of the hidden generators."""
        libraries = self.libraries | self.late_imports
        if module == "random":
            return module in libraries
        uses_numpy_random = "numpy" in libraries and "random" in self.names
        return uses_numpy_random or bool({"numpy.random", module} & libraries)


def variables_of(owner: Any) -> Iterator[tuple[Variable, Any]]:
    """Yield the variables of a module or a class, and the attributes of an enum's members."""
    if isinstance(owner, ModuleType):
        for name, value in list(vars(owner).items()):
            yield Variable(owner.__name__, name), value
        return
    for name, value in list(vars(owner).items()):
        yield Variable(owner.__module__, f"{owner.__qualname__}.{name}"), value
    if issubclass(owner, Enum):
        for member_name, member in owner.__members__.items():
            prefix = f"{owner.__qualname__}.{member_name}"
            for name, value in vars(member).items():
                if not name.startswith("_"):
                    yield Variable(owner.__module__, f"{prefix}.{name}"), value


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def is_the_users(file: str | None) -> bool:
    return file is not None and is_users(file)


def _is_code_of(module: str, value: Any) -> bool:
    is_code = type(value) in (FunctionType, LRU_CACHE) or is_class(value)
    return is_code and value.__module__ == module


def _is_a_librarys_descriptor(value: Any) -> bool:
    """Such is a column of an SQLAlchemy model.  It is part of the class, and no data."""
    kind = type(value)
    return hasattr(kind, "__get__") and kind is not LRU_CACHE and is_library(kind.__module__)


def _module_to_import(code: Any) -> str | None:
    """Return the module that a worker must import for some code, unless that goes by value."""
    if isinstance(code, ModuleType):
        module: str | None = code.__name__
    elif isinstance(code, type):
        module = code.__module__ if is_importable(code) else None
    else:
        is_nameless = "<" in code.__qualname__  # as in f.<locals>.g, or <lambda>
        module = None if is_nameless or home_of(code) == "__main__" else home_of(code)
    return module if module and file_of(module) else None


def _functions_in(code: Iterable[Any]) -> Iterator[Any]:
    """Yield the functions that some of Application.code() stands for."""
    for item in code:
        match item:
            case (type() as cls, str(method)):
                yield from (vars(base)[method] for base in cls.__mro__ if method in vars(base))
            case FunctionType():
                yield item


def _tricks_among(names: set[str], bare_names: set[str]) -> set[str]:
    """Return the names by which a function may read a variable that it does not name."""
    tricks = names & _UNFOLLOWABLE
    if not names & _PYTHONS_OWN:
        tricks -= _COMMON_METHODS - bare_names
    return tricks


def _passes_a_module_on(function: FunctionType) -> bool:
    """Tell whether it uses a module of the user's in any other way than as `module.name`."""
    for code in nested(function.__code__):
        for instruction, following in pairwise(instructions(code)):
            if instruction.opname in GLOBAL_OPERATIONS:
                value = function.__globals__.get(instruction.argval)
                is_users_module = type(value) is ModuleType and not is_library(value)
                if is_users_module and following.opname not in _ATTRIBUTE_OPERATIONS:
                    return True
    return False


def _modules_imported_by(function: FunctionType) -> Iterator[str]:
    package = function.__globals__.get("__package__")
    names = names_in(function.__code__, "IMPORT_NAME")
    if package:  # The import may be a relative one.
        names += [package] + [resolve_name(f".{name}", package) for name in names]
    for name in names:
        yield name
        yield name.partition(".")[0]  # `import a.b` gives the function `a`
