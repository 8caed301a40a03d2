"""Listeners that tell a job's story on standard error.

The Narrator says who has which input, who died, and who replaced it.  -q silences it.
give_warnings() says what a user must hear in any case: that the answer may be short,
or that work is being done again.
"""

import os
import shlex
import sys

from mrlib.base.api import users_counters
from mrlib.base.kinds import FaultKind, Outcome
from mrlib.base.names import REPORT
from mrlib.base.wording import plural, printable, warn
from mrlib.history import events
from mrlib.history.log import Listener
from mrlib.history.state import AttemptState, JobState, PhaseState, StepState
from mrlib.views import advice, words
from mrlib.views.progress_line import ProgressLine

SKIPS_SHOWN = 10
TASKS_SHOWN = 30  # of a phase.  Of the rest, only trouble is told.


def narrators(quiet: bool, verbose: bool, tells_counters: bool = True) -> list[Listener]:
    if quiet:
        return [give_warnings]
    progress_line = ProgressLine(sys.stderr)
    return [Narrator(progress_line, verbose, tells_counters), progress_line, give_warnings]


class Narrator:
    def __init__(self, progress_line: ProgressLine, verbose: bool, tells_counters: bool) -> None:
        self._progress_line = progress_line
        self._verbose = verbose
        self._tells_counters = tells_counters

    def __call__(self, event: events.Event, job: JobState) -> None:
        step = job.step
        match event:
            case events.JobStarted() if event.repeat:
                self._say(f"Injecting faults. To repeat them: {shlex.join(event.repeat)}")
            case events.Resuming(found=False):
                self._say("There is no unfinished work to resume, so the whole job runs.")
            case events.PassedOver(files) if self._verbose:
                for path in files:
                    self._say(f"Passed over {_nearby(path)}")
            case events.StepStarted(number, count, name):
                self._say(f"Step {number} of {count}: {name}")
            case events.ServiceStarted(name, pid, address):
                self._say(f"The {name} (pid {pid}) listens at {address}.")
            case events.PhaseStarted(phase):
                self._phase_started(step.phase(phase), job)
            case events.AttemptLaunched(attempt):
                self._launched(step.state_of(attempt), step)
            case events.AttemptEnded(attempt):
                self._ended(step.state_of(attempt), step)
            case events.TaskStartedAnew(attempt, record):
                self._say(f"{attempt.name} keeps dying {record}. It starts anew, to skip that.")
            case events.OutputLost():
                self._say(words.explain_loss(event))
            case events.StepFinished():
                for sentence in advice.about_time(step):
                    self._say(sentence)
            case events.Published():
                self._published(event, job)

    def _say(self, text: str) -> None:
        self._progress_line.print_above(printable(text))

    def _phase_started(self, phase: PhaseState, job: JobState) -> None:
        tasks = plural(len(phase.sizes), f"{phase.phase} task")
        if phase.kept and not job.step.losses:
            numbers = words.ranges(phase.kept)
            self._say(f"Kept {len(phase.kept)} of {tasks} from before: {numbers}")
            if phase is job.steps[0].mappers:
                self._say(words.NOT_COMPARED)
        if len(phase.waiting()) > TASKS_SHOWN and not self._verbose:
            self._say(f"There are {tasks}. Only the first {TASKS_SHOWN} are listed.")

    def _launched(self, state: AttemptState, step: StepState) -> None:
        attempt = state.attempt
        is_ordinary = attempt.number == 1 and not state.fault
        if is_ordinary and attempt.task >= TASKS_SHOWN and not self._verbose:
            return
        phase = step.phase(attempt.phase)
        before = phase.neighbour(attempt, -1)
        earlier = f"pid {before.pid}" if before and before.pid else "the attempt before it"
        if not before:
            its_input = phase.inputs[attempt.task]
            if phase is step.mappers:
                its_input = words.split_of(step, attempt.task)
            self._say(f"{_who(state)} has {its_input}")
        elif state.is_backup:
            self._say(f"{_who(state)} is a backup: it races {earlier}, a straggler")
        else:
            self._say(f"{_who(state)} is relaunched to replace {earlier}: attempt {attempt.number}")

        timeout = step.options.task_timeout
        if state.fault is FaultKind.HANG and timeout:
            self._say(f"  It will hang on purpose. task_timeout ends that in {timeout:g} s.")
        elif state.fault and (self._verbose or state.fault is not FaultKind.KILL):
            self._say(
                f"  It will suffer an injected fault: {state.fault}. {words.LESSONS[state.fault]}"
            )

    def _ended(self, state: AttemptState, step: StepState) -> None:
        attempt = state.attempt
        message = state.message if self._verbose else state.message.partition("\n")[0]
        if state.outcome in (Outcome.DIED, Outcome.HUNG):
            self._say(message)
            if explanation := words.explain_death(state):
                self._say(f"  {explanation}")
        elif state.outcome is Outcome.ERROR:
            self._say(f"{attempt.name}: {message}")
        elif state.outcome is Outcome.SUPERSEDED:
            self._say(f"{attempt.name}: attempt {attempt.number} lost the race and was killed.")
        elif state.outcome is Outcome.WON and self._verbose:
            win = step.phase(attempt.phase).winners[attempt.task]
            counters = ", ".join(f"{name} {total:,}" for name, total in win.counters.items())
            self._say(f"{attempt.name} finished in {sum(state.times()):.2f} s: {counters}")

    def _published(self, event: events.Published, job: JobState) -> None:
        counters = job.counters if self._verbose else users_counters(job.counters)
        if self._tells_counters:
            for name, total in counters.items():
                self._say(f"counter {name}: {total:,}")
        output = _nearby(event.output)
        answer = plural(event.pairs, "pair")
        if event.parts:
            answer += f" in {plural(event.parts, 'file')}"
        self._say(f"The report is {os.path.join(output, REPORT)}")
        self._say(f"Done in {job.now:.2f} s: {answer}. The output is in {output}")


def _who(state: AttemptState) -> str:
    assert state.address
    _, pid, port, host = state.address
    place = f"port {port}" if port else "inline"
    if host:
        place += f", on {host}"
    return f"{state.attempt.name} (pid {pid}, {place})"


def _nearby(path: str) -> str:
    return path.removeprefix(os.path.join(os.getcwd(), ""))


def give_warnings(event: events.Event, job: JobState) -> None:
    match event:
        case events.Warned(message):
            warn(message)
        case events.WorkNotKept():
            warn(words.must_run_again(event))
        case events.StepFinished():
            _warn_of_skipped_records(job.step)
            _warn_of_an_empty_answer(job.step, "map", "map_input_records", "record")
            _warn_of_an_empty_answer(job.step, "reduce", "reduce_input_groups", "key")


def _warn_of_skipped_records(step: StepState) -> None:
    skipped = step.skipped()
    for each in skipped[:SKIPS_SHOWN]:
        warn(f"skipped {each.place}: {each.record}: {each.error}")
    if len(skipped) > SKIPS_SHOWN:
        warn(f"skipped {len(skipped):,} records in all. _job/report.html lists them.")


def _warn_of_an_empty_answer(step: StepState, method: str, input_counter: str, noun: str) -> None:
    given = step.counters[input_counter]
    if not given or step.counters[f"{method}_output_records"]:
        return
    if step.counters["reduce_output_records"]:  # after_reduce may give pairs from nothing.
        return
    who = f"{method} in step {step.number}" if step.name else method
    message = f"the output is empty, because {who} produced no pairs from {plural(given, noun)}."
    if not step.options.is_streaming:
        message += " It must `yield key, value` or return a list."
    warn(message)
