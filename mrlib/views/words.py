"""Phrases that the narration and the report share."""

from mrlib.base.errors import plural, shorten
from mrlib.history.events import WorkNotKept

# What resuming cannot know.  It is said whenever work is kept.
NOT_COMPARED = (
    "Installed packages, and files that your code opens while it runs, were not compared. "
    "Make such a file a side file."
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


def must_run_again(event: WorkNotKept) -> str:
    tasks = plural(event.tasks, f"finished {event.phase} task")
    sentence = f"{tasks} must run again, because {event.reason}."
    if event.could_be_trusted:
        sentence += " If you know that this makes no difference, resume with trust_edits next time."
    return sentence
