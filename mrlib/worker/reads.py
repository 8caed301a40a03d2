"""What a task reads besides its input: files, lists of files, and environment variables.

For the length of a task, functions such as open() are wrapped.  Each notes what it was asked
for, with a *signature* of what is there.  The notes go into the journal with the task's reply,
and --resume makes the signatures again.  What a C library or another program reads is not seen.

(An audit hook would need no wrapping, but it doubles the time of copy.deepcopy().)
"""

import inspect
import os
import pkgutil
import stat
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from types import FrameType
from typing import Any
from zlib import crc32

from mrlib.application import loading
from mrlib.application.inspecting import locate, look_up
from mrlib.base.errors import ApplicationError, format_frames, is_ours, is_standard, is_users
from mrlib.base.records import Struct
from mrlib.input.documents import checksum_of

LARGE = 8 * 2**20  # A larger file is known by its size and its dates, so that none is read twice.


class Kind(str, Enum):
    FILE = "the file"
    STATUS = "the status of"  # which is all that os.path.exists() and its like ask for
    FOLDER = "the list of files in"
    VARIABLE = "the environment variable"
    ENVIRONMENT = "the list of environment variables"
    MODULE = "the module"  # whose import failed
    PLACE = "the working folder"


def signature(kind: Kind, name: str) -> str:
    """Return a short text that changes when the thing does."""
    try:
        if kind in (Kind.FILE, Kind.STATUS):
            status = os.stat(name)
            if not stat.S_ISREG(status.st_mode):
                return "no regular file"
            if kind is Kind.STATUS and name.endswith(".py"):  # as in Path(__file__).resolve()
                return "source"
            if kind is Kind.STATUS or status.st_size > LARGE:
                return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            return f"{status.st_size} {checksum_of(name)}"
        if kind is Kind.FOLDER:
            found: object = sorted(each for each in os.listdir(name) if not _is_a_jobs(each))
        elif kind is Kind.VARIABLE:
            found = os.environ.get(name)
        elif kind is Kind.ENVIRONMENT:
            # A worker is given some of Python's own that the master lacks.
            found = sorted(each for each in os.environ if not each.startswith("PYTHON"))
        elif kind is Kind.MODULE:
            found = locate(name)
        else:
            found = os.getcwd()
    except (OSError, ValueError):
        return "missing"
    return str(crc32(ascii(found).encode()))


def _is_a_jobs(name: str) -> bool:
    return ".work-" in name or name.endswith(".failed") or name == "__pycache__"


def changes(replies: Iterable[Struct]) -> list[str]:
    """In the master: say which of the things that some tasks noted are different now."""
    notes: set[tuple[str, ...]] = set()
    for reply in replies:
        notes.update(map(tuple, reply.get("reads", ())))
    changed = []
    for kind, name, before in sorted(notes):
        if signature(Kind(kind), name) != before:
            changed.append(" ".join(filter(None, [kind, name, "has changed"])))
    return list(dict.fromkeys(changed))


class Reads:
    """One task's notes."""

    def __init__(self, is_in_a_worker: bool) -> None:
        self.is_in_a_worker = is_in_a_worker
        self.compared_already: set[str] = set()  # the paths of its input and its side files
        self._signatures: dict[tuple[Kind, str], str | None] = {}  # None if the task wrote it

    def has(self, kind: Kind, name: str) -> bool:
        if kind is Kind.STATUS and self.has(Kind.FILE, name):
            return True
        return (kind, name) in self._signatures or name in self.compared_already

    def note(self, kind: Kind, name: str, is_written: bool = False) -> None:
        if not self.has(kind, name):
            self._signatures[kind, name] = None if is_written else signature(kind, name)
            if kind in (Kind.FILE, Kind.STATUS, Kind.FOLDER) and not is_written:
                self.note(Kind.PLACE, "")  # Elsewhere, the same code would open other files.

    def notes(self) -> list[list[str]]:
        found = list(self._signatures.items())
        return [[kind.value, name, each] for (kind, name), each in found if each is not None]

    @contextmanager
    def watching(self) -> Iterator["Reads"]:
        with _lock:  # With engine=inline, each of a program's threads may be running a job.
            if not _watchers:
                _wrap_all()
            _watchers.append(self)
        try:
            yield self
        finally:
            with _lock:
                _watchers.remove(self)
                if not _watchers:
                    _unwrap_all()


_lock = threading.Lock()
_watchers: list[Reads] = []


def _caller() -> FrameType | None:
    """Return the innermost frame beyond the wrapper that is not Python's own, unless it is ours."""
    frame = inspect.currentframe()
    while frame and frame.f_code not in _WRAPPERS:
        frame = frame.f_back
    frame = frame and frame.f_back
    while frame and _is_pythons(frame.f_code.co_filename):
        frame = frame.f_back
    return None if not frame or is_ours(frame.f_code.co_filename) else frame


