"""Phrases that the narration and the report share."""

from mrlib.base.kinds import DeathKind, FaultKind, Killer, Outcome
from mrlib.base.wording import plural, shorten
from mrlib.history.events import OutputLost, WorkNotKept
from mrlib.history.state import AttemptState, JobState, StepState

# What resuming cannot know.  It is said whenever work is kept.
NOT_COMPARED = (
    "Installed packages were not compared, nor a name that the job computes and only asks "
    "about, or hands to another program. Make such a file a side file."
)


def ranges(numbers: list[int]) -> str:
    """Write 0, 1, 2, 5 as 0-2, 5."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and number == runs[-1][-1] + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return shorten(", ".join(map(_range, runs)))


def _range(run: list[int]) -> str:
    if len(run) == 1:
        return str(run[0])
    return f"{run[0]}-{run[-1]}"


def split_of(step: StepState, task: int) -> str:
    """Every step's parts have the same names, so say whose they are."""
    split = step.mappers.inputs[task]
    return f"{split}, from step {step.number - 1}" if step.number > 1 else split


def countdown(state: AttemptState, job: JobState) -> str:
    """Return nothing unless the attempt is running, and stands still."""
    still = state.still_for(job.now)
    if state.outcome is not Outcome.RUNNING or not still:
        return ""
    if timeout := job.step.options.task_timeout:
        return f"no progress for {still:.0f} s, of the {timeout:g} allowed"
    return f"no progress for {still:.0f} s"


def must_run_again(event: WorkNotKept) -> str:
    tasks = plural(event.tasks, f"finished {event.phase} task")
    sentence = f"{tasks} must run again, because {event.reason}."
    if event.could_be_trusted:
        sentence += " If you know that this makes no difference, resume with trust_edits next time."
    return sentence


# What each injected fault shows.
LESSONS = {
    FaultKind.KILL: "The master will kill it in the middle of its work.",
    FaultKind.TEAR: "The master will kill it when its output is half written.",
    FaultKind.SLOW: "It will take some seconds longer, like a straggler.",
    FaultKind.HANG: "It will hang on purpose.",
    FaultKind.DROP: "It will finish its task, but its reply will be lost.",
    FaultKind.LOSE: "After it has won, one of its files will be lost.",
}


def explain_death(state: AttemptState) -> str:
    """Say what the message of a dead attempt cannot."""
    if state.killer is Killer.BUTTON:
        return "Someone killed it with the Kill button on the live page."
    if state.death is DeathKind.UNHEARD:
        return (
            "The task was done and its files were written, but the master cannot know that. So "
            "to finish, the call must run twice. Only one attempt's files can be in the answer."
        )
    return ""


def explain_loss(event: OutputLost) -> str:
    return (
        f"The output of {event.attempt.name} is lost ({event.reason}), so that task must run "
        "again, though it had finished. So must the reducers, since it may give other pairs."
    )
