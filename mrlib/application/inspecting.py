"""Looking inside the user's code: which names a function uses, and where a class is from.

Python compiles a function to instructions, such as LOAD_GLOBAL for a variable of its module
and LOAD_ATTR for what follows a dot.  Reading those needs no source file, so it works for a
lambda in a notebook too.  packing.py, digests.py and reach.py all look through this file.
"""

import dis
import functools
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from types import CodeType, FunctionType
from typing import Any, TypeGuard

from mrlib.base.names import SCRIPT
from mrlib.base.owners import is_users

LRU_CACHE = type(functools.cache(len))
METHOD_TYPES = FunctionType, staticmethod, classmethod  # as a class holds them

GLOBAL_OPERATIONS = "LOAD_GLOBAL", "LOAD_NAME"


def is_class(item: object) -> TypeGuard[type]:
    """isinstance() would ask the item, and a proxy or an alias such as list[int] may say yes."""
    return issubclass(type(item), type)


def nested(code: CodeType) -> Iterator[CodeType]:
    """Yield a function's code, and that of each function and class within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


@functools.lru_cache(1024)
def instructions(code: CodeType) -> list[dis.Instruction]:
    """Return what one piece of code does, without the instructions that only fill space."""
    padding = "NOP", "EXTENDED_ARG"
    return [each for each in dis.get_instructions(code) if each.opname not in padding]


def names_in(code: CodeType, *operations: str) -> list[str]:
    """Return the names that some operations use, in a function and those within it."""
    names = []
    for each in nested(code):
        for instruction in instructions(each):
            if instruction.opname in operations and instruction.argval:
                names.append(instruction.argval)
    return list(dict.fromkeys(names))


def strings_in(code: CodeType) -> set[str]:
    """Return the strings that a function uses.  Its docstring is not among them."""
    strings = set()
    for each in nested(code):
        loaded = [step.argval for step in instructions(each) if step.opname == "LOAD_CONST"]
        for constant in loaded:  # which grows meanwhile
            if isinstance(constant, str):
                strings.add(constant)
            elif isinstance(constant, tuple | frozenset):
                loaded += constant
    return strings


def globals_of(function: FunctionType) -> dict[str, Any]:
    """Return the variables of its module that a function names."""
    known = function.__globals__
    names = names_in(function.__code__, *GLOBAL_OPERATIONS)
    for text in sorted(strings_in(function.__code__)):
        names += re.findall(r"(?<!\w)@(\w+)", text)  # as pandas has it, in query("n > @LIMIT")
    # Unlike known[name], eval() completes a `lazy import`, which Python has from 3.15.
    return {name: eval(name, known) for name in names if name in known and name.isidentifier()}


def cells_of(function: FunctionType) -> dict[str, Any]:
    """Return the variables that a function takes from the functions around it."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # That variable has not been set yet.
            values[name] = cell.cell_contents
    return values


def home_of(function: FunctionType) -> str | None:
    """Return the name of the module whose variables are a function's globals, if there is one."""
    name = str(function.__globals__.get("__name__"))
    is_at_home = getattr(sys.modules.get(name), "__dict__", None) is function.__globals__
    return name if is_at_home else None


def file_of(module: str) -> str | None:
    """Return the path of an imported module's source, if it has one."""
    file: str | None = getattr(sys.modules.get(module), "__file__", None)
    if not file or not os.path.isfile(file) or file.endswith((".so", ".pyd", ".pyc")):
        return None
    return os.path.join(os.getcwd(), file)


def locate(module: str) -> str | None:
    """Return the file that a worker would import for a module now.  Nothing is imported."""
    if module == SCRIPT:
        return file_of("__main__")
    if module in sys.modules:
        return file_of(module)
    folders = sys.path
    spec = None
    for part in module.split("."):
        spec = PathFinder.find_spec(part, folders)
        if not spec:
            return None
        folders = list(spec.submodule_search_locations or ())
    return spec.origin if spec else None


def look_up(module: str, qualname: str) -> Any:
    """Return what has this dotted name in an imported module, or None."""
    found: Any = sys.modules.get(module)
    for name in qualname.split("."):
        found = getattr(found, name, None)
    return found


def is_importable(item: Any) -> bool:
    """Tell whether a class or a function can be found again by its name."""
    return look_up(item.__module__, item.__qualname__) is item


def package_of(module: object) -> str:
    """Take a __module__, which is not always a string."""
    return str(module).partition(".")[0]


def is_standard_module(name: str) -> bool:
    return package_of(name) in sys.stdlib_module_names


def is_library(module: Any) -> bool:
    """Tell whether a module, or one of this name, is Python's, ours or installed.

    Anything else is taken for the user's own: a notebook, or code that was run by exec().
    """
    if isinstance(module, str):
        if is_standard_module(module) and module not in sys.modules:
            return True
        module = sys.modules.get(module)
    if module is not None and not hasattr(module, "__dict__"):  # as Cython's own classes have
        return True
    if module is None or module is sys.modules["__main__"]:
        return False
    if file := vars(module).get("__file__"):
        return not is_users(file)
    folders = list(vars(module).get("__path__") or ())  # of a package with no __init__.py
    return not any(map(is_users, folders))
