"""Turning what a task raised into a Fault.

Its code tells the master whether to try again.  Its text tells the user where:
the record or key comes from the task's Progress, and the lines from the traceback.
"""

import inspect
import traceback
from typing import Any

from mrlib.base.errors import (
    LESS_MEMORY,
    ApplicationError,
    ContractError,
    LostOutput,
    MapReduceError,
    ServiceError,
)
from mrlib.base.kinds import FaultCode, ServerState
from mrlib.base.owners import is_ours, is_standard
from mrlib.base.progress import Progress
from mrlib.base.tracebacks import format_error, format_frames
from mrlib.rpc.wire import FaultFacts, OurFault


def blame(error: BaseException, progress: Progress) -> OurFault:
    if isinstance(error, LostOutput):
        return OurFault.of_lost(error)

    facts = FaultFacts(was_loading=progress.state is ServerState.STARTING)
    if isinstance(error, ServiceError):  # it may be this machine that is cut off
        return OurFault(FaultCode.RAISED, str(error), facts)
    if isinstance(error, ApplicationError) and error.__cause__:  # its file raised when imported
        return OurFault(FaultCode.RAISED, str(error), facts)
    if isinstance(error, MapReduceError) and not isinstance(error, ContractError):
        return OurFault(FaultCode.REFUSED, str(error), facts)
    if isinstance(error, MemoryError):  # The present record may be only the last straw.
        text = f"{progress.worker} ran out of memory, in {progress.method} {progress.place()}"
        return OurFault(FaultCode.REFUSED, f"{text}\n{LESS_MEMORY}", facts)
    if isinstance(error, OSError) and not _is_from_the_application(error):
        text = f"{progress.worker} cannot read or write the job's files: {error}"
        return OurFault(FaultCode.REFUSED, text, facts)

    # The application has raised, or has given something that a job cannot use.
    facts.place = f"{progress.method} failed {progress.place()}"
    facts.exception = type(error).__name__
    if isinstance(error, ContractError):
        what = _last_yield(progress.pairs) + str(error)
    else:
        what = format_error(error)
        if progress.method == "map" and (advice := progress.advice_on(error)):
            what += f"\n{advice}"
    return OurFault(FaultCode.RAISED, f"{facts.place}\n{what}", facts)


def _is_from_the_application(error: BaseException) -> bool:
    for frame, _ in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        if not is_ours(file) and not is_standard(file):
            return True
    return False


def _last_yield(pairs: Any) -> str:
    """Show where a bad pair came from.  The user's generator is still paused there."""
    while inspect.isgenerator(pairs) and pairs.gi_frame:
        if shown := format_frames([(pairs.gi_frame, pairs.gi_frame.f_lineno)]):
            return shown
        pairs = pairs.gi_yieldfrom  # that was a generator of ours, around the user's
    return ""
