"""Importing the user's files, and finding the application that a config names."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType
from typing import Any

from mrlib import TOOLKIT
from mrlib.api import Mapper, Reducer
from mrlib.application import Classes
from mrlib.errors import ApplicationError, MapReduceError, suggest
from mrlib.tracebacks import format_error

# The running script's name in a worker, where its `__main__` guard must not pass.
SCRIPT = "__mapreduce_main__"

_importing = ContextVar("importing", default=False)


class LaunchReached(BaseException):
    """An import got to a line that would launch a job."""


def stop_if_importing() -> None:
    """End the import of an application's file here, rather than run its job again."""
    if _importing.get():
        raise LaunchReached


@contextmanager
def importing() -> Iterator[None]:
    token = _importing.set(True)
    try:
        yield
    finally:
        _importing.reset(token)


def execute(module: ModuleType, path: str) -> None:
    """Run a file in a module, as far as its first launch."""
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    with importing(), suppress(LaunchReached):
        exec(code, vars(module))


def import_file(name: str, path: str) -> ModuleType:
    spec = spec_from_file_location(name, path)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    execute(module, path)
    return module


def find_application(name: str, config_folder: str, params: Mapping[str, Any]) -> Classes:
    """Return the classes for `application=NAME` or `application=module:Class`."""
    name = name.removesuffix(".py")
    module_name, _, class_name = name.rpartition(":")
    if not class_name.isidentifier():  # a path, whose colon may be a drive's
        module_name, class_name = "", os.path.basename(name)
    script = sys.modules["__main__"]
    if not module_name and _is_subclass(getattr(script, class_name, None), Mapper):
        module = script
    else:
        module = _import(module_name or name, config_folder, anywhere=bool(module_name))

    classes = [item for item in vars(module).values() if _is_subclass(item, Mapper | Reducer)]
    own = list(dict.fromkeys(item for item in classes if item.__module__ == module.__name__))
    mappers = [item for item in own if issubclass(item, Mapper)]
    reducers = [item for item in own if item not in mappers]
    mapper = getattr(module, class_name, None)
    # NAME.py may hold a pair of classes with other names.
    is_pair = len(mappers) == 1 and len(reducers) <= 1
    if is_pair and not module_name and not _is_subclass(mapper, Mapper):
        mapper = mappers[0]
    if mapper is None:
        raise ApplicationError(
            f"{getattr(module, '__file__', name)} has no class {class_name}, nor exactly one "
            f"Mapper and one Reducer.{suggest(class_name, [item.__name__ for item in mappers])}"
        )
    if hasattr(mapper, "reduce") or not reducers or len(mappers) > 1:
        return Classes.of(mapper, None, params)
    if len(reducers) > 1:
        names = " and ".join(item.__name__ for item in reducers)
        raise ApplicationError(f"{names} could each be {class_name}'s reducer. Keep one.")
    return Classes.of(mapper, reducers[0], params)


def _is_subclass(item: object, base: Any) -> bool:
    return isinstance(item, type) and issubclass(item, base)


def _import(name: str, config_folder: str, anywhere: bool) -> ModuleType:
    script = sys.modules["__main__"]
    folders = [os.path.abspath(config_folder), os.path.dirname(os.path.abspath(config_folder))]
    paths = [os.path.join(folder, name + ".py") for folder in folders]
    path = next(filter(os.path.isfile, paths), None)
    if path is None and not anywhere:
        nearby = [file for folder in folders for file in os.listdir(folder) if file.endswith(".py")]
        raise ApplicationError(
            f"There is no application {name}: no such class in the running script, and no "
            f"{name}.py in {' or '.join(folders)}.{suggest(name + '.py', nearby)}"
        )
    if path and os.path.realpath(path) == os.path.realpath(getattr(script, "__file__", "") or ""):
        return script
    stem = os.path.basename(name).replace(".", "_")  # a dot would name a package
    if path and (stem in sys.stdlib_module_names or stem in TOOLKIT):
        raise ApplicationError(
            f"{path} has the name of one of Python's own modules, or the toolkit's. Rename it."
        )
    try:
        with redirect_stdout(sys.stderr):  # as in a worker: stdout is for answers
            if path:
                # Python's modules stay first, or a string.py beside the file would break them.
                standard = filter(is_standard, sys.path)
                sys.path[:] = dict.fromkeys([*standard, os.path.dirname(path), *sys.path])
                return import_file(stem, path)
            sys.path += [folder for folder in (*folders, os.getcwd()) if folder not in sys.path]
            with importing():
                return import_module(name)
    except LaunchReached:
        raise ApplicationError(unguarded(name)) from None
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, MapReduceError) else format_error(error)
        raise ApplicationError(f"Cannot import {path or name}:\n{cause}") from None


def is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def is_standard(path: str) -> bool:
    """Tell whether a file or a folder is part of Python's own library."""
    library = os.path.dirname(os.__file__)
    return (path + os.sep).startswith(library + os.sep) and not is_installed(path)


def unguarded(what: str) -> str:
    return f'Importing {what} launches a job. Put that under `if __name__ == "__main__":`.'
