"""Looking inside the user's code: which names a function uses, and where a class is from."""

import dis
import functools
import os
import sys
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

from mrlib.base.tracebacks import is_users

LRU_CACHE = type(functools.cache(len))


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


def is_users_module(module: str | None) -> bool:
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return module == "__main__" or bool(file and is_users(file))
