"""--lab-check: the stages, each a few runs of the master and a judgement of what they show.

Runs mostly wait, so they overlap, and start as fast as this machine can take them.
Verdicts rest on what the application saw happen, and on limits far beyond what a
right master needs on a busy machine.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from mrlib import ROOT
from mrlib.base.errors import ConfigError, printable, say
from mrlib.teaching.lab.runs import RUN_SECONDS, Run

# A hang must be cured in less time than a slow task takes, so no fixed time limit passes both.
HANG_SECONDS = 12
SLOW_SECONDS = 13
MEET_SECONDS = 12  # how long a task waits for another to run beside it

# The cue is early in its split, and its key early in its region, so a task can dawdle after it.
_LONG = "a b\ncue a\n" + "".join(f"w{number} w{number % 7} a\n" for number in range(398))
_SHORT = "the first line\n\nthe third, with no\nline end after the last"

Problem = tuple[str, str] | None  # what was seen, and what was expected


class Case(NamedTuple):
    situation: str
    judge: Callable[[Run], Problem]
    cue: str = "none none 0"  # for probe.txt: a phase, a trick and some seconds
    n: int = 2
    text: str = _LONG


def _answer(run: Run) -> Problem:
    return run.problem_with_answer()


def _parallel(run: Run) -> Problem:
    for phase, noun in ("map", "mapper"), ("reduce", "reducer"):
        if run.mark(f"{phase}-alone") or not run.mark(f"{phase}-met") and run.status == 0:
            return f"no {noun} ever ran beside another", f"two {noun}s at work at the same time"
    return _answer(run)


def _relaunched(run: Run) -> Problem:
    if not run.mark("died-2") and not _answer(run):
        return "the task was not run by a server", "a call to a server, and again when it dies"
    return _answer(run)


def _replaced(run: Run) -> Problem:
    hung, replaced = run.mark("hung"), run.mark("replaced")
    if hung and (
        not replaced and run.status is None or replaced and replaced - hung > HANG_SECONDS
    ):
        seen = f"its task was not tried again within {HANG_SECONDS} s"
        return seen, "a new server, once progress has stood still for 3 s"
    return _answer(run)


def _left_alone(run: Run) -> Problem:
    if run.mark("dawdled") and not run.mark("finished"):
        return "that server was ended before it had finished", "it is left alone"
    return _answer(run)


def _reported(run: Run) -> Problem:
    if run.status is None:
        return f"it was still running after {RUN_SECONDS} s", "it gives up"
    if not run.status:
        return "it exited with status 0", "a status other than 0"
    if "the lab's cue was heard" not in run.printed().replace("\\'", "'"):
        return "it did not print the Fault's text", "faultString, on standard output or error"
    return None


def _tidy(run: Run) -> Problem:
    if run.status is None:
        return f"it was still running after {RUN_SECONDS} s", "it ends, and so do its servers"
    if run.servers_left:
        return f"{run.servers_left} of its servers ran on after it had exited", "none"
    return None


def _tidy_answer(run: Run) -> Problem:
    return _tidy(run) or _answer(run)


def _both(situation: str, judge: Callable[[Run], Problem], trick: str) -> list[Case]:
    phases = ("map", "mapper"), ("reduce", "reducer")
    return [Case(f"a {noun} {situation}", judge, f"{phase} {trick}") for phase, noun in phases]


STAGES = {
    "answer": [
        Case("N is 1", _answer, n=1),
        Case("N is 3", _answer, n=3),
        Case("N is 5, and the input has four lines", _answer, n=5, text=_SHORT),
    ],
    "parallel": [Case("N is 2", _parallel, f"both meet {MEET_SECONDS}")],
    "mapper_dies": [Case("a mapper dies in mid-task, twice", _relaunched, "map die 0")],
    "reducer_dies": [Case("a reducer dies in mid-task, twice", _relaunched, "reduce die 0")],
    "hang": _both("hangs", _replaced, "hang 0"),
    "slow": _both(f"takes {SLOW_SECONDS} s, with progress", _left_alone, f"dawdle {SLOW_SECONDS}"),
    "error": _both("raises", _reported, "raise 0"),
    "cleanup": [
        Case("nothing goes wrong", _tidy_answer),
        Case("a mapper raises", _tidy, "map raise 0"),
        Case("a mapper hangs", _tidy, "map hang 0"),
    ],
}


def check_master(file: str, stage: str | None, as_json: bool) -> bool:
    master = Path(file).absolute()
    if not master.is_file():
        raise ConfigError(f"--lab-check takes a master's file, such as master.py, and not {file}.")
    if stage is not None and stage not in STAGES:
        raise ConfigError(f"There is no stage {stage}. The stages are: {', '.join(STAGES)}.")
    names = [stage] if stage else list(STAGES)
    cases = [(name, case) for name in names for case in STAGES[name]]
    say(f"Running {master.name} in {len(cases)} ways. This usually takes half a minute.")
    failures: dict[str, str] = {}
    with tempfile.TemporaryDirectory(prefix="lab-", ignore_cleanup_errors=True) as folder:
        runs = [
            Run(Path(folder, str(number)).resolve(), case.text, case.n, case.cue)
            for number, (_, case) in enumerate(cases)
        ]
        _perform(runs, master)
        for (name, case), run in zip(cases, runs, strict=True):
            if name not in failures and (problem := case.judge(run)):
                failures[name] = _explained(name, case, problem, run)

    if as_json:
        stages = {name: name not in failures for name in names}
        verdict = {"format": 1, "passed": not failures, "stages": stages, "messages": failures}
        print(json.dumps(verdict, indent=2))
    else:
        for name in names:
            print(f"FAIL  {name}\n{failures[name]}" if name in failures else f"ok    {name}")
        print(f"{len(names) - len(failures)} of {len(names)} passed.")
    return not failures


def _perform(runs: list[Run], master: Path) -> None:
    with ThreadPoolExecutor(len(runs)) as pool:
        try:
            started = [pool.submit(runs[0].perform, master)]
            for run in runs[1:]:
                _wait_for_room()
                started.append(pool.submit(run.perform, master))
            for each in started:
                each.result()
        finally:
            for run in runs:
                run.stop()


def _wait_for_room() -> None:
    """Wait as long as three servers take to start just now, so that a busy machine catches up."""
    began = time.monotonic()
    subprocess.run([sys.executable, "-c", "import mapper_server"], cwd=ROOT, capture_output=True)
    time.sleep(2 * (time.monotonic() - began))


def _explained(name: str, case: Case, problem: tuple[str, str], run: Run) -> str:
    lines = [
        f"when:     {case.situation}",
        f"seen:     {problem[0]}",
        f"expected: {problem[1]}",
        f"read:     `{name}` in the lab's README.md, and protocol.md",
    ]
    if last := [line[:150] for line in run.printed().splitlines() if line.strip()][-6:]:
        lines += ["The last that it printed:", *(f"  {line}" for line in last)]
    return printable("\n".join(f"      {line}" for line in lines))
