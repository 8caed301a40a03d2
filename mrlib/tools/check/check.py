"""--check: finding jobs that are wrong only when they are distributed.

Each step is first run sequentially, and then goes through the trials of checker.py.  A pipeline
is then tried as a whole, and last the answer is compared with the model, if there is one.
"""

import os
from collections.abc import Callable

from mrlib.application.pipelines import stages_of
from mrlib.base.errors import ApplicationError, ConfigError, MapReduceError
from mrlib.base.kinds import OutputFormat
from mrlib.job.from_python import RunJob
from mrlib.job.job import Job
from mrlib.job.result import JobResult
from mrlib.tools.check.answers import Rules, read_answer
from mrlib.tools.check.checker import USUAL_RULES, Checker
from mrlib.tools.check.credit import Credit
from mrlib.tools.check.trials import Trials, next_step
from mrlib.tools.check.verdicts import Finding, Verdict


def check(
    job: Job,
    run_job: RunJob,
    expect: str | os.PathLike[str] | None = None,
    rules: Rules = USUAL_RULES,
    on_credit: Callable[[Credit], None] | None = None,
) -> Verdict:
    """`on_credit` is told the score before any trial, in case one of those never ends."""
    output_format = job.options.output_format
    if expect is not None:
        refuse_output_with_no_text(output_format)
    model = None if expect is None else read_answer(expect, output_format, rules)
    verdict = Verdict()
    with Trials(run_job) as trials:
        checkers, error = _run_sequentially(job, trials, verdict)
        if model is not None:
            credit = Credit.of_no_answer(model)
            if not error:
                answer = read_answer(checkers[-1].reference.output, output_format, rules)
                credit = Credit.of(model, answer, rules)
            credit.add_to(verdict)
            if on_credit:
                on_credit(credit)

        for checker in checkers:
            checker.check_step()
            if not verdict.passed:
                return verdict
        if error:
            verdict.trials.clear()
            verdict.failures.append(error)
            return verdict
        if len(checkers) > 1:
            checkers[-1].check_pipeline(job)
        if model is not None and verdict.passed:
            checkers[-1].check_against(model, output_format, rules)
    return verdict


def refuse_output_with_no_text(output_format: OutputFormat) -> None:
    if output_format == OutputFormat.PAIRS:
        raise ConfigError("A model answer is compared with text, and output_format=pairs has none.")


def _run_sequentially(
    job: Job, trials: Trials, verdict: Verdict
) -> tuple[list[Checker], Finding | None]:
    """Return a checker for each step that ran, and the error of one that did not."""
    checkers: list[Checker] = []
    references: list[JobResult] = []
    for _ in stages_of(job.application):
        name, step = next_step(job, references)
        try:
            checkers.append(Checker(step, name, trials, verdict))
        except MapReduceError as error:
            if isinstance(error, ConfigError) and not isinstance(error, ApplicationError):
                raise  # The mistake is the checker's own, and not the application's.
            subject = f"In {name}, the job" if name else "The job"
            message = f"{subject} fails even sequentially.\n{error}"
            return checkers, Finding("error", message, detail=error.trouble)
        references.append(checkers[-1].reference)
    return checkers, None
