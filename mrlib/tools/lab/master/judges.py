"""The *judges* of a run of a master.  Each returns the problem that it sees, or None.

A judge looks only at behaviour, so any design passes.  Its limits are far beyond what a right
master needs on a busy machine, and it allows for backup attempts, which make a right master do
some work twice.
"""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import chain, pairwise

from mrlib.base.kinds import Phase
from mrlib.base.names import part_name
from mrlib.shuffle.keys import stable_hash
from mrlib.tools.lab.master.cues import CUE_WORD, ERROR_TEXT, Attempt, Mark, Trick
from mrlib.tools.lab.master.runs import Run
from mrlib.tools.lab.results import Problem

HANG_SECONDS = 12  # in which a hang must be cured

_WHY_REPLACE = {
    Trick.HANG: "Any attempt may hang, the second as well as the first. One task that is never "
    "replaced holds up the whole job.",
    Trick.FREEZE: "A machine that is swapping, or cut off, answers nothing. If the thread that "
    "waits for status() is the one that watches the time, nobody is watching.",
    Trick.HAUNT: "You cannot kill a machine that the network has cut off, so its call may never "
    "end. A master must give the call up, go on, and exit without it.",
}


def _unfinished(run: Run) -> Problem | None:
    if run.status is None:
        return _still_running(run, "it finishes")
    if run.status != 0:
        return Problem(f"it exited with status {run.status}", "status 0")
    names = [path.name for path in run.parts()]
    wanted = [part_name(region) for region in range(run.n)]
    if names != wanted:
        return Problem(f"OUTPUT holds {', '.join(names) or 'no part'}", ", ".join(wanted))
    return None


def right_answer(run: Run) -> Problem | None:
    """Judge the answer, but not the splits, so that wrong splits cost only the first stage.

    So the counts may also be those of the lines that the master did give to its mappers.  But
    those must hold CUE_WORD, which sets off a stage's fault.  Or else it has dodged the stage.
    """
    if problem := _unfinished(run):
        return problem
    splits = {tuple(attempt.items) for attempt in run.marks.attempts(Phase.MAP)}
    mapped = " ".join(chain.from_iterable(splits))
    has_met_the_fault = CUE_WORD in mapped.split()
    if has_met_the_fault and _wrong_count(run, mapped) is None:
        return None
    return _wrong_count(run, run.text)


def _wrong_count(run: Run, text: str) -> Problem | None:
    seen: dict[str, list[str]] = {}  # each word's lines
    for path in run.parts():
        for line in path.read_text("utf-8", "replace").splitlines():
            word, _, _ = line.partition("\t")
            seen.setdefault(word, []).append(line)
    counts = Counter(text.split())
    right = {word: [f"{word}\t{counts[word]}"] for word in counts}
    for word in sorted(seen.keys() | right.keys()):
        lines, right_lines = seen.get(word, []), right.get(word, [])
        if lines != right_lines:
            return Problem(f"for the word {word!r} the parts have {lines}", str(right_lines))
    return None


def _still_running(run: Run, expected: str, why: str = "") -> Problem:
    return Problem(f"it was still running after {run.seconds_allowed} s", expected, why)


def own_answer(run: Run) -> Problem | None:
    if run.marks.has(Mark.OUR_MASTER):
        return Problem(
            "the calls came from the toolkit's own master: they had its private fields",
            "your master calls map and reduce itself, as protocol.md describes",
            "The lab is to write the master. One that hands the job to ours decides nothing.",
        )
    return _unfinished(run) or _wrong_count(run, run.text) or _wrong_part(run) or _disorder(run)


def _disorder(run: Run) -> Problem | None:
    if run.marks.has(Mark.DISORDER):
        return Problem(
            "a key's values reached reduce in another order than the input's",
            "the locations are listed in the order of the splits, and those in the input's",
            "Mappers finish in any order. If that decides the order of the values, a reduce that "
            "keeps the first value, or joins them, gives another answer in every run.",
        )
    return None


def _wrong_part(run: Run) -> Problem | None:
    for region, path in enumerate(run.parts()):
        for word in path.read_text("utf-8").split()[:1]:
            if (found := stable_hash(word) % run.n) != region:
                why = "Reducers finish in any order. A reader finds a key by its region's number."
                return Problem(f"{path.name} holds region {found}", f"region {region}", why)
    return None


def _times_mapped(run: Run, attempts: Iterable[Attempt]) -> int:
    """Return how many times these attempts, between them, mapped the whole input."""
    times: Counter[str] = Counter()
    for attempt in attempts:
        times.update(attempt.items)
    return min(times[line] for line in run.text.splitlines())


