"""Driving a scheduler with real workers, until every task of a phase has a winner.

    main thread                        one thread per attempt      one process per attempt
    scheduler --launch, kill-------->  worker.run() --XML-RPC-->   map_task or reduce_task
              <--queue of news-------  Result or Failure  <------

Every decision is made in the main thread.  The others only make blocking calls.
"""

import queue
import threading
from collections.abc import Callable
from typing import Any

from mrlib.cluster.attempts import TaskFunction
from mrlib.cluster.faults import FaultPlan
from mrlib.cluster.scheduler import Scheduler, Ticket
from mrlib.cluster.workers import Engine, Worker
from mrlib.context import over_limit
from mrlib.data.text import name_lines
from mrlib.errors import LostOutput, MapReduceError, plural
from mrlib.events import Events
from mrlib.model import Attempt, Failure, Job, Result, Task, worker_name

TICK = 0.05  # seconds between looks at the clock, when there is no news


class Phase:
    """All the attempts at a job's map tasks, or at its reduce tasks."""

    def __init__(
        self,
        name: str,
        function: TaskFunction,
        job: Job,
        engine: Engine,
        events: Events,
        check_storage: Callable[[], None],
    ) -> None:
        options = self._options = job.options
        self._name = name
        self._function = function
        self._engine = engine
        self._events = events
        self._check_storage = check_storage
        self._faults = FaultPlan(options)
        self._scheduler = Scheduler(
            options.tasks(name),
            max_attempts=options.max_attempts,
            timeout=options.task_timeout,
            backups=options.backups,
        )
        self._news: queue.SimpleQueue[tuple[Ticket, Any]] = queue.SimpleQueue()
        self._workers: dict[Ticket, Worker] = {}  # those that have not ended
        self._threads: list[threading.Thread] = []
        self._stalls: dict[Ticket, dict[str, str]] = {}  # where silent workers say they are
        self._errors: set[tuple[int, str]] = set()
        self._tasks: list[Task] = []
        self._results: dict[int, Result] = {}

    def run(self, tasks: list[Task]) -> list[Result]:
        """Return each task's winning result.  When this ends, so has every worker."""
        self._tasks = tasks
        scheduler = self._scheduler
        sizes = [task.size for task in tasks]
        self._events.emit("phase_started", phase=self._name, sizes=sizes, won=[*scheduler.winners])
        try:
            while not scheduler.finished:
                if ticket := scheduler.next_attempt():
                    self._launch(ticket)
                self._listen(wait=0 if ticket else TICK)
                for ticket in scheduler.overdue():
                    self._failed(ticket, self._hang(ticket))
        finally:
            for ticket in list(self._workers):
                self._end(ticket, "cancelled")
            while self._threads:
                self._threads.pop().join()
            self._events.emit("phase_ended", phase=self._name)
        return [self._results[task.index] for task in tasks]

    def run_again(self, lost: LostOutput) -> list[Result]:
        """Replace the winners whose output is lost."""
        for task in lost.tasks:
            self._emit("output_lost", self._scheduler.winners[task], reason=str(lost))
            del self._results[task]
            if not self._scheduler.revoke(task):
                problem = f"The output of {worker_name(self._name, task)} was lost: {lost}."
                raise self._give_up(problem)
        return self.run(self._tasks)

    def _launch(self, ticket: Ticket) -> None:
        task = self._tasks[ticket.task]
        attempt = Attempt(task, ticket.number, self._faults.fault(self._name, *ticket))
        worker = self._workers[ticket] = self._engine(self._function)
        backup = len(self._scheduler.rivals(ticket.task)) > 1
        self._emit(
            "attempt_started", ticket, input=task.description, backup=backup, fault=attempt.fault
        )

        def tell(news: Any) -> None:
            self._news.put((ticket, news))

        def call() -> None:
            try:
                tell(worker.run(attempt, tell))
            except Exception as error:
                tell(error)  # for the main thread to raise

        if self._options.engine == "inline":
            call()
        else:
            thread = threading.Thread(target=call, daemon=True)
            thread.start()
            self._threads.append(thread)

    def _listen(self, wait: float) -> None:
        """Act on all the news there is, so that no attempt is judged on old news."""
        while True:
            try:
                ticket, news = self._news.get(timeout=wait)
            except queue.Empty:
                break
            finally:
                self._check_storage()  # before a worker is blamed for a service's death
            wait = 0
            if ticket not in self._workers:
                continue  # we have ended it
            match news:
                case Result():
                    self._won(ticket, news)
                case Failure():
                    self._failed(ticket, news)
                case Exception():
                    raise news
                case {"launched": where}:
                    self._scheduler.heard_from(ticket, launched=True)
                    self._emit("attempt_launched", ticket, **where)
                case {"progress": done}:
                    self._scheduler.heard_from(ticket)
                    self._stalls.pop(ticket, None)
                    self._emit("progress", ticket, done=done)
                case {"stalled": clues}:
                    self._stalls.setdefault(ticket, {}).update(clues)

    def _won(self, ticket: Ticket, result: Result) -> None:
        self._results[ticket.task] = result
        self._end(ticket, "won", counters=result.counters, notes=result.notes)
        for loser in self._scheduler.succeeded(ticket):
            self._end(loser, "superseded")

        # Each mapper may skip as many records as the job may, so only the master sees the total.
        limit = self._options.skip_bad_records
        winners = (self._results[task] for task in sorted(self._results))
        skipped = [record for winner in winners for record in winner.notes.get("skipped", ())]
        if len(skipped) > limit:
            bad = skipped[limit]
            lines = name_lines(bad["file"], bad["line"], bad["last"])
            raise MapReduceError(
                f"map failed on {lines}: {bad['record']}\n{bad['error']}\n{over_limit(limit)}"
            )

    def _failed(self, ticket: Ticket, failure: Failure) -> None:
        self._end(ticket, failure.kind, message=failure.message)
        if failure.kind == "lost":
            # A map that is run again need not give the same pairs, so every reducer starts over.
            self._scheduler.start_over()
            raise LostOutput(failure.lost, failure.message)
        if failure.kind == "fatal":
            raise MapReduceError(failure.message)
        if failure.signature:
            if (ticket.task, failure.signature) in self._errors:
                raise MapReduceError(
                    f"{failure.message}\nIt failed there twice, so the job was stopped. "
                    "To debug it in this process, add --engine inline."
                )
            self._errors.add((ticket.task, failure.signature))
        if not self._scheduler.failed(ticket):
            raise self._give_up(failure.message)

    def _hang(self, ticket: Ticket) -> Failure:
        clues = self._stalls.get(ticket, {})
        lines = [
            f"{worker_name(self._name, ticket.task)} made no progress for "
            f"{self._options.task_timeout:g} s and was killed.",
            *([f"It was stuck in {clues['place']}"] if "place" in clues else []),
            *([clues["stack"].rstrip()] if clues.get("stack") else []),
            "If one record or key needs that long, raise task_timeout.",
        ]
        return Failure("hung", "\n".join(lines))

    def _give_up(self, message: str) -> MapReduceError:
        attempts = plural(self._options.max_attempts, "attempt")
        return MapReduceError(
            f"{message}\nThat task has had its {attempts} (max_attempts), so the job was stopped."
        )

    def _end(self, ticket: Ticket, outcome: str, **details: Any) -> None:
        self._workers.pop(ticket).kill()
        self._emit("attempt_ended", ticket, outcome=outcome, **details)

    def _emit(self, kind: str, ticket: Ticket, **details: Any) -> None:
        self._events.emit(
            kind, phase=self._name, task=ticket.task, attempt=ticket.number, **details
        )
