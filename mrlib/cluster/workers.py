"""Workers: something that can run one attempt, and be killed.  An engine makes them."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Protocol

from mrlib.cluster.attempts import TaskFunction, diagnose, run_attempt
from mrlib.cluster.children import Child, Tell
from mrlib.cluster.shipping import ship
from mrlib.context import Context
from mrlib.errors import MapReduceError, Terminated
from mrlib.model import Attempt, Failure, Job, Result, worker_name


class Worker(Protocol):
    def run(self, attempt: Attempt, tell: Tell) -> Result | Failure:
        """Run an attempt and return when it is over.  Meanwhile, tell the news:

        {"launched": {"pid": ..., "port": ...}}    its process is up
        {"progress": bytes}                        it has done more, and read this much
        {"stalled": {"place" or "stack": text}}    it has not, and this is where it is
        """

    def kill(self) -> None:
        """Make run() return soon.  This may come from any thread, at any time, twice."""


Engine = Callable[[TaskFunction], Worker]


@contextmanager
def open_engine(job: Job) -> Iterator[Engine]:
    if job.options.engine == "inline":
        yield partial(InlineWorker, job)
    elif job.options.engine == "dask":
        from mrlib.cluster.dask_engine import open_dask

        with open_dask(job) as engine:
            yield engine
    else:
        yield partial(ProcessWorker, replace(job, application=ship(job.application)))


class ProcessWorker:
    """engine=xmlrpc: launch the task's server, make one call to it, and end it."""

    def __init__(self, job: Job, function: TaskFunction) -> None:
        self._job = job
        script = sys.modules[function.__module__].__file__
        assert script
        seed = {"PYTHONHASHSEED": job.hash_seed}
        self._server = Child([os.path.abspath(script)], job.secret, environment=seed)

    def run(self, attempt: Attempt, tell: Tell) -> Result | Failure:
        name = worker_name(attempt.task.phase, attempt.task.index)
        try:
            self._server.launch()
            from mrlib.cluster import rpc  # it is slow to import, so do it while the server starts

            port = self._server.wait_for_port(tell)
            tell({"launched": {"pid": self._server.pid, "port": port}})
            client = rpc.Client(f"127.0.0.1:{port}", self._job.secret)
            outcome: Result | Failure = client.call("run", self._job, attempt)
            return outcome
        except OSError as error:
            status = self._server.close()
            if status is None:
                return Failure("died", f"{name} could not be launched: {error}")
            return Failure("died", f"{name} (pid {self._server.pid}) died: {_cause(status)}.")
        finally:
            self._server.close()

    def kill(self) -> None:
        self._server.kill()


def _cause(status: int) -> str:
    if status >= 0:
        return f"it exited with status {status}"
    return f"signal {-status} ({signal.strsignal(-status)})"


class InlineWorker:
    """engine=inline: run in the master's own thread, where pdb works.  No error is retried."""

    def __init__(self, job: Job, function: TaskFunction) -> None:
        self._job = job
        self._function = function

    def run(self, attempt: Attempt, tell: Tell) -> Result | Failure:
        tell({"launched": {"pid": os.getpid(), "port": None}})
        with Context(self._job, attempt.task) as context:
            try:
                return run_attempt(self._function, self._job, attempt, context)
            except Terminated:
                raise
            except (Exception, SystemExit) as error:
                failure = diagnose(error, context)
                if failure.kind == "lost":
                    return failure
                raise MapReduceError(failure.message) from error

    def kill(self) -> None:
        """It has ended before the master has a chance."""
