"""MapReduce for Python: the master, and the public API.

    python mapreduce.py applications/WordCount/config.properties --trace-rpc

The master cuts the input into splits, has a mapper turn each into regions, and
has a reducer turn each region into a part of the output:

             +--> mapper 0 --+--> reducer 0 --> part-00000
    input ---+--> mapper 1 --+--> reducer 1 --> part-00001
      split  +--> mapper 2 --+--> reducer 2 --> part-00002
                          shuffle

Mappers and reducers are XML-RPC servers.  For each *attempt* at a task, a thread
of the master launches a new server, calls it, and watches it until it replies:

    main thread      a thread for each attempt                mapper_server.py
    run_phase() -->  attempt() --> call() ---map(job, split)--->  MapperServer.map()
                               +-> watch() ------status()------>  MapperServer.status()

The call ends in one of four ways: a reply, a Fault, a broken connection, or a
silence that goes on too long.  After any but the first, the task is due again and
its server is relaunched.  An attempt writes privately, so a failed one leaves no
trace in the answer.

Read Master first, then mapper_server.py and reducer_server.py.  The ways to write
a job, which all end in run_job(), are in the second half of this file.
"""

import mrlib  # noqa: F401 (first, since it checks that the other imports can work)

# isort: split
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from xmlrpc.client import Fault, ServerProxy

from mrlib.application.classes import Classes
from mrlib.application.functions import Functions
from mrlib.application.loading import stop_if_importing
from mrlib.application.pipelines import Pipeline
from mrlib.base.api import Mapper, Reducer
from mrlib.base.errors import LOST, RAISED, ConfigError, LostOutput, MapReduceError
from mrlib.base.options import PHASES
from mrlib.base.records import Attempt, Reply, Status, Task
from mrlib.cluster import failures
from mrlib.cluster.engine import Engine, Worker
from mrlib.cluster.scheduler import AwakeClock, Scheduler
from mrlib.cluster.threads import Call
from mrlib.cluster.trace import Trace
from mrlib.cluster.wire import CONNECTION_ERRORS, sendable
from mrlib.job.job import Items, Job
from mrlib.job.result import JobResult

if TYPE_CHECKING:  # a worker imports this file too, so what only a master needs comes later
    from mrlib.events.log import Listener, Log
    from mrlib.job.config import Settings
    from mrlib.job.steps import Step
    from mrlib.storage.contract import Storage
    from mrlib.teaching.check import Verdict

__all__ = ["JobResult", "MapReduce", "MapReduceError", "Mapper", "Reducer", "mapreduce"]

TICK = 0.05  # seconds between the main thread's looks at the clock
POLL = 0.25  # the most seconds between two calls of status()
STATUS_SECONDS = 1  # how long status() may take.  A server that is silent has made no progress.
EXIT_SECONDS = 2  # how long a server has to flush its files and exit, once it has replied


def run_job(job: Job, *listeners: "Listener") -> JobResult:
    """Run a job's steps, of which most jobs have one, and publish the last one's parts."""
    from mrlib.job.run import recording

    with recording(job, *listeners) as run:
        for step in run.steps():
            with open_engine(step) as engine, open_storage(step, run.log) as storage:
                Master(step, engine, storage, run.log).run()
        return run.publish()


