"""--grade: a gradebook for a folder of submissions.

Each is checked by a process of its own, with a time limit.  So none can stall the others or
end the run.  That process is this same command with `--submission PATH FILE` added, which
leads to submissions.py.  It writes its verdict in FILE.  One that exits early leaves no
verdict, which is a failure.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from mrlib import ROOT
from mrlib.base.errors import ConfigError, say, shorten
from mrlib.base.options import make_options
from mrlib.base.records import Trouble
from mrlib.check.answers import Credit, Line
from mrlib.check.verdicts import Finding, Verdict, read_verdict
from mrlib.engines.processes import start_group
from mrlib.grading.gradebook import write_gradebook
from mrlib.grading.handins import find_submissions
from mrlib.grading.submissions import CREDIT_FILE, out_of_time, read_model
from mrlib.input.documents import find_documents
from mrlib.job.config import Settings

TIME_LIMIT = 120
LONGEST_MESSAGE = 1000


class Row(NamedTuple):
    """One submission in the gradebook.  The fields are the columns of docs/grading.md."""

    submission: str
    passed: bool
    cause: str | None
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
        return cls(
            submission=submission.name,
            passed=verdict.passed,
            cause=failure.cause,
            message=_on_one_line(failure),
            detail=failure.detail,
            warnings=" ".join(warning.cause for warning in verdict.warnings),
            map_output_records=verdict.counters.get("map_output_records"),
            shuffled_values=verdict.shuffled_values,
            largest_key_share=verdict.largest_key_share,
            seconds=round(seconds, 1),
            score=verdict.score,
            missing=verdict.missing,
            extra=verdict.extra,
        )


def _on_one_line(failure: Finding) -> str:
    text = failure.message
    for name, fact in ("key", failure.key), ("expected", failure.expected), ("got", failure.got):
        if fact:
            text += f" {name}: {fact}"
    return shorten(" ".join(text.split()), LONGEST_MESSAGE)


def grade(flags: argparse.Namespace, arguments: list[str], settings: Settings) -> None:
    """Print the gradebook.  `arguments` is the command line, from which `flags` was parsed."""
    _check_the_assignment(flags, settings)
    model = read_model(flags, settings)
    submissions = find_submissions(flags.grade)
    if flags.config:  # which a script may have found beside itself
        arguments = [settings.config if word == flags.config else word for word in arguments]
    time_limit = TIME_LIMIT if flags.time_limit is None else flags.time_limit
    write_gradebook(Row._fields, _Grader(arguments, time_limit, model).rows(submissions))


def _check_the_assignment(flags: argparse.Namespace, settings: Settings) -> None:
    """An instructor's own mistake must not fail the whole class."""
    if not os.path.isdir(flags.grade):
        raise ConfigError(f"--grade takes a folder of submissions, which {flags.grade} is not.")
    settings.require("input", "N")
    options = make_options(settings.values)
    find_documents(options.input, options.output)
    for path in settings.files.values():
        if not os.path.isfile(path):
            raise ConfigError(f"The side file {path} does not exist.")


def _cores() -> int | None:
    if hasattr(os, "sched_getaffinity"):  # a container may be allowed only some
        return len(os.sched_getaffinity(0))
    return os.cpu_count()


def _show_progress(line: str, is_last: bool) -> None:
    if sys.stderr and sys.stderr.isatty():
        print(f"\r{line}", end="\n" if is_last else "", file=sys.stderr, flush=True)
    else:
        say(line)


class _Grader:
    """Checks submissions side by side.  Each has a thread, which waits for its process."""

    def __init__(self, arguments: list[str], time_limit: float, model: list[Line]) -> None:
        self._arguments = arguments
        self._time_limit = time_limit  # 0 for none
        self._model = model
        self._lock = threading.Lock()  # so that no process starts once we have stopped
        self._is_stopped = False
        self._kills: set[Callable[[], None]] = set()  # for the processes that are running

    def rows(self, submissions: list[Path]) -> list[Row]:
        with ThreadPoolExecutor(_cores()) as pool:
            try:
                futures = [pool.submit(self._row, path) for path in submissions]
                passed = 0
                for done, future in enumerate(as_completed(futures), 1):
                    if future.result().passed:
                        passed += 1
                    line = f"Graded {done} of {len(futures)}: {passed} passed"
                    _show_progress(line, is_last=done == len(futures))
            finally:  # after Ctrl-C, the pool would wait for the whole class
                self._stop()
                pool.shutdown(cancel_futures=True)
        return [future.result() for future in futures]

    def _row(self, submission: Path) -> Row:
        began = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="grading-", ignore_cleanup_errors=True) as folder:
            file = Path(folder, "verdict.json")
            status = self._run_check(submission, file)
            try:
                verdict = read_verdict(file.read_bytes())
            except (OSError, ValueError):
                verdict = self._without_a_verdict(status)
            try:
                credit = Credit(*json.loads(Path(folder, CREDIT_FILE).read_bytes()))
            except (OSError, ValueError):
                credit = Credit.of_no_answer(self._model)
        credit.add_to(verdict)
        return Row.of(submission, verdict, time.monotonic() - began)

    def _run_check(self, submission: Path, file: Path) -> int | None:
        """Return the check's exit status, or None if it ran out of time."""
        command = [os.path.join(ROOT, "mapreduce.py"), *self._arguments]
        command += ["--submission", str(submission.absolute()), str(file)]
        # With TMPDIR, the temporary files of a check that is killed go with our folder.
        environment = {**os.environ, "TMPDIR": str(file.parent)}
        nothing = subprocess.DEVNULL
        with self._lock:
            if self._is_stopped:
                raise InterruptedError
            process, kill = start_group(
                command, environment, stdin=nothing, stdout=nothing, stderr=nothing
            )
            self._kills.add(kill)
        try:
            return process.wait(self._time_limit or None)
        except subprocess.TimeoutExpired:
            return None
        finally:
            with self._lock:
                if not self._is_stopped:
                    self._kills.remove(kill)
                    kill()  # its workers end with it
            process.wait()

    def _without_a_verdict(self, status: int | None) -> Verdict:
        if status is None:
            return out_of_time(self._time_limit)
        problem = f"It ended the check's own process, with status {status}, before any verdict."
        return Verdict.of_error(problem, Trouble.CRASH)

    def _stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            for kill in self._kills:
                kill()
