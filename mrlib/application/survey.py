"""What a job's code can reach: its functions, and the variables that they name.

Two things rest on this.  --resume keeps work only if none of it has changed.  And
drift.py looks for variables that have another value in a worker than in the master.
"""

import os
import sys
from collections.abc import Iterable
from types import CodeType, FunctionType, ModuleType
from typing import Any

from mrlib.application.digests import exact_digest, rough_digest
from mrlib.application.inspecting import (
    cells_of,
    file_of,
    globals_of,
    is_importable,
    is_users_module,
    names_in,
)


class Survey:
    """Follows names from some starting points.  Only the user's own code is entered."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.digests: dict[str, str] = {}  # of everything that was reached
        self.imported: dict[tuple[str, str], str] = {}  # of variables, by module and name
        self._seen: dict[tuple[int, bool], Any] = {}
        self._owners: list[tuple[Any, bool]] = []  # classes and modules, and whether imported
        self._attributes: set[str] = set()
        for root in roots:
            match root:
                case (type() as cls, str(method)):
                    self._attributes.add(method)
                    self._note(f"{method}'s class", cls, False)
                case _:
                    self._note(f"the {getattr(root, 'role', 'application')}", root, False)
        done = None
        while done != (done := (len(self._attributes), len(self._owners))):
            for owner, imported in list(self._owners):
                self._note_attributes(owner, imported)
        if "argv" in self._attributes:
            self._note("sys.argv", [word for word in sys.argv if word != "--resume"], False)

    def _note_attributes(self, owner: Any, imported: bool) -> None:
        is_class = isinstance(owner, type)
        module = owner.__module__ if is_class else owner.__name__
        for name, value in list(vars(owner).items()):
            # Python calls a method like __init__ without its being named.
            is_special = name.startswith("__") and name.endswith("__")
            if type(value) is FunctionType and is_class if is_special else name in self._attributes:
                qualname = f"{owner.__qualname__}.{name}" if is_class else name
                self._note_variable(module, qualname, value, imported)

    def _note_variable(self, module: str, name: str, value: Any, imported: bool) -> None:
        label = name if module == "__main__" else f"{module}.{name}"
        if not imported:
            self._note(label, value, False)
        elif (module, name) not in self.imported:
            self.imported[module, name] = ""  # in case it leads back to itself
            self.imported[module, name] = rough_digest(value)
            self._note(label, value, True)

    def _note(self, label: str, value: Any, imported: bool) -> None:
        if self._first_time(value, label):
            digest = exact_digest(value, lambda code: self._enter(code, imported))
            # An import makes something like an open file anew, from source that is compared too.
            digest = digest or (type(value).__name__ if imported else os.urandom(8).hex())
            self.digests[label] = self.digests.get(label, "") + digest

    def _first_time(self, value: Any, role: Any) -> bool:
        is_new = (id(value), role) not in self._seen
        self._seen[id(value), role] = value  # which keeps its id from being used again
        return is_new

    def _enter(self, code: Any, imported: bool) -> None:
        """Follow a function, a class or a module that a value holds."""
        if not self._first_time(code, imported):
            return
        if isinstance(code, ModuleType):
            self._owners += [(code, True)] * is_users_module(code.__name__)
        elif isinstance(code, type):
            for cls in code.__mro__:
                by_name = is_importable(cls) and bool(file_of(cls.__module__))
                self._owners += [(cls, by_name)] * is_users_module(cls.__module__)
        elif is_users_module(module := code.__globals__.get("__name__")):
            imported |= module != "__main__" and is_importable(code)
            label = code.__qualname__
            self._note(f"{label}()", _instructions(code.__code__), imported)
            self._note(f"{label}'s defaults", (code.__defaults__, code.__kwdefaults__), imported)
            for name, value in cells_of(code).items():
                self._note(name, value, imported)
            for name, value in globals_of(code).items():
                self._note_variable(module, name, value, imported)
            uses = "LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"
            self._attributes.update(names_in(code.__code__, *uses))
            for name in names_in(code.__code__, "IMPORT_NAME"):
                if name in sys.modules:
                    self._enter(sys.modules[name], True)


def _instructions(code: CodeType) -> tuple[Any, ...]:
    """Return what a function does, without where in its file it stands."""
    constants = [_instructions(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.co_code, constants, code.co_names, code.co_varnames, code.co_freevars
