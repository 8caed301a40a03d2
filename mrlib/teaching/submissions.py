"""--check and --expect from the command line: a verdict for one submission, whatever it does."""

import _thread
import argparse
import os
import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mrlib.base.errors import ApplicationError, Terminated
from mrlib.base.options import COMMANDS, TABLE
from mrlib.job.config import Settings
from mrlib.job.from_python import RunJob
from mrlib.job.job import Job
from mrlib.teaching.answers import Rules
from mrlib.teaching.check import check
from mrlib.teaching.verdicts import Verdict


def rules_in(flags: argparse.Namespace) -> Rules:
    tolerance = Rules().tolerance if flags.tolerance is None else flags.tolerance
    return Rules(flags.ordered, tolerance, flags.exact)


def out_of_time(seconds: float) -> Verdict:
    return Verdict.of_error(f"The check took more than {seconds:g} s (--time-limit).", "timeout")


def check_submission(
    flags: argparse.Namespace,
    settings: Settings,
    make_job: Callable[[Settings], Job],
    run_job: RunJob,
) -> bool:
    timeout = settings.values.get("task_timeout", TABLE["task_timeout"].default)
    limit = 0 if flags.submission else flags.time_limit or 0  # --grade keeps the time itself
    whole, loading = _Deadline(limit), _Deadline(timeout if not limit or timeout < limit else 0)
    try:
        with whole.running():
            if flags.submission:
                _choose(Path(flags.submission[0]).absolute(), settings)
            with loading.running():
                job = make_job(settings)
            verdict = check(job, run_job, flags.expect, rules_in(flags))
    except (ApplicationError, Terminated, KeyboardInterrupt) as error:
        if whole.has_passed:
            verdict = out_of_time(limit)
        elif loading.has_passed:
            problem = f"It was still being imported after {timeout:g} s (task_timeout)."
            verdict = Verdict.of_error(problem, "timeout")
        elif isinstance(error, ApplicationError):
            verdict = Verdict.of_error(str(error), "import")
        else:
            raise
    if flags.submission:  # not on standard output, where the submission could write one too
        Path(flags.submission[1]).write_text(verdict.json(), encoding="utf-8")
    else:
        print(verdict.json() if flags.json else verdict)
    return verdict.passed


def _choose(path: Path, settings: Settings) -> None:
    """Make a submission, which is a file or a folder, the job's application."""
    if "mapper" in settings.values:
        if not path.is_dir():
            raise ApplicationError("A streaming submission is a folder that holds its scripts.")
        settings.command_folders = dict.fromkeys(COMMANDS, str(path))
        return
    files = [path] if path.is_file() else sorted(path.glob("[!._]*.py"))
    name = os.path.basename(settings.values.get("application", "")).removesuffix(".py")
    # Beside its helpers, the file is the one with the expected name, or else with the classes.
    named = [file for file in files if file.stem == name]
    with_classes = [file for file in files if re.search(rb"\bMapper\b|steps\(", file.read_bytes())]
    chosen = named or with_classes or files
    if len(chosen) != 1:
        names = " and ".join(file.name for file in chosen)
        problem = f"{names} could each be the application" if chosen else "it holds no .py file"
        raise ApplicationError(f"In {path.name}, {problem}.")
    settings.values["application"] = str(chosen[0])


class _Deadline:
    """Interrupts the main thread after some seconds, unless that is 0."""

    def __init__(self, seconds: float) -> None:
        self.has_passed = False
        self._seconds = min(seconds, 1e6)

    @contextmanager
    def running(self) -> Iterator[None]:
        if not self._seconds or threading.current_thread() is not threading.main_thread():
            yield
            return
        timer = threading.Timer(self._seconds, self._expire)
        timer.daemon = True
        previous = signal.signal(signal.SIGINT, self._interrupt)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            signal.signal(signal.SIGINT, previous)

    def _expire(self) -> None:
        self.has_passed = True
        if hasattr(signal, "pthread_kill"):  # which also wakes it from a sleep
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        else:
            _thread.interrupt_main()

    def _interrupt(self, *arguments: Any) -> None:
        raise KeyboardInterrupt
