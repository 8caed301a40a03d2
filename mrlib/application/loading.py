"""Importing the user's files, and finding the application that a config names.

Importing a file runs it, and its last line may well launch the very job that it is being
imported for.  So while we import, a flag is set.  Every way to launch a job first calls
stop_if_importing(), which sees the flag and ends the import at that line.

`application=NAME` is looked for in the running script.  Then NAME.py is looked for in the
config's folder, the folder above it, and the current one.  choosing.py does the rest.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from importlib import import_module, invalidate_caches
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType

from mrlib import TOOLKIT
from mrlib.application.choosing import AS_A_COMMAND, Found, application_in, is_application
from mrlib.application.pins import Pins
from mrlib.base.errors import ApplicationError, MapReduceError
from mrlib.base.owners import is_standard, is_users
from mrlib.base.tracebacks import format_error
from mrlib.base.wording import suggest

_importing = ContextVar("importing", default=False)


class LaunchReached(BaseException):
    """An import got to a line that would launch a job.  `except Exception` lets it pass."""


def stop_if_importing() -> None:
    """End the import of an application's file here, rather than run its job again."""
    if _importing.get():
        raise LaunchReached


@contextmanager
def importing() -> Iterator[None]:
    """Within this block, launching a job raises LaunchReached."""
    token = _importing.set(True)
    try:
        yield
    finally:
        _importing.reset(token)


def unguarded(what: str) -> str:
    """Return the message for an import that LaunchReached left unusable."""
    return f'Importing {what} launches a job. Put that under `if __name__ == "__main__":`.'


def execute(module: ModuleType, path: str, pins: Pins) -> None:
    """Run a file in a module, as far as its first launch."""
    code = pins.compile(module.__name__, path)
    with importing(), suppress(LaunchReached):
        exec(code, vars(module))


def import_file(name: str, path: str, pins: Pins) -> ModuleType:
    """Import a file under a name, which need not be the file's own."""
    spec = spec_from_file_location(name, path, loader=SourceFileLoader(name, path))
    assert spec
    module = module_from_spec(spec)
    sys.modules[name] = module
    execute(module, path, pins)
    return module


@contextmanager
def afresh() -> Iterator[None]:
    """Forget the user's modules afterwards, so that a server's next task imports them again."""
    path_before = list(sys.path)
    modules_before = set(sys.modules)
    invalidate_caches()  # The user may have made a file since the last task.
    try:
        with Pins().installed():
            yield
    finally:
        sys.path[:] = path_before
        for name in set(sys.modules) - modules_before:
            file = getattr(sys.modules[name], "__file__", None)
            if file and is_users(file):
                module = sys.modules.pop(name)
                vars(module).clear()  # which closes the files that it opened


def find_application(name: str, config_folder: str) -> Found:
    """Return what `application=NAME` or `application=module:Name` stands for."""
    file = name if name.lower().endswith(".py") else f"{name}.py"
    name = file[: -len(".py")]
    folders = _search_folders(config_folder)

    # In a path such as C:/hw/App, what follows the colon is no class's name.
    module_name, _, class_name = name.rpartition(":")
    if module_name and class_name.isidentifier():
        path = _find_file(module_name + ".py", folders)
        module = _import_path(path) if path else _import_module(module_name, folders)
        return application_in(module, class_name, any_name=False)

    script = sys.modules["__main__"]
    if is_application(getattr(script, name, None)):
        return application_in(script, name, any_name=False)

    path = _find_file(file, folders)
    if path is None:
        raise _not_found(name, folders)
    return application_in(_import_path(path), os.path.basename(name), any_name=True)


def _search_folders(config_folder: str) -> list[str]:
    folder = os.path.abspath(config_folder)
    folders = [folder, os.path.dirname(folder), os.getcwd()]
    return list(dict.fromkeys(folders))  # each once, in order


def _find_file(name: str, folders: list[str]) -> str | None:
    for folder in folders:
        path = os.path.join(folder, name)
        if os.path.isfile(path):
            return path
    return None


def _not_found(name: str, folders: list[str]) -> ApplicationError:
    nearby = []
    for folder in folders:
        nearby += [file for file in os.listdir(folder) if file.endswith(".py")]
    return ApplicationError(
        f"There is no application {name}: no such class in the running script, and no "
        f"{name}.py in {' or '.join(folders)}.{suggest(name + '.py', nearby)} {AS_A_COMMAND}"
    )


def _import_path(path: str) -> ModuleType:
    """Import an application's file, so that it can import the files beside it."""
    script = sys.modules["__main__"]
    script_path = getattr(script, "__file__", None)
    if script_path and os.path.realpath(script_path) == os.path.realpath(path):
        return script
    stem, _ = os.path.splitext(os.path.basename(path))
    name = stem.replace(".", "_")  # a dot would name a package
    if name in sys.stdlib_module_names or name in TOOLKIT:
        raise ApplicationError(
            f"{path} has the name of one of Python's own modules, or the toolkit's. Rename it."
        )
    # Python's modules stay first, or a string.py beside the file would break them.
    standard = [folder for folder in sys.path if is_standard(folder)]
    sys.path[:] = dict.fromkeys([*standard, os.path.dirname(path), *sys.path])
    with _reporting_errors(path):
        return import_file(name, path, Pins())


def _import_module(name: str, folders: list[str]) -> ModuleType:
    """Import a module such as course.week1, which may also be an installed one."""
    sys.path += [folder for folder in folders if folder not in sys.path]
    with _reporting_errors(name), importing():
        return import_module(name)


@contextmanager
def _reporting_errors(what: str) -> Iterator[None]:
    """Turn whatever an import raises into an ApplicationError that shows the user's lines."""
    users_input = sys.stdin
    try:
        # As in a worker, there is no input to wait for, and standard output is for answers.
        with open(os.devnull) as sys.stdin, redirect_stdout(sys.stderr):
            yield
    except LaunchReached:
        raise ApplicationError(unguarded(what)) from None
    except MapReduceError as error:
        raise ApplicationError(f"Cannot import {what}:\n{error}") from error
    except (Exception, SystemExit) as error:
        raise ApplicationError(f"Cannot import {what}:\n{format_error(error)}") from error
    finally:
        sys.stdin = users_input