class Master:
    """Runs one step.  Its threads wait side by side, and decide one at a time, under `lock`."""

    def __init__(self, step: "Step", engine: Engine, storage: "Storage", log: "Log") -> None:
        self.step = step
        self.engine = engine
        self.storage = storage
        self.log = log
        self.lock = threading.Condition()
        self.clock = AwakeClock()
        self.schedulers = {name: Scheduler(name, step.options, self.clock) for name in PHASES}
        self.workers: dict[Attempt, Worker] = {}  # of the attempts that are still wanted
        self.errors_seen: set[tuple[str, int, str]] = set()
        self.error: Exception | None = None  # from a thread, for the main thread to raise
        self.is_inline = step.options.engine == "inline"
        self.start: Callable[[Call[Any]], Call[Any]] = Call.run if self.is_inline else Call.start

    def run(self) -> None:
        """Map every split, and then reduce every region."""
        mappers, reducers = self.schedulers["map"], self.schedulers["reduce"]
        for phase, replies in self.step.kept(self.storage).items():  # with --resume
            self.schedulers[phase].keep(replies)
        map_tasks = self.storage.plan_maps(self.step.splits)
        while True:
            self.run_phase(mappers, map_tasks)
            try:
                self.run_phase(reducers, self.storage.plan_reduces(mappers.replies()))
                break
            except LostOutput as lost:
                # A map that runs again need not give the same pairs, so every reducer starts over.
                reducers.start_over()
                for attempt in failures.writers_of(lost, mappers.winners.values()):
                    self.log.about(attempt, "output_lost", reason=failures.reason_for(lost))
                    if not mappers.revoke(attempt.task):
                        problem = f"The output of {attempt.name} was lost. {lost}."
                        raise failures.out_of_attempts(problem, self.step.options) from None
        self.step.finish(self.storage, mappers.replies(), reducers.replies())

    def run_phase(self, scheduler: Scheduler, tasks: list[Task]) -> None:
        """Start attempts until every task has a winner.  When this ends, so has every server."""
        if not tasks:  # a map-only job has no reducers
            return
        phase, threads = scheduler.phase, []
        sizes = [task.size for task in tasks]
        self.log.emit("phase_started", phase=phase, sizes=sizes, won=[*scheduler.winners])
        try:
            with self.lock:
                while not scheduler.finished and not self.error:
                    self.storage.check()
                    # A first attempt, a backup, or the relaunch of one that failed.
                    if attempt := scheduler.next_attempt():
                        worker = self.workers[attempt] = self.engine(phase)
                        task, fault = tasks[attempt.task], self.step.faults.fault(*attempt)
                        backup = len(scheduler.rivals(attempt.task)) > 1
                        details = {"input": task.description, "backup": backup, "fault": fault}
                        self.log.about(attempt, "attempt_started", **details)
                        threads.append(self.start(Call(self.attempt, attempt, worker, task, fault)))
                    else:
                        self.lock.wait(TICK)
                    self.clock()
        finally:
            with self.lock:
                for attempt in list(self.workers):
                    self.end(attempt, "cancelled").kill()
            for thread in threads:
                thread.wait()
            self.log.emit("phase_ended", phase=phase)
        if error := self.error:
            self.error = None
            raise error

    # The rest runs in an attempt's own thread.

    def attempt(self, attempt: Attempt, worker: Worker, task: Task, fault: str | None) -> None:
        """Try a task once, in a server of its own, and report how that ended."""
        trace = Trace("master", attempt.name) if self.step.options.trace_rpc else None
        try:
            try:
                call = self.start(Call(self.call, attempt, worker, task, fault, trace))
                self.watch(attempt, worker, call, trace)
                reply = call.result()
            except Fault as error:  # The server is alive, and says what went wrong.
                worker.close(patience=EXIT_SECONDS)
                outcome = {RAISED: "error", LOST: "lost"}.get(error.faultCode, "fatal")
                self.failed(attempt, outcome, error.faultString, error.__cause__)
            except failures.Hung as hung:  # It may yet wake, so it dies before it is replaced.
                stack = worker.dump_stack()
                self.failed(attempt, "hung", hung.describe(attempt, stack, self.step.options))
            except CONNECTION_ERRORS:  # It died, or never started.
                self.failed(attempt, "died", f"{attempt.name} {worker.cause_of_death()}")
            else:
                self.succeeded(attempt, reply)
                worker.close(patience=EXIT_SECONDS)
        except Exception as error:  # The job cannot go on as it is.
            with self.lock:
                if attempt in self.workers:
                    self.end(attempt, "fatal", message=str(error))
                self.error = self.error or error
                self.lock.notify()
        finally:
            worker.close()

    def call(
        self, attempt: Attempt, worker: Worker, task: Task, fault: str | None, trace: Trace | None
    ) -> Any:
        """Launch the server, and make the call that does the task."""
        worker.launch(partial(self.launched, attempt))
        job = {**self.step.job, **self.storage.fields, "task": task.number}
        job |= {"fault": fault} if fault else {}
        server = ServerProxy(worker.url, worker.transport(None, trace))
        if task.phase == "map":
            return server.map(sendable(job), sendable(task.input))
        return server.reduce(sendable(job), task.number, sendable(task.input))

    def watch(self, attempt: Attempt, worker: Worker, call: Call[Any], trace: Trace | None) -> None:
        """Ask for the server's status until the call is over.  Raise Hung if it gets nowhere."""
        scheduler, status, pause = self.schedulers[attempt.phase], Status(), POLL / 4
        while not call.wait(pause):
            before, pause = status, min(2 * pause, POLL)
            with suppress(Fault, *CONNECTION_ERRORS):
                if worker.url:
                    server: Any = ServerProxy(worker.url, worker.transport(STATUS_SECONDS, trace))
                    status = server.status()
            # The kill switch.  A server that was sent the fault "kill" pauses in the middle
            # of its work, so this never misses, however short the task is.
            if status.get("state") == "paused":
                worker.kill()
            if worker.has_ended():  # a child that it forked may be holding the connection open
                worker.kill()
            with self.lock:
                if attempt not in self.workers:
                    raise ConnectionAbortedError
                if status is not before and status["state"] in ("idle", "starting"):
                    scheduler.heard_from(attempt, is_starting=True)
                elif status.get("progress") != before.get("progress"):
                    scheduler.heard_from(attempt)
                    self.log.about(attempt, "progress", done=status["bytes"])
                if not scheduler.is_overdue(attempt):
                    continue
                scheduler.heard_from(attempt)  # in case it was only waiting for a service
            if not self.storage.was_stalled(lambda: attempt in self.workers):
                raise failures.Hung(status)

    def launched(self, attempt: Attempt, **where: Any) -> None:
        with self.lock:
            if attempt in self.workers:
                self.schedulers[attempt.phase].launched(attempt)
                self.log.about(attempt, "attempt_launched", **where)

    def succeeded(self, attempt: Attempt, reply: Reply) -> None:
        """The first attempt to finish is its task's winner.  Any rival is killed."""
        scheduler = self.schedulers[attempt.phase]
        with self.lock:
            if attempt in self.workers:
                losers = scheduler.succeeded(attempt, reply)
                self.step.record(scheduler.winners[attempt.task])
                self.end(attempt, "won", counters=reply["counters"], notes=reply["notes"])
                for loser in losers:
                    self.end(loser, "superseded").kill()
                self.step.check_skipped(attempt.task, reply)

    def failed(
        self, attempt: Attempt, outcome: str, message: str, cause: BaseException | None = None
    ) -> None:
        """Make the task due again, so that run_phase() relaunches it, unless that cannot help."""
        self.storage.check()  # before a worker is blamed for a service's death
        with self.lock:
            if attempt not in self.workers:  # we killed it ourselves
                return
            self.end(attempt, outcome, message=message)
            if outcome == "lost":
                files, _, reason = message.rpartition(" is lost: ")
                raise LostOutput([files], reason)
            if outcome == "fatal" or self.is_inline:
                raise MapReduceError(message) from cause
            if outcome == "error" and (place := failures.signature(message)):
                if (attempt.phase, attempt.task, place) in self.errors_seen:
                    raise failures.failed_twice(message, self.step.options)
                self.errors_seen.add((attempt.phase, attempt.task, place))
            if not self.schedulers[attempt.phase].failed(attempt):
                raise failures.out_of_attempts(message, self.step.options)

    def end(self, attempt: Attempt, outcome: str, **details: Any) -> Worker:
        self.log.about(attempt, "attempt_ended", outcome=outcome, **details)
        self.lock.notify()
        return self.workers.pop(attempt)


