"""What the check tells the probe, and what the probe tells the check.

The probe runs in servers that the student's master launches, so the two never meet.
They share a folder.  Before a run, the check writes a *cue* there, which says how to
misbehave.  During the run, the probe leaves *marks* there, which say what happened.
"""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mrlib.base.kinds import Phase, Word

CUE_WORD = "cue"  # the probe misbehaves on the line, or the key, that has this word
ERROR_TEXT = "the lab's cue was heard"


class Trick(Word):
    NONE = "none"
    MEET = "meet"  # wait until another task runs at the same time
    DIE = "die"  # in the middle of the task
    DIE_LATE = "die_late"  # with the task's files written, but before the reply
    DIE_ONCE = "die_once"  # every task does, at its first record
    HANG = "hang"
    FREEZE = "freeze"  # hang, and do not answer status() either
    HAUNT = "haunt"  # hang, with a child that keeps the call open after the server is killed
    DAWDLE = "dawdle"  # take long, but make progress
    LAG = "lag"  # the first task dawdles, so that it is not the first to finish
    RAISE = "raise"


class Cue(NamedTuple):
    trick: Trick = Trick.NONE
    phases: tuple[Phase, ...] = ()
    seconds: float = 0  # how long to wait, or to dawdle
    times: int = 0  # how many attempts die, or hang.  The next one does not.

    def save(self, folder: Path) -> None:
        (folder / "cue.json").write_text(json.dumps(self), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Cue":
        trick, phases, seconds, times = json.loads((folder / "cue.json").read_bytes())
        return cls(Trick(trick), tuple(map(Phase, phases)), seconds, times)


class Mark(Word):
    """Something that the probe saw.  A mark's `label` tells it from others of its kind."""

    OUR_MASTER = "our_master"  # a call came from the toolkit's own master
    DISORDER = "disorder"  # a key's values came in another order than the input's
    INSIDE = "inside"  # a task is waiting to meet another
    MET = "met"
    ALONE = "alone"  # it waited in vain
    BEGUN = "begun"  # a task has had an attempt
    DIED = "died"
    HUNG = "hung"
    REPLACED = "replaced"  # another attempt got as far as those that hung
    DAWDLED = "dawdled"
    FINISHED = "finished"  # the first attempt that dawdled got to its end


class Attempt(NamedTuple):
    """An attempt that got to the end of its task."""

    began: float
    items: list[str]  # its lines, or its keys


class Marks:
    """The marks of one run.  Each is a file, so it outlives the server that left it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "marks"
        self._folder.mkdir(exist_ok=True)

    def leave(self, mark: Mark, label: object = "") -> bool:
        """Leave a mark, unless it is there.  If many servers try, just one is told True."""
        try:
            with open(self._path(mark, label), "x") as file:
                file.write(str(time.time()))
        except FileExistsError:
            return False
        return True

    def remove(self, mark: Mark, label: object) -> None:
        self._path(mark, label).unlink(missing_ok=True)

    def has(self, mark: Mark, label: object = "") -> bool:
        return self._path(mark, label).exists()

    def count(self, mark: Mark, label_start: str = "") -> int:
        return len(list(self._folder.glob(f"{mark}-{label_start}*")))

    def time_of(self, mark: Mark, label: object = "") -> float | None:
        try:
            return float(self._path(mark, label).read_text())
        except (OSError, ValueError):  # it is not there, or its server was killed as it wrote
            return None

    def leave_next(self, mark: Mark, most: int) -> bool:
        """Leave the next of a series that is labelled 1, 2, 3...  Tell whether there was room."""
        return any(self.leave(mark, number) for number in range(1, most + 1))

    def note_attempt(self, phase: Phase, attempt: Attempt) -> None:
        path = self._folder / f"attempt-{phase}-{os.urandom(8).hex()}"
        path.write_text(json.dumps(attempt), encoding="utf-8")

    def attempts(self, phase: Phase) -> Iterator[Attempt]:
        for path in self._folder.glob(f"attempt-{phase}-*"):
            try:
                yield Attempt(*json.loads(path.read_bytes()))
            except ValueError:  # its server was killed as it wrote
                continue

    def _path(self, mark: Mark, label: object) -> Path:
        return self._folder / f"{mark}-{label}"
