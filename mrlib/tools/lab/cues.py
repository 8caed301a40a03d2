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
    HANG = "hang"
    DAWDLE = "dawdle"  # take long, but make progress
    LAG = "lag"  # the first reducer dawdles, so that it is not the first to finish
    RAISE = "raise"


class Cue(NamedTuple):
    trick: Trick = Trick.NONE
    phases: tuple[Phase, ...] = ()
    seconds: float = 0  # how long to wait, or to dawdle
    deaths: int = 0  # how many attempts die.  The next one lives.

    def save(self, folder: Path) -> None:
        (folder / "cue.json").write_text(json.dumps(self), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Cue":
        trick, phases, seconds, deaths = json.loads((folder / "cue.json").read_bytes())
        return cls(Trick(trick), tuple(map(Phase, phases)), seconds, deaths)


class Mark(Word):
    """Something that the probe saw.  A mark's `label` tells it from others of its kind."""

    OUR_MASTER = "our_master"  # a call came from the toolkit's own master
    INSIDE = "inside"  # a task is waiting to meet another
    MET = "met"
    ALONE = "alone"  # it waited in vain
    DIED = "died"
    HUNG = "hung"
    REPLACED = "replaced"  # another attempt got as far as the one that hung
    DAWDLED = "dawdled"
    FINISHED = "finished"  # the first attempt that dawdled got to its end


class MapAttempt(NamedTuple):
    """An attempt that mapped the whole of its split."""

    began: float
    lines: list[str]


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

    def note_map_attempt(self, attempt: MapAttempt) -> None:
        path = self._folder / f"attempt-{os.urandom(8).hex()}"
        path.write_text(json.dumps(attempt), encoding="utf-8")

    def map_attempts(self) -> Iterator[MapAttempt]:
        for path in self._folder.glob("attempt-*"):
            try:
                yield MapAttempt(*json.loads(path.read_bytes()))
            except ValueError:  # its server was killed as it wrote
                continue

    def _path(self, mark: Mark, label: object) -> Path:
        return self._folder / f"{mark}-{label}"
