"""What a job's code can reach: its functions, and the variables that they name.

Two things rest on this.  --resume keeps work only if none of it has changed.  And
a worker gets its classes and modules by importing them, so a variable that the
master's process changed after the import has another value there.  The two
compare digests, and the user is warned.
"""

import dis
import functools
import os
import pickle
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any
from zlib import adler32, crc32

from mrlib.base.tracebacks import is_users

LRU_CACHE = type(functools.cache(len))

_FLAT = frozenset({str, bytes, int, float, bool, type(None)})

ROUGH_LIMIT = 2**23  # a variable whose pickle is larger is known by its length alone


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def names_in(code: CodeType, *operations: str) -> dict[str, None]:
    """Return the names that some operations use, in a function and those within it."""
    steps = (step for each in nested(code) for step in dis.get_instructions(each))
    return {step.argval: None for step in steps if step.opname in operations and step.argval}


def globals_of(function: FunctionType) -> dict[str, Any]:
    names = names_in(function.__code__, "LOAD_GLOBAL", "LOAD_NAME")
    return {name: function.__globals__[name] for name in names if name in function.__globals__}


def cells_of(function: FunctionType) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if not _is_empty(cell)}


def _is_empty(cell: CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return True
    return False


def file_of(module: str) -> str | None:
    file = getattr(sys.modules.get(module), "__file__", None)
    is_source = file and os.path.isfile(file) and not file.endswith((".so", ".pyd", ".pyc"))
    return os.path.join(os.getcwd(), file) if file and is_source else None


def look_up(module: str, qualname: str, default: Any = None) -> Any:
    found: Any = sys.modules.get(module)
    for name in qualname.split("."):
        found = getattr(found, name, default)
    return found


def is_importable(item: Any) -> bool:
    return look_up(item.__module__, item.__qualname__) is item


def _is_users(module: str | None) -> bool:
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return module == "__main__" or bool(file and is_users(file))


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
            self._owners += [(code, True)] * _is_users(code.__name__)
        elif isinstance(code, type):
            for cls in code.__mro__:
                by_name = is_importable(cls) and bool(file_of(cls.__module__))
                self._owners += [(cls, by_name)] * _is_users(cls.__module__)
        elif _is_users(module := code.__globals__.get("__name__")):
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


class _Digester(pickle.Pickler):
    """Pickles a value into a summary.  Code goes by its name, and is handed to `enter`."""

    def __init__(self, write: Callable[[bytes], None], enter: Callable[[Any], None] | None) -> None:
        # Protocol 3 has no frames, and `fast` no memo: both would depend on the order of a set.
        super().__init__(SimpleNamespace(write=write), 3)
        self.fast = True
        self._enter = enter

    def reducer_override(self, item: Any) -> Any:
        if item is str or item is tuple:
            return NotImplemented
        if isinstance(item, type | FunctionType | ModuleType):
            if self._enter:
                self._enter(item)
            # Where nobody looks inside a function, its line tells it from another of its name.
            line = 0 if self._enter else getattr(getattr(item, "__code__", 0), "co_firstlineno", 0)
            return tuple, ([item.__name__, line],)
        if item is os.environ or type(item).__module__ == "logging":  # each process has its own
            return tuple, ()
        if isinstance(item, staticmethod | classmethod | LRU_CACHE):
            return tuple, ([item.__wrapped__],)
        if isinstance(item, property | functools.cached_property):
            return tuple, ([getattr(item, "fget", None), getattr(item, "func", None)],)
        if isinstance(item, MethodType) and _is_users(item.__module__):
            return tuple, ([item.__func__, item.__self__],)
        if isinstance(item, MethodType | BuiltinFunctionType):
            owner = item.__self__  # `stop.__contains__` stands for its set; `random` for itself
            is_data = isinstance(owner, str | bytes | tuple | list | dict | set | frozenset)
            return tuple, ([item.__name__, owner if is_data else None],)
        return NotImplemented


def exact_digest(value: Any, enter: Callable[[Any], None] = lambda code: None) -> str:
    """Return what is equal for equal values in any process, or "" if nothing can be known."""
    known: dict[int, tuple[Any, str]] = {}  # a long container may be held in many places

    class Digester(_Digester):
        root: Any = None

        def persistent_id(self, item: Any) -> Any:
            kind = type(item)
            if kind is set or kind is frozenset:
                return sorted(x if type(x) is str else digest(x) for x in item)
            if kind in (list, tuple, dict) and len(item) > 16 and item is not self.root:
                if id(item) not in known:
                    known[id(item)] = item, digest(item)
                return known[id(item)][1]
            return None

    def digest(item: Any) -> str:
        sums = [0, 1]

        def write(data: bytes) -> None:
            sums[:] = crc32(data, sums[0]), adler32(data, sums[1])

        members = chain(item, item.values()) if type(item) is dict else item
        if type(item) in (list, tuple, dict) and _FLAT.issuperset(map(type, members)):
            _Digester(write, enter).dump(item)  # all in C
        else:
            digester = Digester(write, enter)
            digester.root = item
            digester.dump(item)
        return "{:08x}{:08x}".format(*sums)

    try:
        return digest(value)
    except Exception:
        return ""


def rough_digest(value: Any) -> str:
    """Return a digest that ignores order, since an import may build things from a set's."""
    data = bytearray()

    def write(more: bytes) -> None:
        data.extend(more)
        if len(data) > ROUGH_LIMIT:
            raise OverflowError

    try:
        _Digester(write, None).dump(value)
    except Exception:  # it is large, or like an open file, which does not pickle
        with suppress(Exception):
            return f"{len(value)} items"
        return "unknown"
    tally = repr(sorted(Counter(data).items())).encode() if len(data) < 2**16 else b""
    return f"{len(data):x}-{adler32(data) & 0xFFFF:x}-{crc32(tally):x}"


def digest_here(module: str, name: str) -> str | None:
    """In a worker, return an imported variable's digest, or None if it is not loaded."""
    owner: Any = sys.modules.get(module)
    for part in name.split("."):
        if owner is None or "__getattr__" in vars(owner):
            return None
        if part not in vars(owner):
            return "missing"
        owner = vars(owner)[part]
    return rough_digest(owner)