def open_engine(step: "Step") -> AbstractContextManager[Engine]:
    """Choose where the servers run: in subprocesses, through Dask, or in this very thread."""
    if step.options.engine == "dask":
        from mrlib.cluster.dask_engine import open_dask

        return open_dask(step.options, str(step.folder), step.hash_seed)
    if step.options.engine == "inline":
        from mapper_server import MapperServer
        from mrlib.cluster.inline import InlineWorker
        from reducer_server import ReducerServer

        servers = {"map": MapperServer, "reduce": ReducerServer}
        at_hand = step.application, step.typed_params
        return nullcontext(lambda phase: InlineWorker(servers[phase](at_hand)))
    from mrlib.cluster.processes import Process

    return nullcontext(partial(Process.for_task, PYTHONHASHSEED=step.hash_seed))


def open_storage(step: "Step", log: "Log") -> AbstractContextManager["Storage"]:
    """Choose how pairs get from the mappers to the reducers."""
    if step.options.storage == "store":
        from mrlib.storage.store import open_store

        return open_store(step.options, step.folder, log.emit)
    from mrlib.storage.files import Files

    return nullcontext(Files(step.options))


# The public API.  docs/jobs.md is its manual.

StrPath = str | os.PathLike[str]
Function = Callable[..., Any]
Application = type[Mapper] | Pipeline | str  # a string is a command