def answer_without_waste(run: Run) -> Problem | None:
    if problem := own_answer(run):
        return problem
    times = _times_mapped(run, run.marks.attempts(Phase.MAP))
    if times > 1:
        return Problem(
            f"every line was mapped {times} times or more, though no task failed or was slow",
            "one attempt at each task, and another only if it fails or falls behind",
            "Running every task twice gives the same answer, but takes twice the machines.",
        )
    return None


def parallel(run: Run) -> Problem | None:
    for phase in Phase:
        waited_in_vain = run.marks.has(Mark.ALONE, phase)
        ended_without_meeting = run.status == 0 and not run.marks.has(Mark.MET, phase)
        if waited_in_vain or ended_without_meeting:
            return Problem(
                f"no {phase.worker} ever ran beside another",
                f"two {phase.worker}s at work at the same time",
            )
    return right_answer(run)


def relaunched(run: Run) -> Problem | None:
    if problem := right_answer(run):
        return problem
    if run.marks.count(Mark.DIED) < 2:
        return Problem(
            "the task was not run by a server", "a call to a server, and again when it dies"
        )
    return _other_tasks_repeated(run)


def _other_tasks_repeated(run: Run) -> Problem | None:
    """After two deaths, a task that did not die has had one attempt, and perhaps a backup."""
    [phase] = run.cue.phases
    times: Counter[str] = Counter()
    for attempt in run.marks.attempts(phase):
        times.update(attempt.items[:1])
    if max(times.values(), default=0) > 2:
        return Problem(
            f"a {phase} task that never died was run {max(times.values())} times",
            "only the task that died runs again",
            "On a thousand machines some server dies in every run, so a phase that starts again "
            "after each death never ends.",
        )
    return None


def counts_by_task(run: Run) -> Problem | None:
    problem = right_answer(run)
    if problem and run.status:
        return problem._replace(
            why="Count the attempts of each task apart. A large job sees hundreds of deaths, "
            "and none of them is its fault."
        )
    return problem


def dead_files_ignored(run: Run) -> Problem | None:
    problem = right_answer(run)
    if problem and run.status == 0:
        return problem._replace(
            why="The dead mapper's files are still in the folder, beside those of the attempt "
            "that replaced it. A reducer that is given both counts those words twice. Give "
            "reducers only the locations in the replies, from one attempt at each task."
        )
    return problem


def gave_up(run: Run) -> Problem | None:
    expected = "it gives up after about four attempts"
    why = (
        "Some tasks fail on every server, as when a record needs too much memory, or loops. "
        "A master that tries for ever never ends, and never tells its user what is wrong."
    )
    if run.marks.count(Mark.DIED) + run.marks.count(Mark.HUNG) >= run.cue.times:
        return Problem(f"it made {run.cue.times} attempts at that task", expected, why)
    if run.status is None:
        return _still_running(run, expected, why)
    if run.status == 0:
        why = "Its answer lacks that task's words. With the status 0, its user would trust it."
        return Problem("it exited with status 0", "a status other than 0", why)
    return None


def map_work_kept(run: Run) -> Problem | None:
    first_death = run.marks.time_of(Mark.DIED, 1) or math.inf
    later = [attempt for attempt in run.marks.attempts(Phase.MAP) if attempt.began > first_death]
    if _times_mapped(run, later) > 0:
        return Problem(
            "the whole input was mapped again after the reducer had died",
            "only that reduce task runs again, with the same locations",
            "The mappers' files outlive a reducer. On a thousand machines some server dies in "
            "every run, so a job that starts again after each death never ends.",
        )
    return relaunched(run)


def replaced(run: Run) -> Problem | None:
    why = _WHY_REPLACE[run.cue.trick]
    times = [run.marks.time_of(Mark.HUNG, number + 1) for number in range(run.cue.times)]
    times.append(run.marks.time_of(Mark.REPLACED))
    for hung, tried_again in pairwise(times):
        never = hung and not tried_again and run.status is None
        too_late = hung and tried_again and tried_again - hung > HANG_SECONDS
        if never or too_late:
            return Problem(
                f"its task was not tried again within {HANG_SECONDS} s",
                "a new server, once no progress has been seen for 3 s",
                why,
            )
    if run.status is None:
        return _still_running(run, "it finishes, and exits", why)
    return right_answer(run)


def left_alone(run: Run) -> Problem | None:
    if run.marks.has(Mark.DAWDLED) and not run.marks.has(Mark.FINISHED):
        return Problem("that server was ended before it had finished", "it is left alone")
    return right_answer(run)


def reported(run: Run) -> Problem | None:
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


def tidy(run: Run) -> Problem | None:
    if run.status is None:
        return _still_running(run, "it ends, and so do its servers")
    if run.servers_left:
        return Problem(f"{run.servers_left} of its servers ran on after it had exited", "none")
    return None


def tidy_answer(run: Run) -> Problem | None:
    return tidy(run) or _unfinished(run)
