"""MapReduce for Python: the master, and the public API.

    python mapreduce.py applications/WordCount/config.properties --trace-rpc

The master cuts the input into splits, has a mapper turn each into regions, and
has a reducer turn each region into a part of the output:

             +--> mapper 0 --+--> reducer 0 --> part-00000
    input ---+--> mapper 1 --+--> reducer 1 --> part-00001
      split  +--> mapper 2 --+--> reducer 2 --> part-00002
                          shuffle

Mappers and reducers are XML-RPC servers.  Each *attempt* at a task has a server of its
own, and two threads in the master that wait for it.  The threads decide nothing.  They
put *news* on a queue, and one loop takes it and decides, so nothing needs a lock:

    the loop                 an attempt's two threads                its server
    run_phase()
      start() ------------>  call() ------ map(job, split) ------>  MapperServer.map()
              ------------>  poll() --------- status() ---------->  MapperServer.status()
                               |
      decide() <-- queue <-----+  Launched, Polled, and then Replied, Raised or Died

If a server dies or raises, its task is due again, and the loop starts another attempt:
that is the relaunch.  A server that hangs is killed, and then it has died like any other.
An attempt writes privately, so a failed one leaves no trace in the answer.  If a reducer
finds a mapper's file lost, then that map task runs again, and so do all the reducers.

(With reuse_workers, a mapper that has succeeded serves the next attempt too.)

Read Master first, then mapper_server.py and reducer_server.py.  The ways to write
a job, which all end in run_job(), are in the second half of this file.
"""

# This comes first, since importing mrlib checks that the other imports can work.
from mrlib.engines.head_start import warm_up

if __name__ == "__main__":
    warm_up()  # On Linux, get ready to start servers quickly.  It is only for speed.

# isort: split
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from queue import Empty, Queue
from threading import Event
from typing import TYPE_CHECKING, Any
from xmlrpc.client import Fault, ServerProxy

from mrlib.application.classes import Classes
from mrlib.application.functions import Functions
from mrlib.application.loading import stop_if_importing
from mrlib.application.pipelines import Pipeline
from mrlib.base.api import Mapper, Reducer
from mrlib.base.errors import ConfigError, LostOutput, MapReduceError
from mrlib.base.kinds import (
    EngineKind,
    FaultKind,
    InputFormat,
    Killer,
    Outcome,
    Phase,
    ServerState,
    StorageKind,
)
from mrlib.base.records import Address, Attempt, Reply, Status, Task
from mrlib.engines.engine import Death, Engine, Worker
from mrlib.engines.pool import Pool
from mrlib.history import events
from mrlib.job.job import Items, Job
from mrlib.job.result import JobResult
from mrlib.rpc.job_struct import JobStruct
from mrlib.rpc.threads import in_thread
from mrlib.rpc.trace import Trace
from mrlib.rpc.wire import CONNECTION_ERRORS, Transport, sendable
from mrlib.scheduling import failures
from mrlib.scheduling.news import (
    Broke,
    Died,
    KillRequested,
    Launched,
    News,
    Polled,
    Raised,
    Replied,
)
from mrlib.scheduling.scheduler import AwakeClock, Scheduler

if TYPE_CHECKING:  # a worker imports this file too, so what only a master needs comes later
    from mrlib.history.log import Listener, Log
    from mrlib.job.config import Settings
    from mrlib.job.step import Step
    from mrlib.storage.contract import Storage
    from mrlib.tools.check.verdicts import Verdict

__all__ = ["JobResult", "MapReduce", "MapReduceError", "Mapper", "Reducer", "mapreduce"]

TICK = 0.05  # the most seconds that the loop waits for news before it looks at the clock
POLL = 0.25  # the most seconds between two calls of status()
STATUS_SECONDS = 1  # how long status() may take.  A server that is silent has made no progress.


def run_job(job: Job, *listeners: "Listener") -> JobResult:
    """Run a job's steps, of which most jobs have one, and publish the last one's parts."""
    if job.options.engine == EngineKind.XMLRPC:
        warm_up(job.hash_seed)
    from mrlib.job.run import open_run

    with open_run(job, *listeners) as run:
        for step in run.steps():
            with open_engine(step) as engine, open_storage(step, run.log) as storage:
                Master(step, engine, storage, run.log).run()
        return run.publish()


