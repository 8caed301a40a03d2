"""--lab-check: the result of one master or worker, or a gradebook for a folder of them.

One check keeps the whole machine busy.  So a class's submissions take turns.
"""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from mrlib.base.errors import ApplicationError, ConfigError
from mrlib.base.wording import plural, say
from mrlib.tools.grading.gradebook import write_gradebook
from mrlib.tools.grading.handins import application_in, file_named, find_submissions
from mrlib.tools.lab.master import stages as of_a_master
from mrlib.tools.lab.master.cases import STAGES as MASTERS_STAGES
from mrlib.tools.lab.results import LabResult
from mrlib.tools.lab.worker import stages as of_a_worker
from mrlib.tools.lab.worker.cases import STAGES as WORKERS_STAGES

CAN_STAGE_A_ZOMBIE = os.name == "posix"  # where a child can inherit its parent's connections

Check = Callable[[Path, Sequence[str]], LabResult]


class Lab(NamedTuple):
    stages: Collection[str]
    check: Check
    mark: Check  # for a gradebook, where the student cannot simply try again
    duration: str


LABS = {
    "master": Lab(MASTERS_STAGES, of_a_master.check, of_a_master.mark, "about half a minute"),
    "worker": Lab(WORKERS_STAGES, of_a_worker.check, of_a_worker.check, "a few seconds"),
}


def check_one(file: str, role: str, stage: str | None, as_json: bool) -> bool:
    """Print the result, and return whether it passed."""
    program = Path(file)
    if not program.is_file():
        raise ConfigError(f"--lab-check takes a {role}'s file or a folder, and there is no {file}.")
    stages = _choose_stages(role, stage)
    lab = LABS[role]
    say(
        f"Running {program.name} as a {role}, in {plural(len(stages), 'stage')}. "
        f"A right one passes them all in {lab.duration}."
    )
    result = lab.check(program.absolute(), stages)
    print(result.json() if as_json else result)
    return result.passed


def mark_all(folder: str, role: str, stage: str | None) -> None:
    stages = _choose_stages(role, stage)
    submissions = find_submissions(folder)
    say(f"Checking {plural(len(submissions), role)}. A right one takes {LABS[role].duration}.")
    rows = []
    for number, submission in enumerate(submissions, 1):
        rows.append(_row(submission, role, stages))
        say(f"Checked {number} of {len(submissions)}")
    write_gradebook(["submission", "passed", "score", *stages, "message"], rows)


def _choose_stages(role: str, stage: str | None) -> list[str]:
    """Return the stages that --stage asks for, and that this system can run."""
    known = LABS[role].stages
    if stage is not None and stage not in known:
        raise ConfigError(f"A {role} has no stage {stage}. Its stages are: {', '.join(known)}.")
    stages = [stage] if stage else list(known)
    if role == "master" and "zombie" in stages and not CAN_STAGE_A_ZOMBIE:
        reason = "This system cannot stage `zombie`, which needs Linux or macOS."
        if stage:
            raise ConfigError(reason)
        say(f"{reason} It is not counted.")
        stages.remove("zombie")
    return stages


def _row(submission: Path, role: str, stages: Sequence[str]) -> list[object]:
    try:
        program = _program_in(submission, role)
    except (ApplicationError, OSError) as error:
        return [submission.name, False, 0.0, *[False] * len(stages), error]
    result = LABS[role].mark(program.absolute(), stages)
    score = sum(result.stages.values()) / len(stages)
    message = " ".join(failure.summary() for failure in result.failures.values())
    return [submission.name, result.passed, score, *result.stages.values(), message]


def _program_in(submission: Path, role: str) -> Path:
    program = application_in(submission, role)  # which refuses notebooks, archives and twins
    if submission.is_file() or program.stem == role:
        return program
    if deeper := file_named(f"{role}.py", submission):  # That was another, such as the job to try.
        return deeper
    raise ApplicationError(f"{submission.name} holds no {role}.py.")
