"""Turning what a task raised into a Fault's code and text.

The code tells the master whether to try again.  The text tells the user where:
the record or key comes from the task's Progress, and the lines from the traceback.
"""

import gc
import inspect
import traceback
from itertools import chain
from typing import Any

from mrlib.base import errors
from mrlib.base.errors import ContractError, MapReduceError
from mrlib.base.progress import Progress
from mrlib.base.tracebacks import format_error, format_frames, is_ours, is_standard


def blame(error: BaseException, progress: Progress) -> tuple[int, str]:
    """Return a Fault's code and text."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    place = f"{progress.method} failed {progress.place()}"
    if isinstance(error, errors.LostOutput):
        return errors.LOST, str(error)
    if isinstance(error, errors.ServiceError):  # it may be this machine that is cut off
        return errors.RAISED, f"{progress.worker}: {error}"
    if isinstance(error, ContractError):
        return errors.RAISED, f"{place}\n{_last_yield(frames)}{error}"
    if isinstance(error, MapReduceError):
        raised = isinstance(error, errors.ApplicationError) and error.__cause__
        return errors.RAISED if raised else errors.REFUSED, str(error)
    files = [frame.f_code.co_filename for frame in frames]
    if isinstance(error, OSError) and all(is_ours(file) or is_standard(file) for file in files):
        return errors.REFUSED, f"{progress.worker} cannot read or write the job's files: {error}"
    return errors.RAISED, f"{place}\n{format_error(error)}"


def _last_yield(frames: list[Any]) -> str:
    """Show where a bad pair came from.  The user's generator is still paused there.

    To spare the loops from keeping track, it is looked for among their variables.
    """
    for frame in reversed(frames):
        for value in list(frame.f_locals.values()):
            for each in gc.get_referents(value) if type(value) is chain else [value]:
                while inspect.isgenerator(each) and each.gi_frame:
                    if shown := format_frames([(each.gi_frame, each.gi_frame.f_lineno)]):
                        return shown
                    each = each.gi_yieldfrom
    return ""
