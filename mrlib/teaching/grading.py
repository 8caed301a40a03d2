"""--grade: a gradebook for a folder of submissions.

Each is checked by a process of its own, with a time limit.  So none can stall
the others or end the run, and one that exits leaves no verdict, which is a failure.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any

from mrlib import ROOT
from mrlib.base.errors import ConfigError, printable, say, shorten, warn
from mrlib.base.options import make_options
from mrlib.cluster.processes import start_group
from mrlib.data.documents import find_documents
from mrlib.job.config import Settings
from mrlib.teaching.answers import read_answer
from mrlib.teaching.submissions import out_of_time, rules_in
from mrlib.teaching.verdicts import Verdict

TIME_LIMIT = 120

FIGURES = ("map_output_records", "shuffled_values", "largest_key_share")
COLUMNS = ("submission", "passed", "cause", "message", "detail", "warnings", *FIGURES, "seconds")


def grade(flags: argparse.Namespace, arguments: list[str], settings: Settings) -> None:
    _check_the_assignment(flags, settings)
    submissions = [
        path
        for path in sorted(Path(flags.grade).iterdir(), key=lambda path: path.name)
        if not path.name.startswith((".", "__"))
    ]
    for path in [path for path in submissions if not path.is_dir() and path.suffix != ".py"]:
        warn(f"{path} is not graded: it is neither a .py file nor a folder.")
        submissions.remove(path)
    if not submissions:
        raise ConfigError(f"{flags.grade} holds no submission: no .py file, and no subfolder.")
    if flags.config:  # which a script may have found beside itself
        arguments = [settings.config if word == flags.config else word for word in arguments]
    grader = _Grader(arguments, TIME_LIMIT if flags.time_limit is None else flags.time_limit)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(cores) as pool:
        try:
            rows = [pool.submit(grader.row, path) for path in submissions]
            passed = 0
            for done, row in enumerate(as_completed(rows), 1):
                passed += row.result()["passed"] == "true"
                _show_progress(f"Graded {done} of {len(rows)}: {passed} passed", done == len(rows))
        finally:
            grader.stop()
            pool.shutdown(cancel_futures=True)
    gradebook = csv.DictWriter(sys.stdout, COLUMNS, lineterminator="\n")
    gradebook.writeheader()
    gradebook.writerows(
        {name: _cell(value) for name, value in row.result().items()} for row in rows
    )


def _check_the_assignment(flags: argparse.Namespace, settings: Settings) -> None:
    """An instructor's own mistake must not fail the whole class."""
    if not os.path.isdir(flags.grade):
        raise ConfigError(f"--grade takes a folder of submissions, which {flags.grade} is not.")
    settings.require("input", "N")
    options = make_options(settings.values)
    find_documents(options.input, options.output)
    output_format = "bytes" if options.mapper else options.output_format
    read_answer(flags.expect, output_format, rules_in(flags))
    for path in settings.files.values():
        if not os.path.isfile(path):
            raise ConfigError(f"The side file {path} does not exist.")


def _show_progress(line: str, is_last: bool) -> None:
    if sys.stderr and sys.stderr.isatty():
        print(f"\r{line}", end="\n" * is_last, file=sys.stderr, flush=True)
    else:
        say(line)


def _cell(value: Any) -> str:
    """A spreadsheet would take a cell that starts with one of these for a formula."""
    text = printable("" if value is None else str(value)).replace("\n", " ")
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


class _Grader:
    def __init__(self, arguments: list[str], time_limit: float) -> None:
        self._arguments = arguments
        self._time_limit = time_limit
        self._lock = threading.Lock()
        self._running: set[Callable[[], None]] | None = set()  # how to kill each; None if stopped

    def row(self, submission: Path) -> dict[str, Any]:
        began = time.monotonic()
        verdict = self._verdict(submission)
        failure: dict[str, Any] = next(iter(verdict["failures"]), {})
        facts = (
            f"{name}: {failure[name]}" for name in ("key", "expected", "got") if failure.get(name)
        )
        figures = {**verdict, **verdict["counters"]}
        return {
            "submission": submission.name,
            "passed": str(verdict["passed"]).lower(),
            "cause": failure.get("cause"),
            "message": shorten(
                " ".join(" ".join([failure.get("message", ""), *facts]).split()), 1000
            ),
            "detail": failure.get("detail"),
            "warnings": " ".join(warning["cause"] for warning in verdict["warnings"]),
            **{name: figures.get(name) for name in FIGURES},
            "seconds": f"{time.monotonic() - began:.1f}",
        }

    def _verdict(self, submission: Path) -> Any:
        with tempfile.TemporaryDirectory(prefix="grading-", ignore_cleanup_errors=True) as folder:
            file = Path(folder, "verdict.json")
            command = [os.path.join(ROOT, "mapreduce.py"), *self._arguments]
            command += ["--submission", str(submission.absolute()), str(file)]
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            with self._lock:
                if self._running is None:
                    raise InterruptedError
                process, kill = start_group(command, {**os.environ, "TMPDIR": folder}, **streams)
                self._running.add(kill)
            try:
                status = process.wait(self._time_limit or None)
                verdict = Verdict.of_error(
                    f"It ended the check's own process, with status {status}, before any verdict.",
                    "crash",
                )
            except subprocess.TimeoutExpired:
                verdict = out_of_time(self._time_limit)
            with self._lock:
                if self._running is not None:
                    self._running.remove(kill)
                    kill()  # its workers end with it
            process.wait()
            with suppress(OSError, ValueError):
                return json.loads(file.read_bytes())
            return json.loads(verdict.json())

    def stop(self) -> None:
        with self._lock:
            for kill in self._running or ():
                kill()
            self._running = None