class MapReduce:
    """Runs an application that is made of classes, or of commands."""

    @staticmethod
    def main(argv: Sequence[StrPath] | None = None) -> None:
        """Be the command line: a config's path and flags, by default from sys.argv.

        On failure, print the cause and exit 1 (the job failed), 2 (bad config
        or flags) or 130 (Ctrl-C).
        """
        stop_if_importing()
        from mrlib.cli.main import main

        main(argv, run_job)

    @staticmethod
    def run(
        mapper: Application,
        reducer: type[Reducer] | str | None = None,
        *,
        quiet: bool = True,
        verbose: bool = False,
        **options: Any,
    ) -> JobResult:
        """Run a job and return its result, or raise MapReduceError.

        The options are the config's keys, of which input is required; params={...};
        files={...}; and config=, a properties file to start from.  Without output,
        the answer is in a temporary folder that lasts as long as the result.
        """
        return _run(_job(mapper, reducer, options), quiet, verbose)

    @staticmethod
    def check(
        mapper: Application,
        reducer: type[Reducer] | str | None = None,
        *,
        expect: StrPath | None = None,
        **options: Any,
    ) -> "Verdict":
        """Look for mistakes that show only when a job is distributed.  The verdict prints."""
        from mrlib.teaching.check import check

        return check(_job(mapper, reducer, options), _run, expect)

    @staticmethod
    def explain(
        key: Any, mapper: Application, reducer: type[Reducer] | str | None = None, **options: Any
    ) -> str:
        """Return the story of one key, from the records that emit it to its output."""
        from mrlib.teaching.explain import explain

        return explain(key, _job(mapper, reducer, options), _run)

    @staticmethod
    def show(path: StrPath) -> None:
        """Print a file of intermediate data that keep_intermediate kept."""
        from mrlib.teaching.show import show

        show(path)

    @staticmethod
    def steps(*classes: type[Mapper] | type[Reducer], **options: Any) -> Pipeline:
        """Return a pipeline, in which each class maps the pairs of the one before.

        The options are for these steps alone.  Add more with .then(*classes, **options).
        """
        return Pipeline().then(*classes, **options)

    @staticmethod
    def items(iterable: Iterable[Any]) -> Items:
        """Return an input in which each item is a record, whose key is its index."""
        return Items(iterable)


class mapreduce:
    """Runs jobs that are made of plain functions:

        mapreduce(num_mappers=5, num_reducers=5).run("Input", mapper, sum)

    The options are those of MapReduce.run(), but storage defaults to "store".
    """

    def __init__(
        self,
        num_mappers: int | None = None,
        num_reducers: int | None = None,
        *,
        quiet: bool = True,
        verbose: bool = False,
        **options: Any,
    ) -> None:
        self._narration = quiet, verbose
        self._settings = _settings(options, N=2, storage="store", input_format="chunks")
        self._settings.add_counts(num_mappers, num_reducers)

    def run(
        self,
        input_location: Any,
        mapper: Function,
        reducer: Function | None,
        output: StrPath = "Output",
        combiner: Function | None = None,
    ) -> JobResult:
        """Run a job and return its result, or raise MapReduceError.

        mapper(text, doc_id) returns or yields the pairs for a chunk of one
        document.  reducer(values) and combiner(values) return a value.
        """
        job = self._job(input_location, Functions(mapper, reducer, combiner), output)
        return _run(job, *self._narration)

    def check(
        self,
        input_location: Any,
        mapper: Function,
        reducer: Function | None,
        combiner: Function | None = None,
        *,
        expect: StrPath | None = None,
    ) -> "Verdict":
        """As MapReduce.check()."""
        from mrlib.teaching.check import check

        return check(self._job(input_location, Functions(mapper, reducer, combiner)), _run, expect)

    def explain(
        self,
        key: Any,
        input_location: Any,
        mapper: Function,
        reducer: Function | None,
        combiner: Function | None = None,
    ) -> str:
        """As MapReduce.explain()."""
        from mrlib.teaching.explain import explain

        return explain(key, self._job(input_location, Functions(mapper, reducer, combiner)), _run)

    def _job(self, location: Any, functions: Functions, output: StrPath = "Output") -> Job:
        stop_if_importing()
        settings = self._settings.copy()
        if settings.params or settings.files:
            raise ConfigError(
                "A plain function has no parameters or side files. Use a variable instead, as in "
                "lambda text, doc_id: [(w, 1) for w in text.split() if w not in stop]"
            )
        # An output in the config or the constructor beats the default.
        default = output == "Output" and "output" in settings.values
        settings.add_keywords({"input": location, "output": None if default else output})
        return settings.job(functions.checked())


def _settings(keywords: dict[str, Any], **defaults: Any) -> "Settings":
    from mrlib.job.config import Settings

    return Settings.of(keywords, **defaults)


def _job(mapper: Any, reducer: Any, keywords: dict[str, Any]) -> Job:
    stop_if_importing()
    if isinstance(mapper, str | os.PathLike):
        return _settings({**keywords, "mapper": mapper, "reducer": reducer}).streaming_job()
    if isinstance(mapper, Pipeline) and reducer is None:
        return _settings(keywords).job(mapper)
    return _settings(keywords).job(Classes.of(mapper, reducer))


def _run(job: Job, quiet: bool | None = None, verbose: bool = False) -> JobResult:
    from mrlib.job.from_python import run_for_python

    return run_for_python(job, run_job, quiet, verbose)


if __name__ == "__main__":
    from mapreduce import MapReduce as Imported  # the very classes that an application imports

    Imported.main()
