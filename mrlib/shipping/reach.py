"""What a phase's code can reach: every variable that it could read, with its digest.

The workers are handed these variables (variables.py).  And --resume keeps work only if they
are as they were.

The walk starts at the application, and follows the user's code wherever it leads:

    a function    leads to the variables of its module that it names, and to what it imports
    a class       leads to all its attributes, except the other phase's methods
    a module      leads to those of its variables whose names are used anywhere in the walk
    a variable    leads to the functions, classes and modules that its value holds

Some code does not name what it reads, as in getattr(settings, name).  Then the walk cannot
tell, so it takes every variable of the modules and classes that it has met.
"""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import resolve_name
from itertools import pairwise
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from mrlib.application.inspecting import (
    GLOBAL_OPERATIONS,
    METHODS,
    file_of,
    globals_of,
    home_of,
    instructions,
    is_importable,
    is_library,
    names_in,
    nested,
)
from mrlib.shipping.digests import Summary, digest, summarize

_ATTRIBUTE_OPERATIONS = "LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"

# Code that uses one of these may read a variable without naming it.
_UNFOLLOWABLE = {
    *("getattr", "vars", "globals", "eval", "exec", "__dict__", "__globals__", "__getattribute__"),
    *("attrgetter", "methodcaller", "getmembers", "import_module", "__import__", "modules"),
}
# But not as in model.eval() or model.modules().  These count as attributes of Python's own only.
_COMMON_METHODS = {"eval", "exec", "modules"}
_PYTHONS_OWN = {"sys", "builtins", "__builtins__"}

# How a program is told to resume.  They are no change to its arguments.
_RESUMING_FLAGS = "--resume", "--trust-edits"


class Variable(NamedTuple):
    module: str
    name: str  # with its class's in front, if it is an attribute of one

    def __str__(self) -> str:
        if self.module == "__main__":
            return self.name
        return f"{self.module}.{self.name}"


class Found(NamedTuple):
    value: Any
    summary: Summary


class Reach:
    def __init__(self, own: Sequence[Any], other: Sequence[Any]) -> None:
        """Take what Application.code() gives for this phase, and for the other."""
        self.digests: dict[str, list[str | None]] = {}  # by name.  Two things may share one.
        self.variables: dict[Variable, Found] = {}  # those that can be found again by name
        self.imported: set[str] = set()  # the modules that a worker gets by importing them
        self.names: set[str] = set()  # that the code uses
        self._unvisited: deque[Any] = deque()
        self._met: dict[int, Any] = {}  # functions, classes and modules, by id
        self._namespaces: list[Any] = []  # the classes and modules among those
        self._noted: set[tuple[int, str]] = set()
        self._has_lost_track = False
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
        if "argv" in self.names:
            self._note("sys.argv", [word for word in sys.argv if word not in _RESUMING_FLAGS])

    def widen_if_it_lost_track(self) -> None:
        """For --resume: such code may also get at a module that the walk has not met."""
        if not self._has_lost_track:
            return
        for _, module in sorted(sys.modules.items()):
            if isinstance(module, ModuleType) and not is_library(module):
                self._meet(module)
        self._walk()

    def _walk(self) -> None:
        # A function may use a new name, so each namespace is looked at again after each round.
        while self._unvisited:
            while self._unvisited:
                code = self._unvisited.popleft()
                if module := _module_to_import(code):
                    self.imported.add(module)
                if isinstance(code, FunctionType):
                    self._visit_function(code)
                else:
                    self._namespaces.append(code)
            for namespace in self._namespaces:
                self._visit_namespace(namespace)
        if self.names & {"__doc__", "getdoc"}:  # A function's own digest leaves its docstring out.
            docstrings = sorted(str(code.__doc__) for code in self._met.values())
            self.digests["a docstring"] = [digest(docstrings)]

    def _meet(self, code: Any) -> None:
        if id(code) not in self._met:
            self._met[id(code)] = code
            self._unvisited.append(code)

    def _visit_function(self, function: FunctionType) -> None:
        module = str(function.__globals__.get("__name__"))
        names = _names_used_by(function)
        self.names.update(names)
        if _reads_unnamed_variables(function, names) or _passes_a_module_on(function):
            self._has_lost_track = True
        home = home_of(function)
        if home and {"globals", "eval", "exec"} & set(names_in(function.__code__, "LOAD_GLOBAL")):
            self._meet(sys.modules[home])
        for name, value in globals_of(function).items():
            if name != "__file__":  # A project's folder may be moved.
                variable = Variable(module, name)
                self._note_variable(id(function.__globals__), variable, value, bool(home))
        for imported in _modules_imported_by(function):
            self._meet(imported)

    def _visit_namespace(self, owner: Any) -> None:
        if isinstance(owner, ModuleType):
            module, prefix, has_a_name = owner.__name__, "", True
            identity = id(vars(owner))  # as its functions know it
        else:
            module, prefix = owner.__module__, f"{owner.__qualname__}."
            has_a_name = is_importable(owner)
            identity = id(owner)
            if "__subclasses__" in self.names:
                for subclass in type.__subclasses__(owner):
                    self._meet(subclass)
        for name, value in list(vars(owner).items()):
            if self._can_be_read(owner, name, value):
                self._note_variable(identity, Variable(module, prefix + name), value, has_a_name)

    def _can_be_read(self, owner: Any, name: str, value: Any) -> bool:
        if _is_special(name):
            # Python calls a method like __init__ unasked.  The rest are mostly its own notes.
            is_named = name in self.names and name not in ("__dict__", "__file__")
            return is_named or isinstance(value, METHODS)
        if name in self.names:
            return True
        if id(value) in self._other_phase:
            return False
        return isinstance(owner, type) or self._has_lost_track

    def _note_variable(self, owner: int, variable: Variable, value: Any, has_a_name: bool) -> None:
        if (owner, variable.name) not in self._noted:
            self._noted.add((owner, variable.name))
            summary = self._note(str(variable), value)
            if has_a_name:
                self.variables[variable] = Found(value, summary)

    def _note(self, name: str, value: Any) -> Summary:
        summary = summarize([value], self._meet)
        self.digests.setdefault(name, []).append(summary.full_digest)
        return summary

    def is_used(self, variable: Variable) -> bool:
        """Tell the user's own variables from the notes that Python or a library has put there."""
        _, _, name = variable.name.rpartition(".")
        if isinstance(self.variables[variable].value, METHODS):
            return True
        if name in self.names:
            return not _is_special(name)
        return self._has_lost_track and not name.startswith("_")


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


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


