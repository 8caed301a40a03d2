"""Hearing what the user's code does to files, in a worker.

Python raises an *audit event* before it opens, lists or removes anything, whichever function
was asked to.  One hook hears those, and passes each on to the listeners as an Access.
guard.py listens, to protect the program's files, and so does reads.py, for --resume.

Nothing is replaced, and a call such as os.path.exists() raises no event, so it costs what it
always does.  But a hook cannot be removed, so none is ever added to the user's own process.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any, NamedTuple

from mrlib.base.kinds import Word
from mrlib.base.owners import is_ours, is_standard, is_users

MOST_MADE = 100_000  # paths that are remembered


class Act(Word):
    READ = "read"
    LIST = "list"
    WRITE = "write"  # to a new file, or at the end of one
    EMPTY = "empty"
    REMOVE = "remove"


class Access(NamedTuple):
    act: Act
    path: str  # absolute
    is_by_the_user: bool  # and not by an installed package


listeners: list[Callable[[Access], None]] = []

_made: set[str] = set()  # by this process
_busy = threading.local()  # A listener may open a file too.


@cache
def install() -> None:
    sys.addaudithook(_hook)


@contextmanager
def listening(listener: Callable[[Access], None]) -> Iterator[None]:
    install()
    listeners.append(listener)
    try:
        yield
    finally:
        listeners.remove(listener)


def was_made_here(path: str) -> bool:
    """Tell whether this process has made a file, or a folder that it is in."""
    return is_in_any(path, _made)


def is_in_any(path: str, places: set[str]) -> bool:
    """Tell whether an absolute path is one of the places, or is below one."""
    while path not in places:
        path, name = os.path.split(path)
        if not name:
            return False
    return True


def users_frame() -> FrameType | None:
    for frame in _frames():
        if is_users(frame.f_code.co_filename):
            return frame
    return None


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    # Python calls this for every event, even for id(), so the first line must be quick.
    if event in _EVENTS and not getattr(_busy, "is_set", False):
        _busy.is_set = True
        try:
            for act, path in _EVENTS[event](*arguments):
                _tell(act, path)
        finally:
            _busy.is_set = False


def _tell(act: Act, name: Any) -> None:
    if not isinstance(name, str | bytes | os.PathLike):  # It is a file that is open already.
        return
    path = os.path.abspath(os.fsdecode(name))
    is_writing = act in (Act.WRITE, Act.EMPTY)
    if is_writing and os.path.isdir(path):  # It is there already, and stays as it is.
        return
    if is_writing and len(_made) < MOST_MADE and not os.path.lexists(path):
        _made.add(path)
    caller = _caller(act)
    if caller is not None:
        for listener in list(listeners):
            listener(Access(act, path, is_users(caller)))


def _caller(act: Act) -> str | None:
    """Return the file of the code that asked Python.  Return None if that is of no interest."""
    for frame in _frames():
        file = frame.f_code.co_filename
        if not file.startswith("<frozen ") and not is_standard(file):
            return None if is_ours(file) else file
        if "importlib" in file and act is not Act.READ:  # It lists folders, and writes bytecode.
            return None
    return "<a thread>"  # which was given one of Python's own functions to run


def _frames() -> Iterator[FrameType]:
    """Yield the frames that led to the event, from the innermost."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not _hook.__code__:
        frame = frame.f_back
    while frame and (frame := frame.f_back):
        yield frame


# What each event means.  Their arguments are in Python's "Audit events table".

Acts = list[tuple[Act, Any]]


def _opening(path: Any, mode: str | None, flags: int) -> Acts:
    if flags & os.O_TRUNC:
        return [(Act.EMPTY, path)]
    if flags & (os.O_WRONLY | os.O_EXCL):
        return [(Act.WRITE, path)]
    return [(Act.READ, path)]


def _listing(path: Any) -> Acts:
    return [(Act.LIST, "." if path is None else path)]


def _making_a_folder(path: Any, mode: int, folder: int) -> Acts:
    return [(Act.WRITE, path)]


def _removing(path: Any, folder: int | None = None) -> Acts:
    if folder not in (None, -1):  # The path starts at an open folder, as inside rmtree().
        return []
    return [(Act.REMOVE, path)]


def _renaming(old: Any, new: Any, *folders: int) -> Acts:
    return [(Act.REMOVE, old), (Act.EMPTY, new)]


def _truncating(path: Any, length: int) -> Acts:
    return [(Act.EMPTY, path)]


def _connecting(database: Any) -> Acts:
    return [(Act.READ, database)]


_EVENTS: dict[str, Callable[..., Acts]] = {
    "open": _opening,
    "os.listdir": _listing,
    "os.scandir": _listing,
    "os.mkdir": _making_a_folder,
    "os.remove": _removing,
    "os.rmdir": _removing,
    "shutil.rmtree": _removing,
    "os.rename": _renaming,
    "os.truncate": _truncating,
    "sqlite3.connect": _connecting,
}
