"""--lab-check FOLDER: a gradebook for a class.

One check keeps the whole machine busy, and judges by the clock.  So the submissions take turns.
"""

from collections.abc import Sequence
from pathlib import Path

from mrlib.base.errors import ApplicationError
from mrlib.base.wording import plural, say
from mrlib.tools.grading.gradebook import write_gradebook
from mrlib.tools.grading.handins import application_in, find_submissions
from mrlib.tools.lab.stages import choose_stages, run_stages


def mark_masters(folder: str, stage: str | None) -> None:
    stages = choose_stages(stage)
    submissions = find_submissions(folder)
    say(f"Checking {plural(len(submissions), 'master')}. Each usually takes half a minute.")
    rows = []
    for number, submission in enumerate(submissions, 1):
        rows.append(_row(submission, stages))
        say(f"Checked {number} of {len(submissions)}")
    write_gradebook(["submission", "passed", "score", *stages, "message"], rows)


def _row(submission: Path, stages: Sequence[str]) -> list[object]:
    try:
        master = _master_in(submission)
    except (ApplicationError, OSError) as error:
        return [submission.name, False, 0.0, *[False] * len(stages), error]
    result = run_stages(master, stages)
    score = sum(result.stages.values()) / len(stages)
    message = " ".join(failure.summary() for failure in result.failures.values())
    return [submission.name, result.passed, score, *result.stages.values(), message]


def _master_in(submission: Path) -> Path:
    master = application_in(submission, "master")
    if submission.is_dir() and master.name != "master.py":  # such as the lab's job to try
        raise ApplicationError(f"{submission.name} holds no master.py.")
    return master
