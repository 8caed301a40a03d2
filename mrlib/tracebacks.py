"""Tracebacks that show the user's frames and none of ours."""

import linecache
import os
import traceback
from collections.abc import Iterable

from mrlib import ROOT, TOOLKIT
from mrlib.errors import shorten

Frame = tuple[str, int | None, str]  # file, line number, function

_OURS = tuple(os.path.join(ROOT, name + (os.sep if name == "mrlib" else ".py")) for name in TOOLKIT)


def is_ours(filename: str) -> bool:
    return os.path.abspath(filename).startswith(_OURS) or filename.startswith("<frozen importlib")


def users_stack(frames: Iterable[Frame]) -> traceback.StackSummary:
    here = os.path.join(os.getcwd(), "")
    return traceback.StackSummary.from_list(
        [
            (file.removeprefix(here), line or 0, name, linecache.getline(file, line or 0).strip())
            for file, line, name in frames
            if not is_ours(file)
        ]
    )


def format_frames(frames: Iterable[Frame]) -> str:
    return "".join(users_stack(frames).format())


def format_error(error: BaseException) -> str:
    """Format an exception and those that caused it, as Python would."""
    summary = traceback.TracebackException.from_exception(error, lookup_lines=False)
    link: traceback.TracebackException | None = summary
    while link:
        link.stack = users_stack((frame.filename, frame.lineno, frame.name) for frame in link.stack)
        link = link.__cause__ or link.__context__
    parts = (shorten(part, 2000) for part in summary.format() if not part.startswith("Traceback"))
    return "".join(parts).rstrip("\n")