class Call:
    """An attempt that is under way."""

    def __init__(self, attempt: Attempt, task: Task, job: JobStruct, worker: Worker) -> None:
        self.attempt = attempt
        self.task = task
        self.job = job  # the first argument of map() or reduce()
        self.worker = worker  # the process that serves it
        self.trace: Trace | None = None
        self.is_over = Event()  # the calling thread sets this, and the polling thread stops
        # Only the loop uses these two.
        self.last_status = Status()
        self.killer: Killer | None = None  # why the master has killed it, if it has


class Master:
    """Runs one step: every map task, and then every reduce task."""

    def __init__(self, step: "Step", engine: Engine, storage: "Storage", log: "Log") -> None:
        self.step = step
        self.storage = storage
        self.log = log
        self.servers = Pool(engine, step.options.reuse_workers)
        self.clock = AwakeClock()
        self.schedulers = {phase: Scheduler(phase, step.options, self.clock) for phase in Phase}
        self.past_failures = failures.FailureHistory(step.options, step.is_from_command_line)
        self.calls: dict[Attempt, Call] = {}  # the attempts that are still wanted
        self.news: Queue[News] = step.news

    def run(self) -> None:
        mappers = self.schedulers[Phase.MAP]
        reducers = self.schedulers[Phase.REDUCE]
        for phase, replies in self.step.kept(self.storage).items():  # with --resume
            self.schedulers[phase].keep(replies)
        map_tasks = self.storage.plan_maps(self.step.splits)
        while True:
            self.run_phase(mappers, map_tasks)
            self.step.inject_losses(self.storage, mappers.winners.values())  # with --faults
            try:
                reduce_tasks = self.storage.plan_reduces(mappers.replies())
                self.run_phase(reducers, reduce_tasks)
                break
            except LostOutput as lost:  # from failed(), or from the store.  So go round again.
                self.forget_lost_output(lost)
        self.step.finish(self.storage, mappers.replies(), reducers.replies())

    def run_phase(self, scheduler: Scheduler, tasks: list[Task]) -> None:
        """Start attempts until every task has a winner.  When this ends, so has every server."""
        if not tasks:  # a map-only job has no reducers
            return
        self.log.emit(events.phase_started(tasks, list(scheduler.winners)))
        try:
            while not scheduler.finished:
                # News comes first, since it may change what is due.
                if self.news.empty() and (attempt := scheduler.next_attempt()):
                    self.start(attempt, tasks[attempt.task])  # a first try, a backup or a relaunch
                    continue
                with suppress(Empty):
                    self.decide(self.news.get(timeout=TICK))
                self.kill_the_hung(scheduler)
        finally:
            for call in list(self.calls.values()):
                self.end(call, events.AttemptEnded(call.attempt, Outcome.CANCELLED))
            self.servers.wait_until_empty()
            self.log.emit(events.PhaseEnded(scheduler.phase))

    def start(self, attempt: Attempt, task: Task) -> None:
        """Give an attempt its server and its two threads."""
        job = self.step.job_for(attempt)
        self.storage.add_addresses(job)
        self.past_failures.instruct(attempt, job)  # about records that kill mappers
        call = Call(attempt, task, job, self.servers.take(attempt.phase))
        call.trace = self.step.trace_for(attempt)
        self.calls[attempt] = call
        is_backup = len(self.schedulers[attempt.phase].rivals(attempt.task)) > 1
        self.log.emit(events.AttemptStarted(attempt, task.description, is_backup, job.fault))
        if self.step.options.engine == EngineKind.INLINE:  # in this thread, for a debugger
            self.decide(Launched(attempt, Address(os.getpid(), port=None)))
            self.call(call)
        else:
            in_thread(self.call, call)
            in_thread(self.poll, call)

    # An attempt's two threads.  They wait, and tell the loop what they saw.

    def call(self, call: Call) -> None:
        """Launch the server, and make the call that does the task."""
        attempt, task, worker = call.attempt, call.task, call.worker

        def launched(address: Address) -> None:
            self.news.put(Launched(attempt, address))

        try:
            worker.launch(launched)
            server: Any = ServerProxy(worker.url, Transport(None, call.trace, worker.post))
            job = sendable(call.job.to_wire())
            if attempt.phase is Phase.MAP:
                reply = server.map(job, sendable(task.input))
            else:
                reply = server.reduce(job, task.number, sendable(task.input))
        except Fault as fault:  # The server is alive, and the task raised.
            self.news.put(Raised(attempt, fault))
        except CONNECTION_ERRORS:  # It died, or never started.
            self.news.put(Died(attempt, worker.cause_of_death()))
        except Exception as error:
            self.news.put(Broke(attempt, error))
        else:
            self.news.put(Replied(attempt, reply))
        finally:
            call.is_over.set()

    def poll(self, call: Call) -> None:
        """Ask for the server's status until the call is over."""
        worker = call.worker
        pause = POLL / 16  # short at first, since many tasks are
        while not call.is_over.wait(pause):
            pause = min(2 * pause, POLL)
            if worker.has_ended():
                # A child that it forked may be holding the call's connection open.
                worker.kill()
                if not call.is_over.wait(STATUS_SECONDS):
                    self.news.put(Died(call.attempt, worker.cause_of_death()))
                return
            if worker.url:
                transport = Transport(STATUS_SECONDS, call.trace, worker.post)
                server: Any = ServerProxy(worker.url, transport)
                with suppress(Fault, *CONNECTION_ERRORS):  # Silence is no news.
                    self.news.put(Polled(call.attempt, server.status()))

    # The loop's decisions.  None of them waits for a server.

    def decide(self, news: News) -> None:
        call = self.calls.get(news.attempt)
        if not call:  # That attempt has ended already.
            return
        # There is no `match` in this file, so that Python 3.9 can read it and be told to upgrade.
        if isinstance(news, Launched):
            self.schedulers[news.attempt.phase].launched(news.attempt)
            self.log.emit(events.AttemptLaunched(news.attempt, *news.address))
        elif isinstance(news, Polled):
            self.heard(call, news.status)
        elif isinstance(news, Replied):
            self.succeeded(call, news.reply)
        elif isinstance(news, Raised):
            self.failed(call, failures.of_fault(news.fault))
        elif isinstance(news, Died):
            self.died(call, news.death)
        elif isinstance(news, KillRequested):  # by the Kill button on the page of --watch
            self.kill(call, Killer.BUTTON)
        else:  # The news is that the attempt's own thread Broke.
            message = str(news.error)
            self.end(call, events.AttemptEnded(news.attempt, Outcome.FATAL, message=message))
            raise news.error

    def heard(self, call: Call, status: Status) -> None:
        """A server is alive.  But only progress puts off its deadline."""
        scheduler = self.schedulers[call.attempt.phase]
        if status["state"] in (ServerState.IDLE, ServerState.STARTING):
            scheduler.heard_from(call.attempt, is_starting=True)
        elif status["progress"] != call.last_status.get("progress"):
            scheduler.heard_from(call.attempt)
        call.last_status = status
        self.log.emit(events.Progressed(call.attempt, status))
        # The kill switch.  A server that was sent the fault "kill" pauses in the middle
        # of its work, so this never misses, however short the task is.
        if status["state"] == ServerState.PAUSED:
            self.kill(call, Killer.SWITCH)

    def kill_the_hung(self, scheduler: Scheduler) -> None:
        """Kill each server that has made no progress for task_timeout seconds."""
        self.storage.check()
        if self.storage.is_stalled():  # With storage=store, the servers may be waiting for that.
            self.clock.skip()
        self.clock()  # If it is not read often, it thinks that the computer has slept.
        for call in self.calls.values():
            if scheduler.is_overdue(call.attempt):
                self.kill(call, Killer.TIMEOUT)

    def kill(self, call: Call, killer: Killer) -> None:
        """Kill a server.  Its call's connection then breaks, and the news is that it Died."""
        if call.killer:
            return
        call.killer = killer
        if killer is Killer.TIMEOUT:
            call.worker.kill_for_stack()  # As it dies, it says on which line it was stuck.
        else:
            call.worker.kill()

    def succeeded(self, call: Call, reply: Reply) -> None:
        """The first attempt to finish is its task's winner.  A backup beside it is killed."""
        losers = self.schedulers[call.attempt.phase].succeeded(call.attempt, reply)
        self.step.record(call.attempt, reply)  # in the journal, for --resume
        self.end(call, events.attempt_won(call.attempt, reply))
        for loser in losers:
            self.end(self.calls[loser], events.AttemptEnded(loser, Outcome.SUPERSEDED))
        if reply["notes"]["skipped"]:
            self.step.check_skipped()

    def died(self, call: Call, death: Death) -> None:
        if call.killer is Killer.TIMEOUT:
            timeout = self.step.options.task_timeout
            self.failed(call, failures.of_hang(call.attempt, death, call.last_status, timeout))
        elif call.killer is Killer.SWITCH and call.job.fault is FaultKind.DROP:
            self.failed(call, failures.of_lost_reply(call.attempt, death))
        else:
            self.failed(call, failures.of_death(call.attempt, death))

    def failed(self, call: Call, failure: failures.Failure) -> None:
        """Make the task due again, so that run_phase() relaunches it, unless that cannot help."""
        attempt = call.attempt
        scheduler = self.schedulers[attempt.phase]
        self.storage.check()  # before a worker is blamed for a service's death
        self.end(call, events.attempt_failed(attempt, failure, call.killer))
        if failure.outcome is Outcome.LOST:  # Fault 3: the reducer is not to blame.  See run().
            raise LostOutput(failure.facts.lost_files, failure.facts.lost_reason)

        if call.killer is Killer.BUTTON:  # A class may press it as often as it likes.
            scheduler.refund(attempt)
        # This ends the job if a retry is useless, as when one error has come twice.
        self.past_failures.add(attempt, failure)
        has_a_chance = scheduler.failed(attempt)
        if not has_a_chance:
            # The task has had all its attempts, which also ends the job.  But if one line of
            # input killed them, skip_bad_records lets it skip that (the paper's section 4.6).
            bad_record = self.past_failures.record_to_skip(attempt, failure)
            self.log.emit(events.TaskStartedAnew(attempt, bad_record.words))
            scheduler.start_anew(attempt.task)

    def end(self, call: Call, event: events.AttemptEnded) -> None:
        """Forget an attempt, and hand its server back."""
        del self.calls[call.attempt]
        if event.outcome is Outcome.WON and not call.killer:
            self.servers.take_back_winner(call.worker, call.attempt.phase)  # It may be reused.
        elif event.outcome in (Outcome.CANCELLED, Outcome.SUPERSEDED):
            self.servers.discard(call.worker)  # It is still at work, so it is killed.
        else:
            self.servers.release(call.worker)  # It is dead, or about to exit.
        self.log.emit(event)

    def forget_lost_output(self, lost: LostOutput) -> None:
        """Make the map tasks that wrote some lost files due again, and all the reduce tasks."""
        # A map that runs again need not give the same pairs, so no reducer's work can be kept.
        self.schedulers[Phase.REDUCE].start_over()
        mappers = self.schedulers[Phase.MAP]
        writers = mappers.writers_of(lost.files)
        if not writers:
            raise lost
        for attempt in writers:
            self.log.emit(events.OutputLost(attempt, lost.reason))
            has_a_chance = mappers.revoke(attempt.task)
            if not has_a_chance:
                raise self.past_failures.out_of_attempts(failures.of_loss(attempt, lost))