def _is_pythons(file: str) -> bool:
    return file.startswith("<frozen ") or is_standard(file)


def _note_for_the_user(kind: Kind, name: str) -> None:
    """A library looks at many variables and folders for its own ends, so those do not count."""
    if all(reads.has(kind, name) for reads in _watchers):  # A job may ask for every record.
        return
    caller = _caller()
    if caller and is_users(caller.f_code.co_filename):
        for reads in list(_watchers):
            reads.note(kind, name)


def _on_open(file: Any = None, mode: Any = "r", *_: Any, flags: Any = None, **__: Any) -> None:
    caller = _caller()
    if not caller or not isinstance(file, str | bytes | os.PathLike):
        return
    path = os.path.abspath(os.fsdecode(file))
    flags = mode if flags is None else flags
    if isinstance(flags, int):  # from os.open()
        empties = bool(flags & os.O_TRUNC)
        is_written = empties or bool(flags & (os.O_WRONLY | os.O_EXCL))
    else:
        empties = "w" in mode
        is_written = empties or not ("r" in mode or "+" in mode)
    for reads in list(_watchers):
        if empties and reads.is_in_a_worker and loading.is_importing():
            _refuse_to_empty(path, caller)
        if is_users(path) and not path.startswith(("/proc/", "/sys/", "/dev/")):
            reads.note(Kind.FILE, path, is_written)


def _refuse_to_empty(path: str, caller: FrameType) -> None:
    if os.path.isfile(path) and is_users(caller.f_code.co_filename):
        raise ApplicationError(
            f"Each worker imports your program again, and this line would then empty {path}:\n"
            f"{format_frames([(caller, caller.f_lineno)])}"
            'Put it under the main guard, `if __name__ == "__main__":`.'
        )


def _on_listing(path: Any = None, **_: Any) -> None:
    if not isinstance(path, int):
        _note_for_the_user(Kind.FOLDER, os.path.abspath(os.fsdecode(path or ".")))


def _on_status(path: Any = None, **_: Any) -> None:
    if not isinstance(path, int):
        _note_for_the_user(Kind.STATUS, os.path.abspath(os.fsdecode(path)))


class _Wrapper:
    """A function, with a call before it.  Like a built-in one, it never becomes a method."""

    def __init__(self, function: Callable[..., Any], before: Callable[..., None]) -> None:
        self._place = f"{function.__module__}:{function.__name__}"
        self.__wrapped__ = function
        self._before = before

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with suppress(TypeError):  # The function itself will say what is wrong with the call.
            self._before(*arguments, **keywords)
        return self.__wrapped__(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> bool:  # shutil looks for it in os.supports_fd and the like.
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> Any:
        return pkgutil.resolve_name, (self._place,)


class _Environment(os._Environ):  # type: ignore[type-arg]
    def __getitem__(self, name: str) -> Any:
        _note_for_the_user(Kind.VARIABLE, name)
        return super().__getitem__(name)

    def __iter__(self) -> Iterator[str]:
        _note_for_the_user(Kind.ENVIRONMENT, "")
        return super().__iter__()


class _LastFinder:
    """Python asks it for a module only when nobody else has found that."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        _note_for_the_user(Kind.MODULE, name)


_WRAPPERS = {
    _Wrapper.__call__.__code__,
    _Environment.__getitem__.__code__,
    _Environment.__iter__.__code__,
    _LastFinder.find_spec.__code__,
}

# Where the functions are, by module and name.  Some modules keep one under a name of their own.
_PLACES: Any = {
    "builtins.open io.open os.open": _on_open,
    "bz2._builtin_open tarfile.bltn_open pathlib._normal_accessor.open": _on_open,
    "os.listdir os.scandir glob._StringGlobber.scandir": _on_listing,
    "pathlib._normal_accessor.listdir pathlib._normal_accessor.scandir": _on_listing,
    "os.stat os.lstat pathlib._normal_accessor.stat": _on_status,
    "ntpath.exists ntpath.lexists ntpath.isfile ntpath.isdir": _on_status,
}


def _functions() -> Iterator[tuple[Any, str, Callable[..., None]]]:
    for places, before in _PLACES.items():
        for place in places.split():
            module, *inner, name = place.split(".")
            owner = look_up(module, inner[0]) if inner else sys.modules.get(module)
            if hasattr(owner, name):
                yield owner, name, before


def _wrap_all() -> None:
    for owner, name, before in _functions():
        setattr(owner, name, _Wrapper(getattr(owner, name), before))
    os.environ.__class__ = _Environment
    sys.meta_path.append(_LastFinder)


def _unwrap_all() -> None:
    for owner, name, _ in _functions():
        if isinstance(wrapper := getattr(owner, name), _Wrapper):
            function = wrapper.__wrapped__
            setattr(owner, name, staticmethod(function) if isinstance(owner, type) else function)
    os.environ.__class__ = os._Environ
    sys.meta_path.remove(_LastFinder)
