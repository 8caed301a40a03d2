"""--lab-check: run a master in every case of some stages, and say which stages it passes.

Runs mostly wait, for a hang to be noticed or a slow task to end.  So they overlap, each in
a thread, and start as fast as this machine can take them.  They are judged when all are over.
"""

import json
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from threading import Event
from typing import NamedTuple

from mrlib import ROOT
from mrlib.base.errors import ConfigError
from mrlib.base.wording import plural, printable, say
from mrlib.tools.lab.cases import STAGES, WASTE_CASE, Problem
from mrlib.tools.lab.cues import Trick
from mrlib.tools.lab.runs import Run, Setup

CHECK_SECONDS = 52  # for all the runs, unless that leaves one too little time
CALM_SECONDS = 3  # the longest that the first run has the machine to itself
LINES_SHOWN = 6  # of what the master printed
WIDTH = 94  # of a reason, before it is indented

_LONG_TRICKS = {Trick.DAWDLE, Trick.HANG}


class Failure(NamedTuple):
    """The first case of a stage that went wrong."""

    stage: str
    situation: str
    problem: Problem
    printed: list[str]  # the master's last lines

    def __str__(self) -> str:
        seen, expected, why = self.problem
        lines = [f"when:     {self.situation}", f"seen:     {seen}", f"expected: {expected}"]
        lines += textwrap.wrap(why, WIDTH, initial_indent="why:      ", subsequent_indent=" " * 10)
        lines.append(f"read:     `{self.stage}` in the lab's README.md, and protocol.md")
        if self.printed:
            lines.append("The last that it printed:")
            lines += [f"  {line}" for line in self.printed]
        return printable(textwrap.indent("\n".join(lines), " " * 6))

    def summary(self) -> str:
        """Return it on one line, for a gradebook."""
        seen, expected, _ = self.problem
        return f"[{self.stage}] when: {self.situation}; seen: {seen}; expected: {expected}"


class LabResult(NamedTuple):
    """What the check of one master found."""

    stages: dict[str, bool]  # whether it passed each stage that was run
    failures: dict[str, Failure]  # by stage

    @property
    def passed(self) -> bool:
        return not self.failures

    def __str__(self) -> str:
        lines = []
        for stage, passed in self.stages.items():
            if passed:
                lines.append(f"ok    {stage}")
            else:
                lines += [f"FAIL  {stage}", str(self.failures[stage])]
        lines.append(f"{sum(self.stages.values())} of {len(self.stages)} passed.")
        return "\n".join(lines)

    def json(self) -> str:
        messages = {stage: str(failure) for stage, failure in self.failures.items()}
        fields = {"format": 1, "passed": self.passed, "stages": self.stages, "messages": messages}
        return json.dumps(fields, indent=2)


def check_master(file: str, stage: str | None, as_json: bool) -> bool:
    """Be the command: check one master, print the result, and return whether it passed."""
    master = Path(file)
    if not master.is_file():
        raise ConfigError(f"--lab-check takes a master's file or a folder, and there is no {file}.")
    stages = choose_stages(stage)
    say(f"Running {master.name} in {plural(len(stages), 'stage')}. That takes up to a minute.")
    result = run_stages(master, stages)
    print(result.json() if as_json else result)
    return result.passed


def choose_stages(stage: str | None) -> list[str]:
    """Return the stages that --stage asks for."""
    if stage is None:
        return list(STAGES)
    if stage not in STAGES:
        raise ConfigError(f"There is no stage {stage}. The stages are: {', '.join(STAGES)}.")
    return [stage]


def run_stages(master: Path, stages: Sequence[str]) -> LabResult:
    """Check one master, and print nothing.  It needs the machine, so check one at a time."""
    with tempfile.TemporaryDirectory(prefix="lab-", ignore_cleanup_errors=True) as temporary:
        runs: dict[Setup, Run] = {}  # cases with the same setup judge the same run
        for stage in stages:
            for case in STAGES[stage]:
                if case.setup not in runs:
                    runs[case.setup] = Run(Path(temporary, str(len(runs))).resolve(), case.setup)
        _perform(runs, master.absolute())

        failures: dict[str, Failure] = {}
        for stage in stages:
            for case in STAGES[stage]:
                run = runs[case.setup]
                if problem := case.judge(run):
                    failures[stage] = Failure(stage, case.situation, problem, _last_lines(run))
                    break
    return LabResult({stage: stage not in failures for stage in stages}, failures)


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


def _last_lines(run: Run) -> list[str]:
    lines = [line[:150] for line in run.printed().splitlines() if line.strip()]
    return lines[-LINES_SHOWN:]