def open_engine(step: "Step") -> AbstractContextManager[Engine]:
    """Choose where the servers run: in subprocesses, through Dask, or in this very thread."""
    if step.options.engine == EngineKind.DASK:
        from mrlib.engines.dask_engine import open_dask

        return open_dask(step.options, str(step.folder), step.variables)
    if step.options.engine == EngineKind.INLINE:
        return nullcontext(partial(inline_worker, step))
    return nullcontext(partial(process_worker, step))


def process_worker(step: "Step", phase: Phase) -> Worker:
    from mrlib.engines.processes import Process, task_server

    return Process(task_server(phase), step.variables)


def inline_worker(step: "Step", phase: Phase) -> Worker:
    from mapper_server import MapperServer
    from mrlib.engines.inline import InlineWorker
    from reducer_server import ReducerServer

    server = MapperServer if phase is Phase.MAP else ReducerServer
    return InlineWorker(server(step.at_hand))


def open_storage(step: "Step", log: "Log") -> AbstractContextManager["Storage"]:
    """Choose how pairs get from the mappers to the reducers."""
    if step.options.storage == StorageKind.STORE:
        from mrlib.storage.store import open_store

        return open_store(step.options, step.folder, step.variables, log)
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
        from mrlib.tools.check.check import check

        return check(_job(mapper, reducer, options), run_job, expect)

    @staticmethod
    def explain(
        key: Any, mapper: Application, reducer: type[Reducer] | str | None = None, **options: Any
    ) -> str:
        """Return the story of one key, from the records that emit it to its output."""
        from mrlib.tools.explain import explain

        return explain(key, _job(mapper, reducer, options), run_job)

    @staticmethod
    def show(path: StrPath) -> None:
        """Print a file of intermediate data that keep_intermediate kept."""
        from mrlib.tools.show import show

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
        self._quiet = quiet
        self._verbose = verbose
        self._settings = _settings(
            options, N=2, storage=StorageKind.STORE, input_format=InputFormat.CHUNKS
        )
        self._settings.add_counts(num_mappers, num_reducers)

    def run(
        self,
        input_location: Any,
        mapper: Function,
        reducer: Function | None,
        output: StrPath | None = None,
        combiner: Function | None = None,
    ) -> JobResult:
        """Run a job and return its result, or raise MapReduceError.

        mapper(chunk, doc_id) returns or yields the pairs for some lines of one
        document.  reducer(values) and combiner(values) return a value.
        The output is the folder Output, unless one is named here or in the options.
        """
        job = self._job(input_location, Functions(mapper, reducer, combiner), output)
        return _run(job, self._quiet, self._verbose)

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
        from mrlib.tools.check.check import check

        job = self._job(input_location, Functions(mapper, reducer, combiner))
        return check(job, run_job, expect)

    def explain(
        self,
        key: Any,
        input_location: Any,
        mapper: Function,
        reducer: Function | None,
        combiner: Function | None = None,
    ) -> str:
        """As MapReduce.explain()."""
        from mrlib.tools.explain import explain

        job = self._job(input_location, Functions(mapper, reducer, combiner))
        return explain(key, job, run_job)

    def _job(self, location: Any, functions: Functions, output: StrPath | None = None) -> Job:
        stop_if_importing()
        settings = replace(self._settings, values=dict(self._settings.values))  # a copy
        if settings.params or settings.files:
            raise ConfigError(
                "A plain function has no parameters or side files. Use a variable instead, as in "
                "lambda chunk, doc_id: [(w, 1) for w in chunk.split() if w not in stop]"
            )
        if output is None:
            output = settings.values.get("output", "Output")
        settings.add_keywords({"input": location, "output": output})
        return settings.job(functions.checked())


def _settings(keywords: dict[str, Any], **defaults: Any) -> "Settings":
    from mrlib.job.config import Settings

    return Settings.of(keywords, **defaults)


def _job(mapper: Any, reducer: Any, keywords: dict[str, Any]) -> Job:
    stop_if_importing()
    if isinstance(mapper, str | os.PathLike):
        commands = {"mapper": mapper, "reducer": reducer}
        return _settings(keywords | commands).streaming_job()
    if isinstance(mapper, Pipeline) and reducer is None:
        return _settings(keywords).job(mapper)
    return _settings(keywords).job(Classes.of(mapper, reducer))


def _run(job: Job, quiet: bool, verbose: bool) -> JobResult:
    from mrlib.job.from_python import run_for_python

    return run_for_python(job, run_job, quiet, verbose)


if __name__ == "__main__":
    from mapreduce import MapReduce as Imported  # the very classes that an application imports

    Imported.main()
