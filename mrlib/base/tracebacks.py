"""Tracebacks that show the user's frames, and none of ours.

The frames of a library are kept where the user's code has called it.
"""

import linecache
import os
import traceback
from collections.abc import Iterable
from types import FrameType

from mrlib.base.owners import (
    is_ours,
    is_standard,
)
from mrlib.base.wording import (
    shorten,
)

_LONGEST_PART = 2000  # of a traceback, since an exception's text may hold a whole record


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
