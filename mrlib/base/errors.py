"""The exceptions, and the helpers that put users' data into their messages.

A traceback keeps the user's frames, and those of whatever library the user's code has called.
A file's path tells whose it is: the toolkit's, Python's own, an installed package's, or the user's.
"""

import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterable
from contextlib import suppress
from types import FrameType
from zlib import crc32

from mrlib import ROOT, TOOLKIT
from mrlib.base.records import Trouble

_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]"


LESS_MEMORY = "Lower memory_mb, so that a worker spills to disk sooner, or lower N."


class MapReduceError(Exception):
    """A job could not be run, or failed.  The message says where, what and what to do."""

    exit_status = 1
    trouble = Trouble.CRASH

    def _render_traceback_(self) -> list[str]:
        """Tell a notebook to show the message, which has the user's lines, and not our frames."""
        return f"MapReduceError: {self}".split("\n")


class ConfigError(MapReduceError):
    """The job was refused before any worker was launched."""

    exit_status = 2


class ApplicationError(ConfigError):
    """The application could not be loaded, or has the wrong shape."""

    trouble = Trouble.IMPORT


class ContractError(MapReduceError):
    """The application produced something that a job cannot use."""


class ServiceError(MapReduceError):
    """A call to one of the store's services got no answer."""


class LostOutput(MapReduceError):
    """Some map output is missing or damaged."""

    def __init__(self, files: Iterable[str], reason: str) -> None:
        self.files = list(files)  # each is the `file` of a location
        self.reason = reason
        super().__init__(f"{', '.join(self.files)} is lost: {reason}")


class Terminated(SystemExit):
    """SIGTERM, as an exception, so that a job cleans up as it does after Ctrl-C."""


def shorten(text: str, limit: int = 200) -> str:
    if len(text) <= limit:
        return text
    return text[: limit - 3] + "..."


def brief(value: object, limit: int = 200) -> str:
    """Return a repr that is short enough for a message and never raises."""
    try:
        if isinstance(value, str | bytes):
            value = value[:limit]  # first, since it may be very long
        return shorten(repr(value), limit)
    except Exception:
        return f"<{type(value).__name__}>"


def label(key: object, limit: int = 70) -> str:
    """As brief(), but two keys that differ look different, however long they are."""
    text = repr(key)
    if len(text) <= limit:
        return text
    half = limit // 2 - 5
    checksum = crc32(text.encode("utf-8", "backslashreplace"))
    return f"{text[:half]}...{text[-half:]} #{checksum:08x}"


def printable(text: str) -> str:
    """Escape the characters that a terminal would obey or an encoder refuse."""
    return re.sub(_UNPRINTABLE, _escaped, text)


def _escaped(character: re.Match[str]) -> str:
    return ascii(character[0]).strip("'")


def plural(number: int, noun: str) -> str:
    """Return "1 task" or "2 tasks"."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def either(words: Iterable[str]) -> str:
    """Return "a, b or c"."""
    *others, last = words
    return f"{', '.join(others)} or {last}"


def format_size(size: float) -> str:
    for unit, scale in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} B"


def suggest(word: str, choices: Iterable[str], likeness: float = 0.6) -> str:
    """Return a sentence that offers the nearest of the choices, or nothing."""
    from difflib import get_close_matches

    nearest = get_close_matches(word, list(choices), 1, likeness)
    if not nearest:
        return ""
    return f" Did you mean {nearest[0]}?"


def say(text: str) -> None:
    """Print a line on standard error, in one piece.  A job outlives the reader of its narration."""
    with suppress(OSError, AttributeError):  # pythonw has no standard error
        sys.stderr.write(printable(text) + "\n")
        sys.stderr.flush()


def warn(message: str) -> None:
    """Say something that matters even when narration is off."""
    say(f"Warning: {message}")


_OUR_PACKAGE = os.path.join(ROOT, "mrlib", "")
_OUR_MODULES = {os.path.join(ROOT, f"{name}.py") for name in TOOLKIT}

_LIBRARY = os.path.dirname(os.__file__)
_WINDOWS_LIBRARY = os.path.join(os.path.dirname(_LIBRARY), "DLLs")

_LONGEST_PART = 2000  # of a traceback, since an exception's text may hold a whole record


def is_ours(file: str) -> bool:
    if file.startswith("<frozen "):  # Python's importer, which we call to load the user's code
        return True
    path = os.path.abspath(file)
    return path.startswith(_OUR_PACKAGE) or path in _OUR_MODULES


def is_installed(path: str) -> bool:
    folders = path.split(os.sep)
    return "site-packages" in folders or "dist-packages" in folders


def is_standard(path: str) -> bool:
    """Tell whether a file or a folder is part of Python's own library."""
    libraries = _LIBRARY + os.sep, _WINDOWS_LIBRARY + os.sep
    return (path + os.sep).startswith(libraries) and not is_installed(path)


def is_users(file: str) -> bool:
    """Tell a user's own file from the toolkit's, Python's and those of installed packages."""
    return not (is_installed(file) or is_standard(file) or is_ours(file))


def format_frames(frames: Iterable[tuple[FrameType, int]]) -> str:
    """Format live frames, each with its line's number.  The outermost is the first."""
    stack = traceback.StackSummary.extract(iter(frames), lookup_lines=False)
    return "".join(users_stack(stack).format())


def format_error(error: BaseException) -> str:
    """Format an exception and those that caused it, as Python would."""
    summary = traceback.TracebackException.from_exception(error, lookup_lines=False)
    link: traceback.TracebackException | None = summary
    while link:
        link.stack = users_stack(link.stack)
        link = link.__cause__ or link.__context__
    text = ""
    for part in summary.format():
        if not part.startswith("Traceback"):  # the message has a heading of its own
            text += shorten(part, _LONGEST_PART)
    return text.rstrip("\n")


def last_line_of(error: BaseException) -> str:
    """Return such as "ValueError: not a number"."""
    return shorten(traceback.format_exception_only(error)[-1].strip())


def users_stack(stack: Iterable[traceback.FrameSummary]) -> traceback.StackSummary:
    here = os.path.join(os.getcwd(), "")
    shown: list[tuple[str, int, str, str]] = []
    for frame in stack:
        file, number = frame.filename, frame.lineno or 0
        # Python's library matters only where the user's code has called it.
        if is_ours(file) or (is_standard(file) and not shown):
            continue
        source = linecache.getline(file, number).strip()
        shown.append((file.removeprefix(here), number, frame.name, source))
    return traceback.StackSummary.from_list(shown)
