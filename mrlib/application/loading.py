"""Importing the user's files, and finding the application that a config names."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from importlib import import_module, invalidate_caches
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType
from typing import Any

from mrlib import TOOLKIT
from mrlib.application.classes import Classes, is_subclass
from mrlib.application.pins import Pins
from mrlib.application.pipelines import Pipeline
from mrlib.base.api import Mapper, Reducer
from mrlib.base.errors import ApplicationError, MapReduceError, suggest
from mrlib.base.tracebacks import format_error, is_standard, is_users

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


def execute(module: ModuleType, path: str, pins: Pins) -> None:
    """Run a file in a module, as far as its first launch."""
    code = pins.compile(path)
    with importing(), suppress(LaunchReached):
        exec(code, vars(module))


def import_file(name: str, path: str, pins: Pins) -> ModuleType:
    spec = spec_from_file_location(name, path)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    execute(module, path, pins)
    return module


@contextmanager
def afresh() -> Iterator[None]:
    """Forget the user's modules afterwards, so that a server's next task imports them again."""
    path, known = sys.path[:], set(sys.modules)
    invalidate_caches()
    try:
        with Pins().installed():
            yield
    finally:
        sys.path[:] = path
        for name in set(sys.modules) - known:
            if (file := getattr(sys.modules[name], "__file__", None)) and is_users(file):
                vars(sys.modules.pop(name)).clear()  # which closes the files that it opened


def find_application(name: str, config_folder: str) -> Classes | Pipeline:
    """Return what `application=NAME` or `application=module:Name` stands for."""
    name = name.removesuffix(".py")
    module_name, _, own_name = name.rpartition(":")
    if not own_name.isidentifier():  # a path, whose colon may be a drive's
        module_name, own_name = "", os.path.basename(name)
    script = sys.modules["__main__"]
    if name == own_name and _is_application(getattr(script, name, None)):
        module = script
    else:
        module = _import(module_name or name, config_folder, anywhere=bool(module_name))

    items = {id(item): item for item in vars(module).values()}.values()
    classes = [item for item in items if is_subclass(item, Mapper | Reducer)]
    own = [item for item in classes if item.__module__ == module.__name__]
    mappers = [item for item in own if issubclass(item, Mapper)]
    reducers = _most_derived([item for item in own if item not in mappers])
    found = getattr(module, own_name, None)
    if not module_name and not _is_application(found):  # NAME.py may use other names
        pipelines = [item for item in items if isinstance(item, Pipeline)]
        candidates = pipelines or _most_derived(mappers)
        if len(candidates) == 1:
            found, mappers = candidates[0], candidates
        elif candidates:
            names = [name for name, item in vars(module).items() if id(item) in map(id, candidates)]
            raise ApplicationError(
                f"{module.__file__} has no class {own_name}, and {' and '.join(names)} could each "
                f"be the application. Keep one, or name it: application={own_name}:{names[-1]}."
            )
    if found is None:
        raise ApplicationError(
            f"{getattr(module, '__file__', name)} has no class {own_name}, nor any other subclass "
            f"of Mapper.{suggest(own_name, [item.__name__ for item in mappers])}"
        )
    if isinstance(found, Pipeline):
        return found
    if hasattr(found, "reduce") or not reducers or len(mappers) > 1:
        return Classes.of(found)
    if len(reducers) > 1:
        rivals = " and ".join(item.__name__ for item in reducers)
        raise ApplicationError(f"{rivals} could each be {own_name}'s reducer. Keep one.")
    return Classes.of(found, reducers[0])


def _is_application(item: object) -> bool:
    return is_subclass(item, Mapper) and item is not Mapper or isinstance(item, Pipeline)


def _most_derived(classes: list[Any]) -> list[Any]:
    return [cls for cls in classes if not any(cls in other.__mro__[1:] for other in classes)]


def _refuse_a_streaming_script(path: str) -> None:
    """Importing one would wait for its standard input."""
    with open(path, "rb") as file:
        source = file.read()
    is_a_module = re.search(rb"\bMapper\b|import +mapreduce|from +mapreduce|class \w+\(", source)
    reads_lines = re.search(rb"\bstdin\b|\bfileinput\b|\binput\(\)|open\(0", source)
    if not is_a_module and (reads_lines or not path.endswith(".py")):
        raise ApplicationError(
            f"{path} has no Mapper class, and seems to be a streaming script. Give it as "
            f"--mapper {os.path.basename(path)}, with --reducer for the other script."
        )


def _import(name: str, config_folder: str, anywhere: bool) -> ModuleType:
    script = sys.modules["__main__"]
    folders = [os.path.abspath(config_folder), os.path.dirname(os.path.abspath(config_folder))]
    folders = list(dict.fromkeys([*folders, os.getcwd()]))
    paths = [os.path.join(folder, name + ".py") for folder in folders]
    path = next(filter(os.path.isfile, paths), None)
    if path is None and not anywhere:
        for other in (os.path.join(folder, name) for folder in folders):
            if os.path.isfile(other):
                _refuse_a_streaming_script(other)
        nearby = [file for folder in folders for file in os.listdir(folder) if file.endswith(".py")]
        raise ApplicationError(
            f"There is no application {name}: no such class in the running script, and no "
            f"{name}.py in {' or '.join(folders)}.{suggest(name + '.py', nearby)}"
        )
    if path and os.path.realpath(path) == os.path.realpath(getattr(script, "__file__", "") or ""):
        return script
    if path:
        _refuse_a_streaming_script(path)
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
                return import_file(stem, path, Pins())
            sys.path += [folder for folder in folders if folder not in sys.path]
            with importing():
                return import_module(name)
    except LaunchReached:
        raise ApplicationError(unguarded(name)) from None
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, MapReduceError) else format_error(error)
        raise ApplicationError(f"Cannot import {path or name}:\n{cause}") from error


def unguarded(what: str) -> str:
    return f'Importing {what} launches a job. Put that under `if __name__ == "__main__":`.'
