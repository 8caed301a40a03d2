"""--check and --expect from the command line: a verdict for one submission, whatever it does.

The submission is imported by this very process, so it may raise there, or never return.
Both become verdicts.  A time limit is a timer that interrupts the main thread as Ctrl-C
would, so the job's usual cleaning up ends its workers.
"""

import _thread
import argparse
import json
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mrlib.base.errors import ApplicationError, Terminated
from mrlib.base.options import COMMANDS, TABLE, make_options
from mrlib.base.records import OutputFormat, Trouble
from mrlib.check.answers import Credit, Line, Rules, read_answer
from mrlib.check.check import check
from mrlib.check.verdicts import Verdict
from mrlib.grading.handins import application_in
from mrlib.job.config import Settings
from mrlib.job.from_python import RunJob
from mrlib.job.job import Job

CREDIT_FILE = "credit.json"  # beside a verdict's file.  It is there even if the check is killed.


def rules_in(flags: argparse.Namespace) -> Rules:
    tolerance = Rules().tolerance if flags.tolerance is None else flags.tolerance
    return Rules(flags.ordered, tolerance, flags.exact)


def read_model(flags: argparse.Namespace, settings: Settings) -> list[Line]:
    options = make_options(settings.values)
    output_format = OutputFormat.BYTES if options.mapper else options.output_format
    return read_answer(flags.expect, output_format, rules_in(flags))


def out_of_time(seconds: float) -> Verdict:
    problem = f"The check took more than {seconds:g} s (--time-limit)."
    return Verdict.of_error(problem, Trouble.TIMEOUT)


def check_submission(
    flags: argparse.Namespace,
    settings: Settings,
    make_job: Callable[[Settings], Job],
    run_job: RunJob,
) -> bool:
    """Check a job, hand over the verdict, and return whether it passed."""
    earned: list[Credit] = []

    def note(credit: Credit) -> None:
        earned.append(credit)
        if flags.submission:
            Path(flags.submission[1]).with_name(CREDIT_FILE).write_text(json.dumps(credit))

    verdict = _verdict(flags, settings, make_job, run_job, note)
    if flags.expect and not flags.submission:  # --grade adds the credit itself.
        credit = earned[0] if earned else Credit.of_no_answer(read_model(flags, settings))
        credit.add_to(verdict)
    if flags.submission:  # Not on standard output, where it could print a verdict of its own.
        Path(flags.submission[1]).write_text(verdict.json(), encoding="utf-8")
    else:
        print(verdict.json() if flags.json else verdict)
    return verdict.passed


def _verdict(
    flags: argparse.Namespace,
    settings: Settings,
    make_job: Callable[[Settings], Job],
    run_job: RunJob,
    on_credit: Callable[[Credit], None],
) -> Verdict:
    task_timeout = settings.values.get("task_timeout", TABLE["task_timeout"].default)
    time_limit = 0 if flags.submission else flags.time_limit or 0  # --grade keeps the time itself.
    whole = _Deadline(time_limit)
    whole_ends_first = 0 < time_limit <= task_timeout
    loading = _Deadline(0 if whole_ends_first else task_timeout)
    try:
        if flags.submission:
            _choose(Path(flags.submission[0]), settings)
        with whole.running():
            with loading.running():
                job = make_job(settings)
            return check(job, run_job, flags.expect, rules_in(flags), on_credit)
    except (ApplicationError, Terminated, KeyboardInterrupt) as error:
        if whole.has_passed:
            return out_of_time(time_limit)
        if loading.has_passed:
            problem = f"It was still being imported after {task_timeout:g} s (task_timeout)."
            return Verdict.of_error(problem, Trouble.TIMEOUT)
        if isinstance(error, ApplicationError):
            return Verdict.of_error(str(error), Trouble.IMPORT)
        raise  # it was the user who stopped us


def _choose(submission: Path, settings: Settings) -> None:
    """Make a submission, which is a file or a folder, the job's application."""
    if "mapper" in settings.values:
        if not submission.is_dir():
            raise ApplicationError("A streaming submission is a folder that holds its scripts.")
        settings.command_folders = dict.fromkeys(COMMANDS, str(submission))
    else:
        name = os.path.basename(settings.values.get("application", "")).removesuffix(".py")
        settings.values["application"] = str(application_in(submission, name))


class _Deadline:
    """Interrupts the main thread after some seconds, unless that is 0."""

    def __init__(self, seconds: float) -> None:
        self.has_passed = False
        self._seconds = min(seconds, 1e6)  # a timer refuses far longer ones

    @contextmanager
    def running(self) -> Iterator[None]:
        if not self._seconds or threading.current_thread() is not threading.main_thread():
            yield
            return
        timer = threading.Timer(self._seconds, self._expire)
        timer.daemon = True
        # A program that a shell started in the background ignores SIGINT.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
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
