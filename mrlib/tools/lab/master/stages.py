"""Running a master in every case of some stages.

Runs mostly wait, for a hang to be noticed or a slow task to end.  So they overlap, each in
a thread, and start as fast as this machine can take them.  They are judged when all are over.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from threading import Event

from mrlib import ROOT
from mrlib.tools.lab.master.cases import STAGES, WASTE_CASE
from mrlib.tools.lab.master.cues import Trick
from mrlib.tools.lab.master.runs import Run, Setup
from mrlib.tools.lab.results import Failure, LabResult

CHECK_SECONDS = 60  # for all the runs, unless that leaves one too little time
CALM_SECONDS = 4  # the longest that the first run has the machine to itself

_LONG_TRICKS = {Trick.DAWDLE, Trick.HANG}


def check(master: Path, stages: Sequence[str], gives_second_chances: bool = False) -> LabResult:
    """Check one master, and print nothing.  It needs the machine, so check one at a time."""
    with tempfile.TemporaryDirectory(prefix="lab-", ignore_cleanup_errors=True) as folder:
        runs: dict[Setup, Run] = {}  # Cases with the same setup judge the same run.
        for stage in stages:
            for case in STAGES[stage]:
                if case.setup not in runs:
                    runs[case.setup] = _new_run(case.setup, folder)
        _perform(runs, master)

        run_again = partial(_run_alone, master, folder) if gives_second_chances else None
        return LabResult.of({stage: _first_failure(stage, runs, run_again) for stage in stages})


def mark(master: Path, stages: Sequence[str]) -> LabResult:
    """A right master may lose to the clock on a busy machine.  So a failed case is run alone."""
    return check(master, stages, gives_second_chances=True)


def _new_run(setup: Setup, folder: str) -> Run:
    return Run(Path(tempfile.mkdtemp(dir=folder)).resolve(), setup)


def _run_alone(master: Path, folder: str, setup: Setup) -> Run:
    run = _new_run(setup, folder)
    run.perform(master, Event())
    return run


def _first_failure(
    stage: str, runs: dict[Setup, Run], run_again: Callable[[Setup], Run] | None
) -> Failure | None:
    for case in STAGES[stage]:
        run = runs[case.setup]
        problem = case.judge(run)
        if problem and run_again:
            run = run_again(case.setup)
            problem = case.judge(run)
        if problem:
            return Failure(stage, case.situation, problem, run.printed())
    return None


def _perform(runs: dict[Setup, Run], master: Path) -> None:
    # A backup attempt is fair when a task is slow, so this run must not be slowed by others.
    calm = runs.get(WASTE_CASE.setup)
    others = [run for run in runs.values() if run is not calm]
    others.sort(key=lambda run: run.cue.trick not in _LONG_TRICKS)  # those start first
    deadline = time.monotonic() + CHECK_SECONDS
    started: list[Future[None]] = []
    stop = Event()
    with ThreadPoolExecutor(len(runs)) as pool:
        try:
            if calm:
                started.append(pool.submit(calm.perform, master, stop))
                wait(started, CALM_SECONDS)
            for run in others:
                run.hurry(int(deadline - time.monotonic()))
                started.append(pool.submit(run.perform, master, stop))
                if run is not others[-1]:
                    _wait_for_room()
            for future in started:
                future.result()
        finally:  # after Ctrl-C, the pool would wait for every run
            stop.set()


def _wait_for_room() -> None:
    """Wait as long as three servers take to start just now, so that a busy machine catches up."""
    began = time.monotonic()
    subprocess.run([sys.executable, "-c", "import mapper_server"], cwd=ROOT, capture_output=True)
    time.sleep(2 * (time.monotonic() - began))
