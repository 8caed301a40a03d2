"""Which attempt to start, which to give up on, and which one wins.

The scheduler starts nothing and waits for nothing.  The master asks it what is
due and tells it what happened, one thing at a time:

    while not scheduler.finished:
        if attempt := scheduler.next_attempt(): ...launch it...
        ...report with heard_from(), succeeded() and failed()...
        if scheduler.is_overdue(attempt): ...kill it, and report that it failed...

These look only at the running attempts, so a long queue of tasks does not slow them.
"""

import time
from bisect import insort
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from mrlib.base.kinds import Phase
from mrlib.base.options import Options
from mrlib.base.records import Attempt, Reply, Winner

# Starting a process and importing the application may take this long, however short the timeout.
LAUNCH_SECONDS = 30

# A straggler has run this many times as long as the median winner, and then this much more.
STRAGGLER_FACTOR = 1.5
STRAGGLER_SECONDS = 1.0


class AwakeClock:
    """A clock that stands still while the master is suspended, as when a laptop sleeps.

    A master that is awake looks at it many times a second.  A long gap was sleep.
    """

    LONGEST_GAP = 0.5

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._last = clock()
        self._now = 0.0

    def __call__(self) -> float:
        gap = self.skip()
        self._now += min(gap, self.LONGEST_GAP)
        return self._now

    def skip(self) -> float:
        """Leave out the time since the last look, and return it."""
        last = self._last
        self._last = self._clock()
        return self._last - last


@dataclass
class _Running:
    heard: float  # when it last made progress
    launched: float | None = None  # when its server came up


class Scheduler:
    """The state of one phase's tasks.

    Invariants: a task is waiting, running or won, and only one of these; it has at
    most one winner; no task is charged more than max_attempts attempts.
    """

    def __init__(self, phase: Phase, options: Options, clock: Callable[[], float]) -> None:
        tasks = options.tasks(phase)
        self.phase = phase
        self.winners: dict[int, Winner] = {}
        self.running: dict[Attempt, _Running] = {}
        self._options = options
        self._clock = clock
        # At most N mappers run at once.  The reducers all run together.
        self._at_once = options.N if phase == Phase.MAP else tasks
        self._waiting = deque(range(tasks))
        self._issued = [0] * tasks  # how many attempts each task has had
        self._charged = [0] * tasks  # those that count towards max_attempts: see refund()
        self._durations: list[float] = []  # of the winners, in order

    @property
    def finished(self) -> bool:
        return len(self.winners) == len(self._issued)

    def replies(self) -> list[Reply]:
        """Return the winners' replies, in the order of their tasks."""
        return [self.winners[task].reply for task in sorted(self.winners)]

    def writers_of(self, files: list[str]) -> list[Attempt]:
        """Return the winners that wrote any of these intermediate files."""
        writers = []
        for attempt, reply in self.winners.values():
            if any(location["file"] in files for location in reply["regions"]):
                writers.append(attempt)
        return writers

    def rivals(self, task: int) -> list[Attempt]:
        """Return a task's running attempts."""
        return [attempt for attempt in self.running if attempt.task == task]

    def keep(self, replies: dict[int, Reply]) -> None:
        """Before any attempt, take the winners of an earlier run."""
        for task, reply in replies.items():
            self.winners[task] = Winner(Attempt(self.phase, task, 0), reply)
        self._waiting = deque(task for task in self._waiting if task not in replies)

    def next_attempt(self) -> Attempt | None:
        """Return an attempt that should start now, and regard it as running."""
        if len(self.running) >= self._at_once:
            return None
        task = self._waiting.popleft() if self._waiting else self._straggler()
        if task is None:
            return None
        self._issued[task] += 1
        self._charged[task] += 1
        attempt = Attempt(self.phase, task, self._issued[task])
        self.running[attempt] = _Running(self._clock())
        return attempt

    def _straggler(self) -> int | None:
        """Return a task that deserves a backup attempt (the paper's section 3.6)."""
        most_are_done = 2 * len(self.winners) >= len(self._issued)
        if not self._options.backups or not most_are_done or not self._durations:
            return None
        median = self._durations[len(self._durations) // 2]
        too_early = self._clock() - STRAGGLER_FACTOR * median - STRAGGLER_SECONDS
        for (_, task, _), running in self.running.items():
            is_slow = running.launched is not None and running.launched < too_early
            if is_slow and len(self.rivals(task)) == 1 and self._may_try(task):
                return task
        return None

    def launched(self, attempt: Attempt) -> None:
        self.running[attempt].launched = self.running[attempt].heard = self._clock()

    def heard_from(self, attempt: Attempt, *, is_starting: bool = False) -> None:
        """Note that an attempt has made progress, or that it is still starting."""
        running = self.running[attempt]
        now = self._clock()
        is_late = running.launched is not None and now - running.launched >= LAUNCH_SECONDS
        if not (is_starting and is_late):
            running.heard = now

    def is_overdue(self, attempt: Attempt) -> bool:
        """Tell whether an attempt has gone too long without progress."""
        running = self.running[attempt]
        allowed = self._options.task_timeout
        if not allowed:
            return False
        if running.launched is None:
            allowed = max(allowed, LAUNCH_SECONDS)
        return self._clock() - running.heard > allowed

    def succeeded(self, attempt: Attempt, reply: Reply) -> list[Attempt]:
        """Name the task's winner, and return its rivals, which are no longer wanted."""
        launched = self.running.pop(attempt).launched
        if launched is not None:
            insort(self._durations, self._clock() - launched)
        self.winners[attempt.task] = Winner(attempt, reply)
        losers = self.rivals(attempt.task)
        for loser in losers:
            del self.running[loser]
            self.refund(loser)  # It may be needed, if the winner's output is lost.
        return losers

    def refund(self, attempt: Attempt) -> None:
        """Do not count an attempt towards max_attempts."""
        self._charged[attempt.task] -= 1

    def failed(self, attempt: Attempt) -> bool:
        """Forget an attempt.  Return False if its task has no chance left."""
        del self.running[attempt]
        if self.rivals(attempt.task):  # Another attempt at the task carries on.
            return True
        return self._again(attempt.task)

    def revoke(self, task: int) -> bool:
        """Forget a winner whose output is lost.  Return False if its task has no chance left."""
        del self.winners[task]
        return self._again(task)

    def start_anew(self, task: int) -> None:
        """Give a task that had no chance left all its attempts again."""
        self._charged[task] = 0
        self._again(task)

    def start_over(self) -> None:
        """Forget every winner and running attempt, free of charge: their input was at fault."""
        attempts = list(self.running)
        attempts += [winner.attempt for winner in self.winners.values()]
        for attempt in attempts:
            if attempt.number > 0:  # else an earlier run paid for it
                self.refund(attempt)
        self.running.clear()
        self.winners.clear()
        self._waiting = deque(range(len(self._issued)))

    def _again(self, task: int) -> bool:
        """Put a task at the head of the queue, if it has a chance left."""
        if not self._may_try(task):
            return False
        self._waiting.appendleft(task)
        return True

    def _may_try(self, task: int) -> bool:
        return self._charged[task] < self._options.max_attempts
