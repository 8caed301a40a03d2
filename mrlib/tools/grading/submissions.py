"""--check and --expect from the command line: a verdict for one submission, whatever it does.

The submission is imported by this very process, so it may raise there, or never return.
Both become verdicts.
"""

import argparse
import json
import os
from collections.abc import Callable
from pathlib import Path

from mrlib.base.errors import ApplicationError, Terminated
from mrlib.base.kinds import OutputFormat, Trouble
from mrlib.base.options import COMMANDS, TABLE, make_options
from mrlib.job.config import Settings
from mrlib.job.from_python import RunJob
from mrlib.job.job import Job
from mrlib.tools.check.answers import Line, Rules, read_answer
from mrlib.tools.check.check import check
from mrlib.tools.check.credit import Credit
from mrlib.tools.check.verdicts import Verdict
from mrlib.tools.grading.deadline import Deadline
from mrlib.tools.grading.handins import application_in, script_in
from mrlib.tools.grading.scripts import check_script

CREDIT_FILE = "credit.json"  # beside a verdict's file.  It is there even if the check is killed.


def rules_in(flags: argparse.Namespace) -> Rules:
    tolerance = Rules().tolerance if flags.tolerance is None else flags.tolerance
    return Rules(flags.ordered, tolerance, flags.exact)


def read_model(flags: argparse.Namespace, settings: Settings) -> list[Line]:
    options = make_options(settings.values)
    output_format = OutputFormat.BYTES if options.mapper else options.output_format
    return read_answer(flags.expect, output_format, rules_in(flags))


def out_of_time(seconds: float, credit: Credit | None) -> Verdict:
    problem = f"The check took more than {seconds:g} s (--time-limit)."
    if credit and credit.score == 1:
        problem += (
            " The answer matched the model. But the check runs each job many times, so it needs "
            "a quicker job, a smaller input or a higher limit."
        )
    return Verdict.of_error(problem, Trouble.TIMEOUT)


class _Check:
    """The check of one job.  Its score is known early, and is kept even if the rest never ends."""

    def __init__(
        self,
        flags: argparse.Namespace,
        settings: Settings,
        make_job: Callable[[Settings], Job],
        run_job: RunJob,
    ) -> None:
        self._flags = flags
        self._settings = settings
        self._make_job = make_job
        self._run_job = run_job
        self._rules = rules_in(flags)
        self._credit: Credit | None = None
        self._credit_file: Path | None = None

    def for_the_user(self) -> Verdict:
        """Check the job that the command line describes, and print the verdict."""
        verdict = self._of_the_job(self._flags.time_limit or 0)
        if self._flags.expect:
            credit = self._credit or Credit.of_no_answer(read_model(self._flags, self._settings))
            credit.add_to(verdict)
        print(verdict.json() if self._flags.json else verdict)
        return verdict

    def for_the_gradebook(self, submission: Path, verdict_file: Path) -> Verdict:
        """The verdict goes in a file, since a submission could print one of its own."""
        self._credit_file = verdict_file.with_name(CREDIT_FILE)
        try:
            verdict = self._of_a_submission(submission)
        except ApplicationError as error:
            verdict = Verdict.of_error(str(error), Trouble.IMPORT)
        verdict_file.write_text(verdict.json(), encoding="utf-8")
        return verdict

    def _of_a_submission(self, submission: Path) -> Verdict:
        if script := script_in(submission, self._settings):
            model = read_answer(self._flags.expect, OutputFormat.BYTES, self._rules)
            options = make_options(self._settings.values)
            return check_script(script, options, model, self._rules, self._note)
        _choose(submission, self._settings)
        return self._of_the_job(time_limit=0)  # --grade keeps the time itself.

    def _of_the_job(self, time_limit: float) -> Verdict:
        task_timeout = self._settings.values.get("task_timeout", TABLE["task_timeout"].default)
        whole = Deadline(time_limit)
        whole_ends_first = 0 < time_limit <= task_timeout
        loading = Deadline(0 if whole_ends_first else task_timeout)
        try:
            with whole.running():
                with loading.running():
                    job = self._make_job(self._settings)
                return check(job, self._run_job, self._flags.expect, self._rules, self._note)
        except (ApplicationError, Terminated, KeyboardInterrupt) as error:
            if whole.has_passed:
                return out_of_time(time_limit, self._credit)
            if loading.has_passed:
                problem = f"It was still being imported after {task_timeout:g} s (task_timeout)."
                return Verdict.of_error(problem, Trouble.TIMEOUT)
            if isinstance(error, ApplicationError):
                return Verdict.of_error(str(error), Trouble.IMPORT)
            raise  # it was the user who stopped us

    def _note(self, credit: Credit) -> None:
        self._credit = credit
        if self._credit_file:
            self._credit_file.write_text(json.dumps(credit))


def check_submission(
    flags: argparse.Namespace,
    settings: Settings,
    make_job: Callable[[Settings], Job],
    run_job: RunJob,
) -> bool:
    """Check a job, hand over the verdict, and return whether it passed."""
    checking = _Check(flags, settings, make_job, run_job)
    if flags.submission:
        submission, verdict_file = map(Path, flags.submission)
        return checking.for_the_gradebook(submission, verdict_file).passed
    return checking.for_the_user().passed


def _choose(submission: Path, settings: Settings) -> None:
    """Make a submission, which is a file or a folder, the job's application."""
    if "mapper" in settings.values:
        if not submission.is_dir():
            raise ApplicationError("A streaming submission is a folder that holds its scripts.")
        settings.command_folders = dict.fromkeys(COMMANDS, str(submission))
    else:
        name = os.path.basename(settings.values.get("application", "")).removesuffix(".py")
        settings.values["application"] = str(application_in(submission, name))
