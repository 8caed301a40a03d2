"""The state of a job, running or over.  It changes only by JobState.apply(), event by event.

    JobState --steps--> StepState --phases--> PhaseState --attempts--> AttemptState
                                                         --wins------> Win

Times are seconds since the job began.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mrlib.base.kinds import (
    DeathKind,
    FaultKind,
    Killer,
    Outcome,
    OutputFormat,
    Phase,
    ServerState,
    StorageKind,
)
from mrlib.base.names import part_name
from mrlib.base.notes import Call, Journey, Notes, Skipped
from mrlib.base.options import Options
from mrlib.base.records import Attempt, Status
from mrlib.base.structs import from_struct
from mrlib.history import events

STILL_SECONDS = 1.5  # without progress.  A shorter pause may only be the gap between two polls.


@dataclass
class AttemptState:
    attempt: Attempt
    started: float
    is_backup: bool
    fault: FaultKind | None
    launched: float | None = None  # when its server came up
    address: events.AttemptLaunched | None = None
    loading: float = 0.0  # how long it then spent on loading the application
    status: Status = field(default_factory=Status)  # its last answer to status()
    heard: float = 0.0  # when that last showed progress
    call: Call | None = None  # its latest, if the job is watched
    ended: float | None = None
    outcome: Outcome = Outcome.RUNNING
    message: str = ""  # why it failed
    death: DeathKind | None = None
    killer: Killer | None = None

    @property
    def pid(self) -> int | None:
        return self.address.pid if self.address else None

    def hear(self, status: Status, now: float) -> None:
        is_starting = status.get("state") != ServerState.WORKING
        if is_starting or status["progress"] != self.status.get("progress"):
            self.heard = now
        self.status = status
        self.loading = status.get("loading", 0.0)
        if "call" in status:
            self.call = from_struct(Call, status["call"])

    def still_for(self, now: float) -> float:
        """Return for how long it has made no progress, or had made none when it was ended."""
        if self.outcome is Outcome.WON or self.status.get("state") != ServerState.WORKING:
            return 0
        seconds = (now if self.ended is None else self.ended) - self.heard
        return seconds if seconds >= STILL_SECONDS or self.outcome is Outcome.HUNG else 0

    def times(self, now: float = 0.0) -> "Times":
        """Say where its time has gone.  `now` matters only while it is running."""
        end = now if self.ended is None else self.ended
        launched = end if self.launched is None else self.launched
        loading = min(self.loading, end - launched)
        return Times(launched - self.started, loading, end - launched - loading)


class Times(NamedTuple):
    """Seconds of an attempt, or of many."""

    starting: float  # until its server was up
    loading: float  # the application, with its before_ hook
    working: float


class Win(NamedTuple):
    """The result that counts for a task."""

    task: int
    counters: dict[str, Any]
    notes: Notes
    by: AttemptState | None  # None if an earlier run left it

    @property
    def load(self) -> int:
        """How many values a reducer received."""
        return sum(self.notes.received)


@dataclass
class PhaseState:
    phase: Phase
    sizes: list[int] = field(default_factory=list)  # of each task's input, once it has started
    inputs: list[str] = field(default_factory=list)  # the same, in words
    started: float = 0.0
    attempts: dict[Attempt, AttemptState] = field(default_factory=dict)
    running: dict[Attempt, AttemptState] = field(default_factory=dict)  # some of those
    winners: dict[int, Win] = field(default_factory=dict)  # by task
    kept: list[int] = field(default_factory=list)  # the tasks that an earlier run left

    @property
    def load(self) -> int:
        """How many values the reducers that have won received, between them."""
        return sum(win.load for win in self.winners.values())

    def wins(self) -> list[Win]:
        """Return the winners in the order of their tasks."""
        return [self.winners[task] for task in sorted(self.winners)]

    def waiting(self) -> list[int]:
        """Return the tasks that are neither won nor running."""
        busy = {attempt.task for attempt in self.running} | self.winners.keys()
        return [task for task in range(len(self.sizes)) if task not in busy]

    def neighbour(self, attempt: Attempt, offset: int) -> AttemptState | None:
        """Return the same task's attempt before this one (-1), or after it (1)."""
        return self.attempts.get(attempt._replace(number=attempt.number + offset))

    def bytes_done(self, running: AttemptState) -> int:
        return min(running.status.get("bytes", 0), self.sizes[running.attempt.task])

    def share_done(self) -> float:
        """Return how much of the phase's input is done.  It is 1 only when every task is."""
        if len(self.winners) == len(self.sizes):
            return 1
        done = {task: self.sizes[task] for task in self.winners}
        for attempt, state in self.running.items():
            done[attempt.task] = max(done.get(attempt.task, 0), self.bytes_done(state))
        total = sum(self.sizes) or 1
        return min(sum(done.values()) / total, 0.99)

    def begin(self, state: AttemptState) -> None:
        self.attempts[state.attempt] = state
        self.running[state.attempt] = state

    def revoke(self, task: int) -> None:
        win = self.winners.pop(task, None)
        if win and win.by:
            win.by.outcome = Outcome.DISCARDED