def _names_used_by(function: FunctionType) -> set[str]:
    code = function.__code__
    names = set(names_in(code, *GLOBAL_OPERATIONS, *_ATTRIBUTE_OPERATIONS))
    constants = _strings_in(function)  # as in getattr(self, "reduce")
    return names | (constants - _UNFOLLOWABLE)


def _reads_unnamed_variables(function: FunctionType, names: set[str]) -> bool:
    suspects = names & _UNFOLLOWABLE
    if not names & _PYTHONS_OWN:
        bare_names = set(names_in(function.__code__, *GLOBAL_OPERATIONS))
        suspects -= _COMMON_METHODS - bare_names
    return bool(suspects)


def _strings_in(function: FunctionType) -> set[str]:
    names = set()
    for code in nested(function.__code__):
        for instruction in instructions(code):
            if instruction.opname == "LOAD_CONST" and isinstance(instruction.argval, str):
                names.add(instruction.argval)
    return names


def _passes_a_module_on(function: FunctionType) -> bool:
    """Tell whether it uses a module of the user's in any other way than as `module.name`."""
    for code in nested(function.__code__):
        for instruction, following in pairwise(instructions(code)):
            if instruction.opname in GLOBAL_OPERATIONS:
                value = function.__globals__.get(instruction.argval)
                is_users_module = isinstance(value, ModuleType) and not is_library(value)
                if is_users_module and following.opname not in _ATTRIBUTE_OPERATIONS:
                    return True
    return False


def _modules_imported_by(function: FunctionType) -> Iterator[ModuleType]:
    """Yield those of the user's that are loaded here.  Of any other, only the source matters."""
    package = function.__globals__.get("__package__")
    names = names_in(function.__code__, "IMPORT_NAME")
    if package:  # The import may be a relative one.
        names += [package] + [resolve_name(f".{name}", package) for name in names]
    for name in names:
        for each in name, name.partition(".")[0]:  # `import a.b` gives the function `a`
            if each in sys.modules and not is_library(each):
                yield sys.modules[each]
