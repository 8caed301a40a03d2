"""--grade: a gradebook for a folder of submissions.

Each is checked by a process of its own, with a time limit.  So none can stall the others or
end the run.  That process is this same command with `--submission PATH FILE` added, which
leads to submissions.py.  It writes its verdict in FILE.  One that exits early leaves no
verdict, which is a failure.
"""

import argparse
import json
import math
import os
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mrlib import ROOT
from mrlib.base.errors import ConfigError
from mrlib.base.kinds import Trouble
from mrlib.base.options import make_options
from mrlib.base.structs import from_struct
from mrlib.base.wording import say, shorten
from mrlib.input.documents import find_documents
from mrlib.job.config import Settings
from mrlib.tools.check.answers import Line
from mrlib.tools.check.check import refuse_output_with_no_text
from mrlib.tools.check.credit import Credit
from mrlib.tools.check.verdicts import Finding, Verdict
from mrlib.tools.grading.gradebook import write_gradebook
from mrlib.tools.grading.handins import find_submissions, script_in
from mrlib.tools.grading.submissions import CREDIT_FILE, out_of_time, read_model
from mrlib.tools.grading.timed import run_for_a_time

TIME_LIMIT = 120
LONGEST_MESSAGE = 1000


class Row(NamedTuple):
    """One submission in the gradebook.  The fields are the columns of docs/grading.md."""

    submission: str
    passed: bool
    cause: str
    message: str
    detail: str | None
    warnings: str
    map_output_records: int | None
    shuffled_values: int | None
    largest_key_share: float | None
    seconds: float
    score: float | None
    missing: int | None
    extra: int | None

    @classmethod
    def of(cls, submission: Path, verdict: Verdict, seconds: float) -> "Row":
        failure = verdict.failures[0] if verdict.failures else Finding(cause="", message="")
        warnings = [warning.cause for warning in verdict.warnings]
        return cls(
            submission=submission.name,
            passed=verdict.passed,
            cause=failure.cause,
            message=_on_one_line(failure),
            detail=failure.detail,
            warnings=" ".join(warnings),
            map_output_records=verdict.counters.get("map_output_records"),
            shuffled_values=verdict.shuffled_values,
            largest_key_share=verdict.largest_key_share,
            seconds=round(seconds, 1),
            score=verdict.score,
            missing=verdict.missing,
            extra=verdict.extra,
        )


def _on_one_line(failure: Finding) -> str:
    without_its_trial = replace(failure, trial=None)
    words = str(without_its_trial).split()
    return shorten(" ".join(words), LONGEST_MESSAGE)


def grade(flags: argparse.Namespace, arguments: list[str], settings: Settings) -> None:
    """Print the gradebook.  `arguments` is the command line, from which `flags` was parsed."""
    _check_the_assignment(flags, settings)
    model = read_model(flags, settings)
    submissions = find_submissions(flags.grade)
    if flags.config:  # which a script may have found beside itself
        arguments = list(arguments)
        arguments[arguments.index(flags.config)] = settings.config
    time_limit = TIME_LIMIT if flags.time_limit is None else flags.time_limit
    stop = threading.Event()
    check = partial(_check, arguments, time_limit or math.inf, model, stop)
    with ThreadPoolExecutor(_cores()) as pool:
        try:
            futures = [pool.submit(check, path) for path in submissions]
            passed = 0
            for done, future in enumerate(as_completed(futures), 1):
                passed += future.result().passed
                say(f"Graded {done} of {len(futures)}: {passed} passed")
        finally:  # after Ctrl-C, the pool would wait for the whole class
            stop.set()
            pool.shutdown(cancel_futures=True)
    rows = [future.result() for future in futures]
    write_gradebook(Row._fields, rows)


def _check_the_assignment(flags: argparse.Namespace, settings: Settings) -> None:
    """An instructor's own mistake must not fail the whole class."""
    if not os.path.isdir(flags.grade):
        raise ConfigError(f"--grade takes a folder of submissions, which {flags.grade} is not.")
    scripts = [script_in(submission, settings) for submission in find_submissions(flags.grade)]
    settings.require("input", "output" if any(scripts) else "N")
    options = make_options(settings.values)
    if any(scripts) and not all(map(os.path.exists, options.input)):
        raise ConfigError("For a run.sh, the input is files or folders that exist, with no glob.")
    if not any(scripts):
        refuse_output_with_no_text(options.output_format)
    find_documents(options.input, options.output)
    for path in settings.files.values():
        if not os.path.isfile(path):
            raise ConfigError(f"The side file {path} does not exist.")


def _cores() -> int | None:
    if hasattr(os, "sched_getaffinity"):  # a container may be allowed only some
        return len(os.sched_getaffinity(0))
    return os.cpu_count()


def _check(
    arguments: list[str], seconds: float, model: list[Line], stop: threading.Event, submission: Path
) -> Row:
    """In a thread: wait for the process that checks one submission, and return its row."""
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="grading-", ignore_cleanup_errors=True) as folder:
        file = Path(folder, "verdict.json")
        command = [os.path.join(ROOT, "mapreduce.py"), *arguments]
        command += ["--submission", str(submission.absolute()), str(file)]
        # With TMPDIR, the temporary files of a check that is killed go with our folder.
        environment = {**os.environ, "TMPDIR": folder}
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with run_for_a_time(command, environment, seconds, stop, **silent) as status:
            verdict = _verdict_in(file)
        credit = _credit_in(Path(folder, CREDIT_FILE))
    if verdict is None:
        verdict = _for_no_verdict(status, seconds, credit)
    (credit or Credit.of_no_answer(model)).add_to(verdict)
    return Row.of(submission, verdict, time.monotonic() - began)


def _verdict_in(file: Path) -> Verdict | None:
    """Return None unless the process got so far.  The submission may have written anything."""
    with suppress(OSError, ValueError, TypeError):
        fields = json.loads(file.read_bytes())
        if {"format", "passed", "failures", "warnings"} <= set(fields):  # or {} would pass
            return from_struct(Verdict, fields)
    return None


def _for_no_verdict(status: int | None, seconds: float, credit: Credit | None) -> Verdict:
    if status is None:
        return out_of_time(seconds, credit)
    problem = f"It ended the check's own process, with status {status}, before any verdict."
    return Verdict.of_error(problem, Trouble.CRASH)


def _credit_in(file: Path) -> Credit | None:
    with suppress(OSError, ValueError, TypeError):
        return from_struct(Credit, json.loads(file.read_bytes()))
    return None