class StepState:
    def __init__(self, number: int, name: str, options: Options) -> None:
        self.number = number  # from 1
        self.name = name  # empty unless the job is a pipeline
        self.options = options
        self.plan = events.StepPlanned(application="", defines=[], uncut=[])
        self.mappers = PhaseState(Phase.MAP)
        self.reducers = PhaseState(Phase.REDUCE)
        self.current: PhaseState | None = None  # the phase that is running
        self.losses: list[events.OutputLost] = []
        self.latest_fault: AttemptState | None = None
        self.time_of_fault = 0.0
        self.counters: dict[str, Any] = {}  # when it has finished

    @property
    def has_text(self) -> bool:
        return self.options.output_format != OutputFormat.PAIRS

    @property
    def phases(self) -> list[PhaseState]:
        return [self.mappers, self.reducers]

    def phase(self, phase: Phase) -> PhaseState:
        return self.mappers if phase == Phase.MAP else self.reducers

    def attempts(self) -> list[AttemptState]:
        """Return every attempt, in the order in which they started."""
        attempts = [*self.mappers.attempts.values(), *self.reducers.attempts.values()]
        return sorted(attempts, key=lambda each: each.started)

    def part_of(self, task: int) -> str:
        """Name the part that holds a task's output.  The store joins its reducers' into one."""
        is_joined = self.options.regions and self.options.storage == StorageKind.STORE
        return part_name(0 if is_joined else task)

    def followed(self) -> tuple[int, Journey] | None:
        """Return the first map task that has won with a pair, whose key the report follows."""
        for win in self.mappers.wins():
            if win.notes.journey and win.notes.journey.call:
                return win.task, win.notes.journey
        return None

    def skipped(self) -> list[Skipped]:
        """Return the records that the winners skipped, in the order of the input."""
        skipped = []
        for win in self.mappers.wins():
            skipped += win.notes.skipped
        return skipped

    def apply(self, event: events.Event, now: float) -> None:
        match event:
            case events.StepPlanned():
                self.plan = event
            case events.TaskKept(phase, task, counters, notes):
                self.phase(phase).winners[task] = Win(task, counters, notes, by=None)
                self.phase(phase).kept.append(task)
            case events.PhaseStarted(phase, sizes, inputs):
                self.current = self.phase(phase)
                self.current.sizes = sizes
                self.current.inputs = inputs
                self.current.started = now
            case events.AttemptStarted(attempt, _, is_backup, fault):
                self.phase(attempt.phase).begin(AttemptState(attempt, now, is_backup, fault))
            case events.AttemptLaunched(attempt):
                self.state_of(attempt).launched = now
                self.state_of(attempt).address = event
            case events.Progressed(attempt, status):
                self.state_of(attempt).hear(status, now)
            case events.AttemptEnded():
                self._end_attempt(event, now)
            case events.OutputLost(attempt):
                self.losses.append(event)
                self.latest_fault = self.mappers.attempts.get(attempt)
                self.time_of_fault = now
                self.mappers.revoke(attempt.task)
                for task in list(self.reducers.winners):
                    self.reducers.revoke(task)
            case events.PhaseEnded():
                self.current = None
            case events.StepFinished(counters):
                self.counters = counters

    def state_of(self, attempt: Attempt) -> AttemptState:
        return self.phase(attempt.phase).attempts[attempt]

    def _end_attempt(self, event: events.AttemptEnded, now: float) -> None:
        phase = self.phase(event.attempt.phase)
        state = phase.running.pop(event.attempt)
        state.ended = now
        state.outcome = event.outcome
        state.message = event.message
        state.death = event.death
        state.killer = event.killer
        if event.outcome is Outcome.WON:
            win = Win(event.attempt.task, event.counters or {}, event.notes or Notes(), state)
            phase.winners[win.task] = win
            state.loading = win.notes.loading
            state.call = win.notes.journey.latest if win.notes.journey else None
        elif event.message:
            self.latest_fault = state
            self.time_of_fault = now


class JobState:
    def __init__(self) -> None:
        self.now = 0.0  # the time of the last event
        self.start = events.JobStarted(0, "", Options(), (), [], "")
        self.steps = [StepState(1, "", self.start.options)]  # those that have started
        self.step_count = 1
        self.warnings: list[str] = []
        self.not_kept: list[events.WorkNotKept] = []
        self.counters: dict[str, Any] = {}  # when it has finished
        self.failure: events.JobFailed | None = None
        self.is_over = False

    @property
    def step(self) -> StepState:
        """The step that is running, or that ran last."""
        return self.steps[-1]

    def apply(self, event: events.Event, now: float) -> None:
        self.now = now
        match event:
            case events.JobStarted():
                self.start = event
                self.step.options = event.options
            case events.StepStarted(number, count, name, options):
                if number == 1:  # It is a pipeline after all.
                    self.steps.clear()
                self.steps.append(StepState(number, name, options))
                self.step_count = count
            case events.Warned(message):
                self.warnings.append(message)
            case events.WorkNotKept():
                self.not_kept.append(event)
            case events.JobFinished(counters):
                self.counters = counters
                self.is_over = True
            case events.JobFailed():
                self.failure = event
                self.is_over = True
            case _:
                self.step.apply(event, now)
