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

from mrlib import ROOT
from mrlib.base.errors import ConfigError, say, shorten
from mrlib.base.options import make_options
from mrlib.base.records import Trouble
from mrlib.base.structs import from_struct
from mrlib.check.answers import Credit, Line
from mrlib.check.verdicts import Finding, Verdict
from mrlib.engines.processes import run_for_a_time
from mrlib.grading.gradebook import write_gradebook
from mrlib.grading.handins import find_submissions
from mrlib.grading.submissions import CREDIT_FILE, out_of_time, read_model
from mrlib.input.documents import find_documents
from mrlib.job.config import Settings

TIME_LIMIT = 120
LONGEST_MESSAGE = 1000


def _row(submission: Path, verdict: Verdict, seconds: float) -> dict[str, object]:
    """Return one submission's cells.  docs/grading.md explains the columns."""
    failure = verdict.failures[0] if verdict.failures else Finding(cause="", message="")
    words = str(replace(failure, trial=None)).split()
    return {
        "submission": submission.name,
        "passed": verdict.passed,
        "cause": failure.cause,
        "message": shorten(" ".join(words), LONGEST_MESSAGE),
        "detail": failure.detail,
        "warnings": " ".join(warning.cause for warning in verdict.warnings),
        "map_output_records": verdict.counters.get("map_output_records"),
        "shuffled_values": verdict.shuffled_values,
        "largest_key_share": verdict.largest_key_share,
        "seconds": round(seconds, 1),
        "score": verdict.score,
        "missing": verdict.missing,
        "extra": verdict.extra,
    }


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
                passed += bool(future.result()["passed"])
                say(f"Graded {done} of {len(futures)}: {passed} passed")
        finally:  # after Ctrl-C, the pool would wait for the whole class
            stop.set()
            pool.shutdown(cancel_futures=True)
    rows = [future.result() for future in futures]
    write_gradebook(rows[0].keys(), map(dict.values, rows))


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


def _check(
    arguments: list[str], seconds: float, model: list[Line], stop: threading.Event, submission: Path
) -> dict[str, object]:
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
            verdict = out_of_time(seconds)
        if status is not None:
            problem = f"It ended the check's own process, with status {status}, before any verdict."
            verdict = Verdict.of_error(problem, Trouble.CRASH)
        credit = Credit.of_no_answer(model)
        with suppress(OSError, ValueError, TypeError):  # unless the process got so far
            fields = json.loads(file.read_bytes())
            if {"format", "passed", "failures", "warnings"} <= set(fields):  # or {} would pass
                verdict = from_struct(Verdict, fields)
        with suppress(OSError, ValueError, TypeError):
            credit = from_struct(Credit, json.loads(Path(folder, CREDIT_FILE).read_bytes()))
    credit.add_to(verdict)
    return _row(submission, verdict, time.monotonic() - began)
