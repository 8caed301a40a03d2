"""Running one attempt in this process, and putting what went wrong into words."""

import operator
import traceback
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mrlib.api import Pair
from mrlib.application import Steps
from mrlib.context import Context, over_limit
from mrlib.data.values import as_pair, capture
from mrlib.errors import (
    ContractError,
    LostOutput,
    MapReduceError,
    ServiceError,
    brief,
    shorten,
)
from mrlib.model import Attempt, Failure, Job, Result, worker_name
from mrlib.storage import TaskStorage
from mrlib.tracebacks import format_error, format_frames, is_ours

TaskFunction = Callable[[Steps, TaskStorage, Context], Any]


def run_attempt(function: TaskFunction, job: Job, attempt: Attempt, context: Context) -> Result:
    steps = job.application.start(context)
    if job.options.skip_bad_records:
        steps = _skipping_bad_records(steps, context)
    storage = attempt.task.storage
    if attempt.fault:
        from mrlib.cluster.faults import Faulty

        storage = Faulty(storage, attempt.fault, context)
    output = function(steps, storage, context)
    # The master must be able to unpickle a result, so NumPy's numbers become Python's.
    counters = {
        str(name): operator.index(total) if hasattr(total, "__index__") else float(total)
        for name, total in context.counters.items()
    }
    return Result(output, counters, dict(context.notes))


def _skipping_bad_records(steps: Steps, context: Context) -> Steps:
    """Hold back each record's pairs until `map` has got through the whole record."""

    def careful_map(key: Any, value: Any) -> list[Pair]:
        try:
            return [capture(as_pair(pair))[0] for pair in steps.map(key, value)]
        except ContractError:
            raise  # the application is wrong, not the record
        except Exception as error:
            _, first, last = context.lines()
            cause = shorten(traceback.format_exception_only(error)[-1].strip())
            if context.skip(first, last, value, cause):
                return []
            advice = over_limit(context.options.skip_bad_records)
            raise MapReduceError(f"{diagnose(error, context).message}\n{advice}") from error

    return replace(steps, map=careful_map)


def diagnose(error: BaseException, context: Context) -> Failure:
    """Say where an attempt failed, and whether another attempt could do better."""
    name = worker_name(context.phase, context.index)
    frames = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    place = f"{context.step} failed {context.place()}"
    signature = f"{context.step} {context.records} {brief(context.key)} {type(error).__name__}"
    if isinstance(error, LostOutput):
        return Failure("lost", str(error), lost=tuple(error.tasks))
    if isinstance(error, ServiceError):
        return Failure("error", f"{name}: {error}")
    if isinstance(error, ContractError):
        # The bad pair has left the user's generator, which is paused at the yield.
        source = ""
        if paused := getattr(context.pairs, "gi_frame", None):
            code = paused.f_code
            source = format_frames([(code.co_filename, paused.f_lineno, code.co_name)])
        return Failure("error", f"{place}\n{source}{error}", signature)
    if isinstance(error, MapReduceError):
        return Failure("fatal", str(error))
    if isinstance(error, OSError) and all(is_ours(file) or _is_library(file) for file in frames):
        return Failure("fatal", f"{name} cannot read or write the job's files: {error}")
    return Failure("error", f"{place}\n{format_error(error)}", signature)


def _is_library(filename: str) -> bool:
    return filename.startswith(traceback.__file__.removesuffix("traceback.py"))
