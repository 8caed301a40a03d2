"""Which attempt to start, which to give up on, and which one wins.

The scheduler starts nothing and waits for nothing.  Its caller asks what is
due and tells it what happened:

    while not scheduler.finished:
        if ticket := scheduler.next_attempt(): ...launch it...
        ...report news with heard_from(), succeeded() and failed()...
        for ticket in scheduler.overdue(): ...kill it, and report that it failed...
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

# Starting a process may take this long on a busy machine, however short the timeout.
LAUNCH_SECONDS = 30

# A straggler has run this many times as long as the median winner, and then this much more.
STRAGGLER_FACTOR = 1.5
STRAGGLER_SECONDS = 1.0


class Ticket(NamedTuple):
    task: int
    number: int  # the task's attempts are numbered from 1


@dataclass
class _Running:
    heard: float  # when it last made progress
    began: float | None = None  # None until its worker is up


class Scheduler:
    """The state of one phase's tasks.

    Invariants: a task has at most one winner; a task with a winner has no running
    attempt; no task is charged more than max_attempts attempts.
    """

    def __init__(
        self,
        tasks: int,
        *,
        max_attempts: int,
        timeout: float = 0,
        backups: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.winners: dict[int, Ticket] = {}
        self.running: dict[Ticket, _Running] = {}
        self._max_attempts = max_attempts
        self._timeout = timeout
        self._backups = backups
        self._clock = clock
        self._issued = [0] * tasks
        self._charged = [0] * tasks  # as issued, less those that were not the task's fault
        self._durations: list[float] = []

    @property
    def finished(self) -> bool:
        return len(self.winners) == len(self._issued)

    def rivals(self, task: int) -> list[Ticket]:
        """Return a task's running attempts."""
        return [ticket for ticket in self.running if ticket.task == task]

    def next_attempt(self) -> Ticket | None:
        """Return an attempt that should start now, and regard it as running."""
        for task, charged in enumerate(self._charged):
            if task in self.winners or charged >= self._max_attempts:
                continue
            rivals = self.rivals(task)
            if not rivals or len(rivals) == 1 and self._needs_backup(rivals[0]):
                self._issued[task] += 1
                self._charged[task] += 1
                ticket = Ticket(task, self._issued[task])
                self.running[ticket] = _Running(self._clock())
                return ticket
        return None

    def _needs_backup(self, ticket: Ticket) -> bool:
        began = self.running[ticket].began
        if not self._backups or began is None or 2 * len(self.winners) < len(self._issued):
            return False
        median = sorted(self._durations)[len(self._durations) // 2]
        return self._clock() - began > STRAGGLER_FACTOR * median + STRAGGLER_SECONDS

    def heard_from(self, ticket: Ticket, *, launched: bool = False) -> None:
        """Note that an attempt has made progress, or that its worker is up."""
        running = self.running[ticket]
        running.heard = self._clock()
        if launched:
            running.began = running.heard

    def overdue(self) -> list[Ticket]:
        """Return the attempts that have gone too long without progress."""
        now = self._clock()
        return [
            ticket
            for ticket, running in self.running.items()
            if self._timeout
            and now - running.heard
            > max(self._timeout, LAUNCH_SECONDS if running.began is None else 0)
        ]

    def succeeded(self, ticket: Ticket) -> list[Ticket]:
        """Name the task's winner, and return its rivals, which are no longer wanted."""
        began = self.running.pop(ticket).began
        self._durations.append(0 if began is None else self._clock() - began)
        self.winners[ticket.task] = ticket
        losers = self.rivals(ticket.task)
        for loser in losers:
            del self.running[loser]
        return losers

    def failed(self, ticket: Ticket) -> bool:
        """Forget an attempt.  Return False if its task now has no chance left."""
        del self.running[ticket]
        return self._has_a_chance(ticket.task)

    def revoke(self, task: int) -> bool:
        """Forget a winner whose output is lost.  Return False if its task has no chance left."""
        del self.winners[task]
        return self._has_a_chance(task)

    def start_over(self) -> None:
        """Forget every winner and running attempt, free of charge: their input was at fault."""
        for ticket in *self.running, *self.winners.values():
            self._charged[ticket.task] -= 1
        self.running.clear()
        self.winners.clear()

    def _has_a_chance(self, task: int) -> bool:
        return self._charged[task] < self._max_attempts or bool(self.rivals(task))
