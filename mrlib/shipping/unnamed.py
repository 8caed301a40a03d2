"""The variables that a job does not name, but could get at.

Code may read a variable by a computed name, as getattr(settings, name) does.  So beside those that
reach.py has found, a worker is handed the other data of the same modules.  The search starts at the
modules that a worker imports, and goes on to the modules and classes that their values come from.
"""

import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from mrlib.application.inspecting import (
    LRU_CACHE,
    METHOD_TYPES,
    file_of,
    is_class,
    is_importable,
    is_library,
    package_of,
)
from mrlib.shipping.places import Variable
from mrlib.shipping.reach import Reach, is_special, is_the_users, variables_of


def unnamed_in(reach: Reach) -> dict[Variable, Any]:
    """Return them with their values."""
    namespaces: list[Any] = [sys.modules[module] for module in sorted(_modules_within(reach))]
    seen = set(map(id, namespaces))
    found = {}
    for owner in namespaces:  # which grows meanwhile
        for variable, value in _users_variables_of(owner):
            is_named = variable in reach.variables and variable.module in reach.imported
            if is_named:
                continue
            if not _is_as_it_was_defined(variable, value):
                found[variable] = value
            for namespace in _namespaces_behind(value):
                if id(namespace) not in seen:
                    seen.add(id(namespace))
                    namespaces.append(namespace)
    return found


def _modules_within(reach: Reach) -> set[str]:
    modules = set(reach.imported)
    users_files = filter(is_a_users_file, list(sys.modules))
    if reach.reaches_any_module:
        modules.update(users_files)
    elif reach.may_load_objects:
        modules.update(filter(_defines_a_class, users_files))
    return modules


def is_a_users_file(module: str) -> bool:
    is_a_module = type(sys.modules[module]) is ModuleType and sys.modules[module].__name__ == module
    return is_a_module and not is_library(module) and is_the_users(file_of(module))


def _defines_a_class(module: str) -> bool:
    values = list(vars(sys.modules[module]).values())
    classes = filter(is_class, values)
    return any(cls.__module__ == module for cls in classes)


def _users_variables_of(owner: Any) -> Iterator[tuple[Variable, Any]]:
    """Leave out the notes that Python or a library has put in a module or a class."""
    is_a_module = isinstance(owner, ModuleType)
    libraries = set() if is_a_module else _libraries_behind(owner)
    for variable, value in variables_of(owner):
        if is_special(variable.last_name) or not variable.last_name.isidentifier():
            continue
        if is_a_module or _is_the_users_attribute(value, libraries):
            yield variable, value


def _is_the_users_attribute(value: Any, libraries: set[str]) -> bool:
    if type(value) in METHOD_TYPES or is_class(value):
        return True
    if hasattr(type(value), "__get__"):  # A descriptor is part of its class, and no data.
        return False
    return package_of(type(value).__module__) not in libraries


def _libraries_behind(cls: type) -> set[str]:
    """Return those that have helped to make a class, and may keep their own objects in it.

    One may be the home of a base or of the metaclass.  Or it may have decorated the class, and
    left a special attribute there, as SQLAlchemy leaves __table__.
    """
    kinds = [*cls.__mro__, type(cls)]
    kinds += [type(value) for name, value in vars(cls).items() if is_special(name)]
    libraries = {package_of(kind.__module__) for kind in kinds if is_library(kind.__module__)}
    return libraries - {"builtins"}


def _is_as_it_was_defined(variable: Variable, value: Any) -> bool:
    """Tell whether it is a module, a class or a function that is under its own name."""
    if type(value) in (staticmethod, classmethod):
        value = value.__func__
    if type(value) is LRU_CACHE and not value.cache_info().currsize:
        value = value.__wrapped__
    if type(value) is ModuleType:
        return value.__name__.rpartition(".")[2] == variable.last_name
    if type(value) is FunctionType:
        return value.__name__ == variable.last_name and vars(value).keys() <= {"__wrapped__"}
    return is_class(value) and value.__name__ == variable.last_name


def _namespaces_behind(value: Any) -> Iterator[Any]:
    """Yield the user's module that a value is or comes from, and the class that it is."""
    module = type(value).__module__
    if type(value) is ModuleType:
        module = value.__name__
    elif type(value) is FunctionType or is_class(value):
        module = value.__module__
    if module in sys.modules and is_a_users_file(module):
        yield sys.modules[module]
        if is_class(value) and is_importable(value):
            yield value
