"""A word count that misbehaves on cue, to test a master.

The check copies this file into the folder of each run, and gives the copy to the master
as its application.  So this code runs inside the master's servers, however they were
launched.  It reads its cue from that folder, and leaves marks of what happened.
"""

import inspect
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import FrameType

from mrlib.base.api import Mapper, Reducer
from mrlib.base.kinds import Phase
from mrlib.tools.lab.master.cues import CUE_WORD, ERROR_TEXT, Attempt, Cue, Mark, Marks, Trick
from mrlib.tools.lab.master.deaths import (
    FOR_EVER,
    die_now,
    die_on_return,
    freeze,
    leave_a_child_on_the_line,
)

PAUSE = 0.2  # for one record or key.  It is short, so that progress grows while a task waits.
HEAD_START = 1  # seconds by which the first attempt that dawdles beats any backup


class Probe(Mapper, Reducer):
    def before_map(self) -> None:
        self.begin(Phase.MAP)
        lines = Path(__file__).with_name("input.txt").read_text().splitlines()
        self.line_numbers = {line: number for number, line in enumerate(lines)}

    def map(self, key: str, value: str) -> Iterator[tuple[str, int]]:
        """A word's value is the number of its line, so that reduce can see their order."""
        self.items.append(value)
        self.act(is_cue=CUE_WORD in value.split())
        for word in value.split():
            yield word, self.line_numbers.get(value, 0)

    def after_map(self) -> None:
        self.end()

    def before_reduce(self) -> None:
        self.begin(Phase.REDUCE)
        if self.cue.trick is Trick.LAG and served_call(Phase.REDUCE).f_locals["region"] == 0:
            self.dawdle_until = time.monotonic() + self.cue.seconds

    def reduce(self, key: str, values: Sequence[int]) -> Iterator[tuple[str, int]]:
        self.items.append(key)
        self.act(is_cue=key == CUE_WORD)
        if list(values) != sorted(values):
            self.marks.leave(Mark.DISORDER)
        yield key, len(values)

    def after_reduce(self) -> None:
        self.end()

    def begin(self, phase: Phase) -> None:
        folder = Path(__file__).parent
        self.phase = phase
        self.marks = Marks(folder)
        self.cue = Cue.load(folder)
        self.began = time.time()
        self.name = f"{phase}-{os.getpid()}"
        self.items: list[str] = []
        self.dawdle_until = 0.0
        self.is_first_to_dawdle = False

        # A student may number tasks too.  But only our own master sends the application as
        # code, or else, with engine=inline, has it at hand and names no file.
        job = served_call(phase).f_locals["job"]
        names_no_file = not job["application"].endswith(".py")
        if "task" in job and ("code" in job or names_no_file):
            self.marks.leave(Mark.OUR_MASTER)

    def end(self) -> None:
        self.marks.note_attempt(self.phase, Attempt(self.began, self.items))
        self.marks.remove(Mark.INSIDE, self.name)
        if self.is_first_to_dawdle:
            self.marks.leave(Mark.FINISHED)

    def act(self, is_cue: bool) -> None:
        """Misbehave on one record or key, if the cue says so."""
        if self.phase not in self.cue.phases:
            return
        if self.cue.trick is Trick.MEET:
            self.wait_for_company()
        elif self.cue.trick is Trick.DIE_ONCE:
            self.die_once()
        elif is_cue:
            self.play_trick()
        if time.monotonic() < self.dawdle_until:
            time.sleep(PAUSE)

    def wait_for_company(self) -> None:
        marks, phase = self.marks, self.phase
        if marks.has(Mark.MET, phase) or marks.has(Mark.ALONE, phase):
            return
        marks.leave(Mark.INSIDE, self.name)
        if marks.count(Mark.INSIDE, phase) > 1:
            marks.leave(Mark.MET, phase)
        elif time.time() - self.began > self.cue.seconds:
            marks.leave(Mark.ALONE, phase)
        time.sleep(PAUSE)

    def die_once(self) -> None:
        """A task is known by its first line."""
        if len(self.items) == 1 and self.marks.leave(Mark.BEGUN, self.items[0]):
            die_now(self.cue, self.marks)

    def hang(self) -> None:
        if not self.marks.leave_next(Mark.HUNG, self.cue.times):
            self.marks.leave(Mark.REPLACED)
            return
        if self.cue.trick is Trick.FREEZE:
            freeze()
        if self.cue.trick is Trick.HAUNT:
            leave_a_child_on_the_line()
        time.sleep(FOR_EVER)

    def play_trick(self) -> None:
        match self.cue.trick:
            case Trick.DIE:
                die_now(self.cue, self.marks)
            case Trick.DIE_LATE:
                die_on_return(served_call(self.phase), self.cue, self.marks)
            case Trick.HANG | Trick.FREEZE | Trick.HAUNT:
                self.hang()
            case Trick.LAG if self.phase is Phase.MAP:
                self.dawdle_until = time.monotonic() + self.cue.seconds
            case Trick.DAWDLE:
                self.is_first_to_dawdle = self.marks.leave(Mark.DAWDLED)
                self.dawdle_until = time.monotonic() + self.cue.seconds
                if not self.is_first_to_dawdle:
                    self.dawdle_until += HEAD_START
            case Trick.RAISE:
                raise ValueError(ERROR_TEXT)


def served_call(phase: Phase) -> FrameType:
    """Return the frame of the server's own map(job, ...) or reduce(job, ...), which called us."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name == phase and "job" in frame.f_locals:
            return frame
        frame = frame.f_back
    raise RuntimeError("The lab's application must be run by a mapper_server or a reducer_server.")
