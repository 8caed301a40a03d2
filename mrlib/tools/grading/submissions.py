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

    verdict = _verdict(flags, settings, make_job, run_job, note, earned)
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
    earned: list[Credit],
) -> Verdict:
    task_timeout = settings.values.get("task_timeout", TABLE["task_timeout"].default)
    time_limit = 0 if flags.submission else flags.time_limit or 0  # --grade keeps the time itself.
    whole = Deadline(time_limit)
    whole_ends_first = 0 < time_limit <= task_timeout
    loading = Deadline(0 if whole_ends_first else task_timeout)
    try:
        if flags.submission:
            submission = Path(flags.submission[0])
            if script := script_in(submission, settings):
                model = read_answer(flags.expect, OutputFormat.BYTES, rules_in(flags))
                options = make_options(settings.values)
                return check_script(script, options, model, rules_in(flags), on_credit)
            _choose(submission, settings)
        with whole.running():
            with loading.running():
                job = make_job(settings)
            return check(job, run_job, flags.expect, rules_in(flags), on_credit)
    except (ApplicationError, Terminated, KeyboardInterrupt) as error:
        if whole.has_passed:
            return out_of_time(time_limit, earned[0] if earned else None)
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
