"""The events of a job, in the order in which they come.

Each is a record, and is stored as a line of _job/events.jsonl.  So a later release may add
an event or a field, but must not change one.  docs/stored-formats.md lists them.
"""

import re
from typing import Any, NamedTuple

from mrlib.base.kinds import DeathKind, FaultKind, Killer, Outcome, Phase
from mrlib.base.notes import Notes
from mrlib.base.options import Options
from mrlib.base.records import Attempt, Reply, Status, Task
from mrlib.base.structs import from_struct
from mrlib.scheduling.failures import Failure


class JobStarted(NamedTuple):
    format: int  # of the output folder
    version: str
    options: Options
    command: tuple[str, ...]  # that would run it again, if it came from the command line
    repeat: list[str]  # the flags that inject its faults again
    date: str


class Resuming(NamedTuple):
    found: bool  # whether there was unfinished work


class PassedOver(NamedTuple):
    files: list[str]  # in the input's folders, and not read


class Warned(NamedTuple):
    message: str


class WorkNotKept(NamedTuple):
    """Some tasks that an earlier run finished must run again."""

    phase: Phase
    tasks: int
    reason: str
    could_be_trusted: bool = False  # trust_edits would have kept them


class StepStarted(NamedTuple):
    """Only a pipeline has this event.  Any other job is in its one step from the start."""

    step: int  # from 1
    steps: int
    name: str
    options: Options = Options()


class StepPlanned(NamedTuple):
    application: str
    defines: list[str]  # which of "combine" and "partition" it has
    uncut: list[str]  # for each map task, the document that is most of it and cannot be cut, if any


class ServiceStarted(NamedTuple):
    name: str
    pid: int | None
    address: str


class TaskKept(NamedTuple):
    """An earlier run's winner still holds."""

    phase: Phase
    task: int
    counters: dict[str, Any]
    notes: Notes


class PhaseStarted(NamedTuple):
    """After map output is lost, a phase starts a second time."""

    phase: Phase
    sizes: list[int]  # of each task's input, in bytes
    inputs: list[str]  # each task's input, in words
    won: list[int]  # the tasks that have a winner already


class AttemptStarted(NamedTuple):
    attempt: Attempt
    input: str
    backup: bool
    fault: FaultKind | None


class AttemptLaunched(NamedTuple):
    attempt: Attempt
    pid: int
    port: int | None
    host: str = ""


class Progressed(NamedTuple):
    """This one is not stored, since the log would grow with the job's length."""

    attempt: Attempt
    status: Status


class AttemptEnded(NamedTuple):
    attempt: Attempt
    outcome: Outcome
    # If it won.
    counters: dict[str, Any] | None = None
    notes: Notes | None = None
    # If it failed.
    message: str = ""
    death: DeathKind | None = None
    killer: Killer | None = None


class TaskStartedAnew(NamedTuple):
    """Its attempts kept dying on one record, which the next will skip."""

    attempt: Attempt  # the last of those
    record: str


class OutputLost(NamedTuple):
    """A map task's winner no longer counts.  Nor does any reducer's."""

    attempt: Attempt
    reason: str


class PhaseEnded(NamedTuple):
    phase: Phase


class StepFinished(NamedTuple):
    counters: dict[str, Any]


class JobFinished(NamedTuple):
    counters: dict[str, Any]


class JobFailed(NamedTuple):
    error: str
    interrupted: bool
    kept_tasks: int = 0  # that --resume can go on from


class Published(NamedTuple):
    """This one comes after the log has been stored."""

    output: str
    parts: int
    pairs: int


def name_of(kind: type) -> str:
    """Return an event's name in the log, as in job_started."""
    return "warning" if kind is Warned else re.sub(r"\B([A-Z])", r"_\1", kind.__name__).lower()


Event = tuple[Any, ...]  # any of the records above


def phase_started(tasks: list[Task], won: list[int]) -> PhaseStarted:
    sizes = [task.size for task in tasks]
    inputs = [task.description for task in tasks]
    return PhaseStarted(tasks[0].phase, sizes, inputs, won)


def attempt_won(attempt: Attempt, reply: Reply) -> AttemptEnded:
    notes = from_struct(Notes, reply["notes"])
    return AttemptEnded(attempt, Outcome.WON, reply["counters"], notes)


def attempt_failed(attempt: Attempt, failure: Failure, killer: Killer | None) -> AttemptEnded:
    ended = AttemptEnded(attempt, failure.outcome, message=failure.message)
    if failure.death:
        return ended._replace(death=failure.death.kind, killer=killer)
    return ended
