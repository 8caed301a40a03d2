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
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mrlib import ROOT
from mrlib.base.errors import ConfigError, plural, printable, say
from mrlib.teaching.lab.cases import STAGES, Case, Problem
from mrlib.teaching.lab.runs import Run

CALM_SECONDS = 3  # the longest that the other runs wait for one that needs calm
LINES_SHOWN = 6  # of what the master printed
WIDTH = 94  # of a reason, before it is indented


@dataclass(frozen=True)
class Failure:
    """The first case of a stage that went wrong."""

    stage: str
    situation: str
    problem: Problem
    printed: list[str]  # the master's last lines

    def __str__(self) -> str:
        lines = [
            f"when:     {self.situation}",
            f"seen:     {self.problem.seen}",
            f"expected: {self.problem.expected}",
            *textwrap.wrap(
                self.problem.why, WIDTH, initial_indent="why:      ", subsequent_indent=" " * 10
            ),
            f"read:     `{self.stage}` in the lab's README.md, and protocol.md",
        ]
        if self.printed:
            lines.append("The last that it printed:")
            lines += [f"  {line}" for line in self.printed]
        return printable("\n".join(f"      {line}" for line in lines))


@dataclass(frozen=True)
class LabResult:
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
        raise ConfigError(f"--lab-check takes a master's file, such as master.py, and not {file}.")
    stages = choose_stages(stage)
    ways = sum(len(STAGES[name]) for name in stages)
    say(f"Running {master.name} in {plural(ways, 'way')}. This usually takes half a minute.")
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


class _Trial(NamedTuple):
    stage: str
    case: Case
    run: Run


def run_stages(master: Path, stages: Sequence[str]) -> LabResult:
    """Check one master, and print nothing.  It needs the machine, so check one at a time."""
    with tempfile.TemporaryDirectory(prefix="lab-", ignore_cleanup_errors=True) as temporary:
        trials: list[_Trial] = []
        for stage in stages:
            for case in STAGES[stage]:
                folder = Path(temporary, str(len(trials))).resolve()
                trials.append(_Trial(stage, case, Run(folder, case.text, case.n, case.cue)))
        _perform(trials, master.absolute())

        failures: dict[str, Failure] = {}
        for stage, case, run in trials:
            problem = case.judge(run)
            if problem and stage not in failures:
                failures[stage] = Failure(stage, case.situation, problem, _last_lines(run))
    return LabResult({stage: stage not in failures for stage in stages}, failures)


def _perform(trials: list[_Trial], master: Path) -> None:
    calm_first = sorted(trials, key=lambda trial: not trial.case.needs_calm)
    started: list[Future[None]] = []
    with ThreadPoolExecutor(len(trials)) as pool:
        try:
            for trial in calm_first:
                if started:
                    _wait_for_room()
                started.append(pool.submit(trial.run.perform, master))
                if trial.case.needs_calm:
                    wait(started, CALM_SECONDS)
            for future in started:
                future.result()
        finally:  # after Ctrl-C, the pool would wait for every run
            for trial in trials:
                trial.run.stop()


def _wait_for_room() -> None:
    """Wait as long as three servers take to start just now, so that a busy machine catches up."""
    began = time.monotonic()
    subprocess.run([sys.executable, "-c", "import mapper_server"], cwd=ROOT, capture_output=True)
    time.sleep(2 * (time.monotonic() - began))


def _last_lines(run: Run) -> list[str]:
    lines = [line[:150] for line in run.printed().splitlines() if line.strip()]
    return lines[-LINES_SHOWN:]
