"""Running a worker in every case of some stages.

A case waits at gates and not for clocks, so a busy machine changes no verdict.  The stages
therefore run side by side, each in a thread.
"""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event
from xmlrpc.client import Fault

from mrlib.tools.lab.results import Failure, LabResult, Problem
from mrlib.tools.lab.worker.cases import STAGES, Case, describe
from mrlib.tools.lab.worker.probe import BORROWED
from mrlib.tools.lab.worker.server import Mistake
from mrlib.tools.lab.worker.trial import Trial

_BORROWING = Problem(
    "the application was loaded by the toolkit's own servers",
    "your worker reads, maps, sorts and reduces by itself",
    "The lab is to write the worker. One that hands its calls to ours does none of that.",
)


def check(worker: Path, stages: Sequence[str]) -> LabResult:
    """Check one worker, and print nothing."""
    stop = Event()
    with ThreadPoolExecutor(len(stages)) as pool:
        try:
            failures = pool.map(partial(_first_failure, worker, stop), stages)
            return LabResult.of(dict(zip(stages, failures, strict=True)))
        finally:  # after Ctrl-C, the pool would wait for every case
            stop.set()


def _first_failure(worker: Path, stop: Event, stage: str) -> Failure | None:
    for case in STAGES[stage].cases:
        with tempfile.TemporaryDirectory(prefix="lab-", ignore_cleanup_errors=True) as folder:
            with closing(Trial(worker, Path(folder).resolve(), stop)) as trial:
                problem = _problem_in(case, trial)
            if Path(folder, BORROWED).exists():
                problem = _BORROWING
        if problem:
            problem = problem._replace(why=problem.why or STAGES[stage].why)
            return Failure(stage, case.situation, problem, trial.printed())
    return None


def _problem_in(case: Case, trial: Trial) -> Problem | None:
    try:
        case.perform(trial)
    except Mistake as mistake:
        return mistake.problem
    except Fault as fault:
        return Problem(describe(fault), "a reply")
    except OSError as error:  # A file that it named has gone, or cannot be read.
        return Problem(str(error), "the files in a reply stay as they are")
    return None
