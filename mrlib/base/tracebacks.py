"""Whose file is whose, and tracebacks that show the user's frames and none of ours."""

import linecache
import os
import traceback
from collections.abc import Iterable
from types import FrameType

from mrlib import ROOT, TOOLKIT
from mrlib.base.errors import shorten

Line = tuple[str, int | None, str]  # file, line number, function

_OURS = tuple(os.path.join(ROOT, name + (os.sep if name == "mrlib" else ".py")) for name in TOOLKIT)
_LIBRARY = os.path.dirname(os.__file__)
_STANDARD = _LIBRARY + os.sep, os.path.join(os.path.dirname(_LIBRARY), "DLLs", "")  # on Windows


def is_ours(file: str) -> bool:
    return os.path.abspath(file).startswith(_OURS) or file.startswith("<frozen ")


def is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def is_standard(path: str) -> bool:
    """Tell whether a file or a folder is part of Python's own library."""
    return (path + os.sep).startswith(_STANDARD) and not is_installed(path)


def is_users(file: str) -> bool:
    """Tell a user's own file from the toolkit's, Python's and those of installed packages."""
    return not (is_installed(file) or is_standard(file) or is_ours(file))


def _users_stack(lines: Iterable[Line]) -> traceback.StackSummary:
    here = os.path.join(os.getcwd(), "")
    shown: list[tuple[str, int, str, str]] = []
    for file, number, name in lines:
        # Python's library matters where the user's code has called it.
        if not is_ours(file) and (shown or not is_standard(file)):
            text = linecache.getline(file, number or 0).strip()
            shown.append((file.removeprefix(here), number or 0, name, text))
    return traceback.StackSummary.from_list(shown)


def format_lines(lines: Iterable[Line]) -> str:
    return "".join(_users_stack(lines).format())


def format_frames(frames: Iterable[tuple[FrameType, int]]) -> str:
    return format_lines((f.f_code.co_filename, line, f.f_code.co_name) for f, line in frames)


def format_error(error: BaseException) -> str:
    """Format an exception and those that caused it, as Python would."""
    summary = traceback.TracebackException.from_exception(error, lookup_lines=False)
    link: traceback.TracebackException | None = summary
    while link:
        link.stack = _users_stack((f.filename, f.lineno, f.name) for f in link.stack)
        link = link.__cause__ or link.__context__
    parts = (shorten(part, 2000) for part in summary.format() if not part.startswith("Traceback"))
    return "".join(parts).rstrip("\n")
