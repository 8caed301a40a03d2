"""Whose file is whose, and tracebacks that show the user's frames and none of ours.

A file is the toolkit's, Python's own, an installed package's, or else the user's.
Its path tells which.  A traceback keeps the user's frames, and those of whatever
library the user's code has called.
"""

import linecache
import os
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import NamedTuple

from mrlib import ROOT, TOOLKIT
from mrlib.base.errors import shorten

_OUR_PACKAGE = os.path.join(ROOT, "mrlib", "")
_OUR_MODULES = {os.path.join(ROOT, f"{name}.py") for name in TOOLKIT}

_LIBRARY = os.path.dirname(os.__file__)
_WINDOWS_LIBRARY = os.path.join(os.path.dirname(_LIBRARY), "DLLs")

_LONGEST_PART = 2000  # of a traceback, since an exception's text may hold a whole record


class Line(NamedTuple):
    """One frame of a stack."""

    file: str
    number: int
    function: str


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


def format_lines(lines: Iterable[Line]) -> str:
    """Format a stack, whose outermost frame is the first."""
    return "".join(_users_stack(lines).format())


def format_frames(frames: Iterable[tuple[FrameType, int]]) -> str:
    """As format_lines(), for live frames and their line numbers."""
    lines = [
        Line(frame.f_code.co_filename, number or 0, frame.f_code.co_name)
        for frame, number in frames
    ]
    return format_lines(lines)


def format_error(error: BaseException) -> str:
    """Format an exception and those that caused it, as Python would."""
    summary = traceback.TracebackException.from_exception(error, lookup_lines=False)
    link: traceback.TracebackException | None = summary
    while link:
        lines = [Line(frame.filename, frame.lineno or 0, frame.name) for frame in link.stack]
        link.stack = _users_stack(lines)
        link = link.__cause__ or link.__context__
    text = ""
    for part in summary.format():
        if not part.startswith("Traceback"):  # the message has a heading of its own
            text += shorten(part, _LONGEST_PART)
    return text.rstrip("\n")


def _users_stack(lines: Iterable[Line]) -> traceback.StackSummary:
    here = os.path.join(os.getcwd(), "")
    shown: list[tuple[str, int, str, str]] = []
    for file, number, function in lines:
        # Python's library matters only where the user's code has called it.
        if is_ours(file) or (is_standard(file) and not shown):
            continue
        source = linecache.getline(file, number).strip()
        shown.append((file.removeprefix(here), number, function, source))
    return traceback.StackSummary.from_list(shown)
