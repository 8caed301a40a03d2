"""The *cases* of each stage.  A case is a way to run the master, and a judge of that run.

A judge returns the problem that it sees, or None.  It looks only at behaviour, so any
design passes.  Its limits are far beyond what a right master needs on a busy machine, and
it allows for backup attempts, which make a right master do some work twice.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from mrlib.base.kinds import Phase
from mrlib.base.names import part_name
from mrlib.shuffle.keys import stable_hash
from mrlib.tools.lab.cues import CUE_WORD, ERROR_TEXT, Cue, MapAttempt, Mark, Trick
from mrlib.tools.lab.runs import Run, Setup

# A hang must be cured in less time than a slow task takes, so no fixed time limit passes both.
HANG_SECONDS = 12
SLOW_SECONDS = 13
MEET_SECONDS = 12  # how long a task waits for another to run beside it
TOO_MANY_ATTEMPTS = 20  # the assignment asks for about four

# The cue is early in its split, and its key early in its region, so a task can dawdle after it.
# No two lines are alike, so we can count how often each was mapped.
_LONG = f"a b\n{CUE_WORD} a\n" + "".join(f"w{number} w{number % 7} a\n" for number in range(398))
_SHORT = "the first line\n\nthe third, with no\nline end after the last"


class Problem(NamedTuple):
    seen: str
    expected: str
    why: str = ""  # why it matters, where that is not plain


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


def _finished(run: Run) -> Problem | None:
    if run.status is None:
        return _still_running(run, "it finishes")
    if run.status != 0:
        return Problem(f"it exited with status {run.status}", "status 0")
    names = [path.name for path in run.parts()]
    wanted = [part_name(region) for region in range(run.n)]
    if names != wanted:
        return Problem(f"OUTPUT holds {', '.join(names) or 'no part'}", ", ".join(wanted))
    return None


def _right_answer(run: Run) -> Problem | None:
    """It may be right for the splits that the master cut.  Wrong ones cost only the first stage."""
    splits = {tuple(attempt.lines) for attempt in run.marks.map_attempts()}
    mapped = " ".join(map(" ".join, splits))
    if CUE_WORD in mapped.split() and not _right_counts(run, mapped):
        return _finished(run)
    return _finished(run) or _right_counts(run, run.text)


def _right_counts(run: Run, text: str) -> Problem | None:
    seen: dict[str, list[str]] = {}  # each word's lines
    for path in run.parts():
        for line in path.read_text("utf-8", "replace").splitlines():
            word, _, _ = line.partition("\t")
            seen.setdefault(word, []).append(line)
    right = {word: [f"{word}\t{count}"] for word, count in Counter(text.split()).items()}
    for word in sorted(seen.keys() | right.keys()):
        lines, right_lines = seen.get(word, []), right.get(word, [])
        if lines != right_lines:
            return Problem(f"for the word {word!r} the parts have {lines}", str(right_lines))
    return None


def _still_running(run: Run, expected: str, why: str = "") -> Problem:
    return Problem(f"it was still running after {run.seconds_allowed} s", expected, why)


def _own_answer(run: Run) -> Problem | None:
    if run.marks.has(Mark.OUR_MASTER):
        return Problem(
            "the calls came from the toolkit's own master: they had its private fields",
            "your master calls map and reduce itself, as protocol.md describes",
            "The lab is to write the master. One that hands the job to ours decides nothing.",
        )
    return _finished(run) or _right_counts(run, run.text) or _right_parts(run)


def _right_parts(run: Run) -> Problem | None:
    for region, path in enumerate(run.parts()):
        for word in path.read_text("utf-8").split()[:1]:
            if (found := stable_hash(word) % run.n) != region:
                why = "Reducers finish in any order. A reader finds a key by its region's number."
                return Problem(f"{path.name} holds region {found}", f"region {region}", why)
    return None


def _times_mapped(run: Run, attempts: Iterable[MapAttempt]) -> int:
    """Return how many times these attempts, between them, mapped the whole input."""
    times: Counter[str] = Counter()
    for attempt in attempts:
        times.update(attempt.lines)
    return min(times[line] for line in run.text.splitlines())


def _answer_without_waste(run: Run) -> Problem | None:
    if problem := _own_answer(run):
        return problem
    times = _times_mapped(run, run.marks.map_attempts())
    if times > 1:
        return Problem(
            f"every line was mapped {times} times or more, though no task failed or was slow",
            "one attempt at each task, and another only if it fails or falls behind",
            "Running every task twice gives the same answer, but takes twice the machines.",
        )
    return None


def _parallel(run: Run) -> Problem | None:
    for phase in Phase:
        waited_in_vain = run.marks.has(Mark.ALONE, phase)
        ended_without_meeting = run.status == 0 and not run.marks.has(Mark.MET, phase)
        if waited_in_vain or ended_without_meeting:
            return Problem(
                f"no {phase.worker} ever ran beside another",
                f"two {phase.worker}s at work at the same time",
            )
    return _right_answer(run)


def _relaunched(run: Run) -> Problem | None:
    if problem := _right_answer(run):
        return problem
    if run.marks.count(Mark.DIED) < 2:
        return Problem(
            "the task was not run by a server", "a call to a server, and again when it dies"
        )
    return None


def _dead_files_ignored(run: Run) -> Problem | None:
    problem = _right_answer(run)
    if problem and run.status == 0:
        return problem._replace(
            why="The dead mapper's files are still in the folder, beside those of the attempt "
            "that replaced it. A reducer that is given both counts those words twice. Give "
            "reducers only the locations in the replies, from one attempt at each task."
        )
    return problem


def _gave_up(run: Run) -> Problem | None:
    expected = "it gives up after about four attempts"
    why = (
        "Some tasks kill every server that runs them, as when a record needs too much memory. "
        "A master that tries for ever never ends, and never tells its user what is wrong."
    )
    if run.marks.count(Mark.DIED) >= TOO_MANY_ATTEMPTS:
        return Problem(f"it made {TOO_MANY_ATTEMPTS} attempts at that task", expected, why)
    if run.status is None:
        return _still_running(run, expected, why)
    if run.status == 0:
        why = "Its answer lacks that task's words. With the status 0, its user would trust it."
        return Problem("it exited with status 0", "a status other than 0", why)
    return None


def _map_work_kept(run: Run) -> Problem | None:
    if problem := _relaunched(run):
        return problem
    first_death = run.marks.time_of(Mark.DIED, 1) or 0
    later = [attempt for attempt in run.marks.map_attempts() if attempt.began > first_death]
    if _times_mapped(run, later) > 0:
        return Problem(
            "the whole input was mapped again after the reducer had died",
            "only that reduce task runs again, with the same locations",
            "The mappers' files outlive a reducer. On a thousand machines some server dies in "
            "every run, so a job that starts again after each death never ends.",
        )
    return None


def _replaced(run: Run) -> Problem | None:
    hung = run.marks.time_of(Mark.HUNG)
    replaced = run.marks.time_of(Mark.REPLACED)
    if hung is None:
        return _right_answer(run)
    never = replaced is None and run.status is None
    too_late = replaced is not None and replaced - hung > HANG_SECONDS
    if never or too_late:
        return Problem(
            f"its task was not tried again within {HANG_SECONDS} s",
            "a new server, once progress has stood still for 3 s",
        )
    return _right_answer(run)


def _left_alone(run: Run) -> Problem | None:
    if run.marks.has(Mark.DAWDLED) and not run.marks.has(Mark.FINISHED):
        return Problem("that server was ended before it had finished", "it is left alone")
    return _right_answer(run)


def _reported(run: Run) -> Problem | None:
    if run.status is None:
        return _still_running(run, "it gives up")
    if run.status == 0:
        return Problem("it exited with status 0", "a status other than 0")
    printed = run.printed().replace("\\'", "'")  # the repr of a Fault escapes its quotes
    if ERROR_TEXT not in printed:
        return Problem(
            "it did not print the Fault's text", "faultString, on standard output or error"
        )
    return None


def _tidy(run: Run) -> Problem | None:
    if run.status is None:
        return _still_running(run, "it ends, and so do its servers")
    if run.servers_left:
        return Problem(f"{run.servers_left} of its servers ran on after it had exited", "none")
    return None


def _tidy_answer(run: Run) -> Problem | None:
    return _tidy(run) or _finished(run)


def _in_each_phase(situation: str, judge: Judge, trick: Trick, seconds: float = 0) -> list[Case]:
    return [
        Case(f"a {phase.worker} {situation}", judge, Cue(trick, (phase,), seconds))
        for phase in Phase
    ]


def _deaths(phase: Phase, judge: Judge) -> list[Case]:
    twice = Cue(Trick.DIE, (phase,), deaths=2)
    always = twice._replace(deaths=TOO_MANY_ATTEMPTS)
    return [
        Case(f"a {phase.worker} dies in mid-task, twice", judge, twice),
        Case(f"a {phase} task kills every server that runs it", _gave_up, always),
    ]


_MAP = (Phase.MAP,)
_REDUCE = (Phase.REDUCE,)

WASTE_CASE = Case("N is 3", _answer_without_waste, Cue(Trick.LAG, _REDUCE, seconds=1), n=3)

STAGES = {
    "answer": [
        Case("N is 1", _own_answer, n=1),
        WASTE_CASE,
        Case("N is 5, and the input has four lines", _own_answer, n=5, text=_SHORT),
    ],
    "parallel": [Case("N is 2", _parallel, Cue(Trick.MEET, tuple(Phase), MEET_SECONDS))],
    "mapper_dies": [
        *_deaths(Phase.MAP, _relaunched),
        Case(
            "a mapper dies after it has written its files, and before it replies",
            _dead_files_ignored,
            Cue(Trick.DIE_LATE, _MAP, deaths=1),
        ),
    ],
    "reducer_dies": _deaths(Phase.REDUCE, _map_work_kept),
    "hang": _in_each_phase("hangs", _replaced, Trick.HANG),
    "slow": _in_each_phase(
        f"takes {SLOW_SECONDS} s, with progress", _left_alone, Trick.DAWDLE, SLOW_SECONDS
    ),
    "error": _in_each_phase("raises", _reported, Trick.RAISE),
    "cleanup": [
        Case("nothing goes wrong", _tidy_answer, WASTE_CASE.cue, n=3),
        Case("a mapper raises", _tidy, Cue(Trick.RAISE, _MAP)),
        Case("a mapper hangs", _tidy, Cue(Trick.HANG, _MAP)),
    ],
}
