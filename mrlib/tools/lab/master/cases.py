"""The *cases* of each stage.  A case is a way to run the master, and a judge of that run."""

from collections.abc import Callable
from typing import NamedTuple

from mrlib.base.kinds import Phase
from mrlib.tools.lab.master import judges
from mrlib.tools.lab.master.cues import CUE_WORD, Cue, Trick
from mrlib.tools.lab.master.runs import Run, Setup
from mrlib.tools.lab.results import Problem

# A hang must be cured in less time than a slow task takes, so no fixed time limit passes both.
SLOW_SECONDS = judges.HANG_SECONDS + 1
MEET_SECONDS = 12  # how long a task waits for another to run beside it
TOO_MANY_DEATHS = 20  # the assignment asks for about four attempts
TOO_MANY_HANGS = 8  # fewer, since each takes seconds

# The cue is early in its split, and its key early in its region, so a task can dawdle after it.
# No two lines are alike, so we can count how often each was mapped.
_LONG = f"a b\n{CUE_WORD} a\n" + "".join(f"w{number} w{number % 7} a\n" for number in range(398))
_SHORT = "the first line\n\nthe third, with no\nline end after the last"


Judge = Callable[[Run], Problem | None]


class Case(NamedTuple):
    situation: str  # it follows the word "when"
    judge: Judge
    cue: Cue = Cue()
    n: int = 2
    text: str = _LONG

    @property
    def setup(self) -> Setup:
        return Setup(self.text, self.n, self.cue)


def _in_each_phase(situation: str, judge: Judge, cue: Cue) -> list[Case]:
    return [
        Case(f"a {phase.worker} {situation}", judge, cue._replace(phases=(phase,)))
        for phase in Phase
    ]


def _deaths(phase: Phase, judge: Judge) -> list[Case]:
    twice = Cue(Trick.DIE, (phase,), times=2)
    always = twice._replace(times=TOO_MANY_DEATHS)
    return [
        Case(f"a {phase.worker} dies in mid-task, twice", judge, twice),
        Case(f"a {phase} task kills every server that runs it", judges.gave_up, always),
    ]


_MAP = (Phase.MAP,)
_BOTH = tuple(Phase)

WASTE_CASE = Case("N is 3", judges.answer_without_waste, Cue(Trick.LAG, _BOTH, seconds=1), n=3)

STAGES = {
    "answer": [
        Case("N is 1", judges.own_answer, n=1),
        WASTE_CASE,
        Case("N is 5, and the input has four lines", judges.own_answer, n=5, text=_SHORT),
        Case("N is 2, and the input has one word", judges.own_answer, text="alone\n"),
    ],
    "parallel": [Case("N is 2", judges.parallel, Cue(Trick.MEET, _BOTH, MEET_SECONDS))],
    "mapper_dies": [
        *_deaths(Phase.MAP, judges.relaunched),
        Case(
            "a mapper dies after it has written its files, and before it replies",
            judges.dead_files_ignored,
            Cue(Trick.DIE_LATE, _MAP, times=1),
        ),
        Case(
            "N is 5, and each map task dies once",
            judges.counts_by_task,
            Cue(Trick.DIE_ONCE, _MAP, times=8),
            n=5,
        ),
    ],
    "reducer_dies": _deaths(Phase.REDUCE, judges.map_work_kept),
    "hang": [
        *_in_each_phase("hangs, twice", judges.replaced, Cue(Trick.HANG, times=2)),
        Case(
            "a map task hangs on every server that runs it",
            judges.gave_up,
            Cue(Trick.HANG, _MAP, times=TOO_MANY_HANGS),
        ),
    ],
    "slow": _in_each_phase(
        f"takes {SLOW_SECONDS} s, with progress",
        judges.left_alone,
        Cue(Trick.DAWDLE, seconds=SLOW_SECONDS),
    ),
    "error": _in_each_phase("raises", judges.reported, Cue(Trick.RAISE)),
    "cleanup": [
        Case("nothing goes wrong", judges.tidy_answer, WASTE_CASE.cue, n=3),
        Case("a mapper raises", judges.tidy, Cue(Trick.RAISE, _MAP)),
        Case("a reducer raises", judges.tidy, Cue(Trick.RAISE, (Phase.REDUCE,))),
        Case("a mapper hangs", judges.tidy, Cue(Trick.HANG, _MAP, times=2)),
    ],
    "zombie": [
        *_in_each_phase("stops answering status()", judges.replaced, Cue(Trick.FREEZE, times=1)),
        *_in_each_phase(
            "hangs, and to kill it does not end its call",
            judges.replaced,
            Cue(Trick.HAUNT, times=1),
        ),
    ],
}
