"""What a phase's code can reach: every variable that it could read, with its digest.

--resume keeps work only if all of these are as they were.  And drift.py looks among them for
one that has another value in a worker than in the master.

The walk starts at the application, and follows the user's code wherever it leads:

    a function    leads to the variables of its module that it names, and to what it imports
    a class       leads to all its attributes, except the other phase's methods
    a module      leads to those of its variables whose names are used anywhere in the walk
    a variable    leads to the functions, classes and modules that its value holds

Some code does not name what it reads, as in getattr(settings, name).  Then the walk cannot
tell, so it takes every variable of every module of the user's.
"""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from importlib.util import resolve_name
from itertools import pairwise
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from mrlib.application.digests import digest
from mrlib.application.inspecting import (
    GLOBAL_OPERATIONS,
    file_of,
    globals_of,
    instructions,
    is_importable,
    is_library,
    names_in,
    nested,
)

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


class _Met(NamedTuple):
    code: Any  # a function, a class or a module
    is_imported: bool  # a worker gets it by importing its file, and not from the master


class Reach:
    def __init__(self, own: Sequence[Any], other: Sequence[Any]) -> None:
        """Take what Application.code() gives for this phase, and for the other."""
        self.digests: dict[str, list[str | None]] = {}  # by name.  Two things may share one.
        self._imported: dict[Variable, Any] = {}
        self._unvisited: deque[_Met] = deque()
        self._met: dict[tuple[int, bool], Any] = {}  # kept, so that no id is used again
        self._namespaces: list[_Met] = []  # the classes and modules among those
        self._noted: set[tuple[int, str, bool]] = set()
        self._names: set[str] = set()  # that the code uses
        self._has_lost_track = False
        self._takes_everything = False
        self._other_phase = [id(function) for function in _functions_in(other)]

        for index, root in enumerate(own):
            match root:
                case (type() as cls, str(method)):
                    self._names.add(method)
                    self._note(f"the class of {method}", cls, is_imported=False)
                case _:
                    name = getattr(root, "__name__", f"part {index + 1} of the application")
                    self._note(name, root, is_imported=False)
        self._walk()
        if "argv" in self._names:
            arguments = [word for word in sys.argv if word not in _RESUMING_FLAGS]
            self._note("sys.argv", arguments, is_imported=False)

    def imported_variables(self) -> dict[Variable, Any]:
        """Return the variables that the code names, and that a worker makes for itself."""
        variables = {}
        for variable, value in self._imported.items():
            cls, _, name = variable.name.rpartition(".")
            is_a_method = cls and isinstance(value, FunctionType)  # which shipping.py checks
            if name in self._names and not is_a_method:
                variables[variable] = value
        return variables

    def widen_if_it_lost_track(self) -> None:
        """If the code may read variables that it does not name, take all there are."""
        if not self._has_lost_track:
            return
        self._takes_everything = True
        for _, module in sorted(sys.modules.items()):
            if isinstance(module, ModuleType) and not is_library(module):
                self._meet(module, is_imported=True)
        self._walk()

    def _walk(self) -> None:
        # A function may use a new name, so each namespace is looked at again after each round.
        while self._unvisited:
            while self._unvisited:
                met = self._unvisited.popleft()
                if isinstance(met.code, FunctionType):
                    self._visit_function(met.code, met.is_imported)
                else:
                    self._namespaces.append(met)
            for namespace in self._namespaces:
                self._visit_namespace(namespace.code)
        if self._names & {"__doc__", "getdoc"}:  # A function's own digest leaves its docstring out.
            docstrings = sorted(str(code.__doc__) for code in self._met.values())
            self.digests["a docstring"] = [digest(docstrings)]

    def _meet(self, code: Any, is_imported: bool) -> None:
        if (id(code), is_imported) not in self._met:
            self._met[id(code), is_imported] = code
            self._unvisited.append(_Met(code, is_imported))

    def _visit_function(self, function: FunctionType, is_imported: bool) -> None:
        module = str(function.__globals__.get("__name__"))
        if module != "__main__" and is_importable(function):  # It goes to a worker by name.
            is_imported = True
        names = _names_used_by(function)
        self._names.update(names)
        if _reads_unnamed_variables(function, names) or _passes_a_module_on(function):
            self._has_lost_track = True
        for name, value in globals_of(function).items():
            if name != "__file__":  # A project's folder may be moved.
                variable = Variable(module, name)
                self._note_variable(id(function.__globals__), variable, value, is_imported)
        for imported in _modules_imported_by(function):
            self._meet(imported, is_imported=True)

    def _visit_namespace(self, owner: Any) -> None:
        if isinstance(owner, ModuleType):
            module, prefix, is_imported = owner.__name__, "", True
            identity = id(vars(owner))  # as its functions know it
        else:
            module, prefix = owner.__module__, f"{owner.__qualname__}."
            is_imported = is_importable(owner) and bool(file_of(module))
            identity = id(owner)
        for name, value in list(vars(owner).items()):
            if self._can_be_read(owner, name, value):
                self._note_variable(identity, Variable(module, prefix + name), value, is_imported)

    def _can_be_read(self, owner: Any, name: str, value: Any) -> bool:
        if name.startswith("__") and name.endswith("__"):
            # Python calls a method like __init__ unasked.  The rest are mostly its own notes.
            is_named = name in self._names and name not in ("__dict__", "__file__")
            return is_named or isinstance(value, FunctionType | staticmethod | classmethod)
        if name in self._names:
            return True
        if id(value) in self._other_phase:
            return False
        return isinstance(owner, type) or self._takes_everything

    def _note_variable(self, owner: int, variable: Variable, value: Any, is_imported: bool) -> None:
        if (owner, variable.name, is_imported) in self._noted:
            return
        self._noted.add((owner, variable.name, is_imported))
        if is_imported and _is_from_random(value):
            return
        if is_imported and not self._takes_everything:
            self._imported[variable] = value
        self._note(str(variable), value, is_imported)

    def _note(self, name: str, value: Any, is_imported: bool) -> None:
        meet = partial(self._meet, is_imported=is_imported)
        self.digests.setdefault(name, []).append(digest(value, meet))


def _is_from_random(value: Any) -> bool:
    """As after `from random import choice`.  Its hidden generator differs in every process."""
    if "random" not in sys.modules or not isinstance(value, MethodType | BuiltinFunctionType):
        return False
    return value.__self__ is sys.modules["random"].random.__self__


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
