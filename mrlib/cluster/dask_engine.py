"""engine=dask: Dask picks the machine, and the attempt runs there as it would here.

    master                      Dask worker                 its subprocess
    DaskWorker --submit-->      relay() --ProcessWorker-->  mapper_server.py
               <--news, result--

A Dask task cannot be stopped, but a subprocess can.  So hangs, backups and every
injected fault work, and user code can neither crash a Dask worker nor leave a
stale module in it.  If Dask executes an attempt twice, each execution writes
privately, and the one whose result arrives is the only one that exists.
"""

import queue
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from mrlib.cluster.attempts import TaskFunction
from mrlib.cluster.bundles import Bundle
from mrlib.cluster.children import Tell
from mrlib.cluster.shipping import ship
from mrlib.cluster.workers import Engine, ProcessWorker
from mrlib.errors import ConfigError, MapReduceError
from mrlib.model import Attempt, Failure, Job, Result, worker_name

CONNECT_SECONDS = 5
WORKERS_SECONDS = 30  # how long a cluster may have no workers
POLL = 0.1


@contextmanager
def open_dask(job: Job) -> Iterator[Engine]:
    try:
        import distributed
    except ImportError:
        raise ConfigError(
            'engine=dask needs the dask extra. In the toolkit\'s folder: pip install ".[dask]"'
        ) from None

    shipment = ship(job.application)
    order = _Order(replace(job, application=shipment), Bundle.of(shipment))
    with ExitStack() as stack:
        address = job.options.scheduler or stack.enter_context(_local_cluster(job))
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise MapReduceError(
                f"Cannot reach the Dask scheduler at {address}: {error}. Is `dask scheduler` "
                "running there?"
            ) from None
        stack.callback(client.close, timeout=CONNECT_SECONDS)
        cluster = _Cluster(client, order)
        yield partial(DaskWorker, cluster)


@contextmanager
def _local_cluster(job: Job) -> Iterator[Any]:
    import dask
    import distributed

    # Threads will do, since each only waits for a subprocess.  Dask's own
    # processes would import the user's script again.
    with (
        tempfile.TemporaryDirectory(dir=job.folder) as folder,
        dask.config.set(temporary_directory=folder),
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2 * max(job.options.N, job.options.regions),
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            worker_dashboard_address=None,
            memory_limit=None,
        ) as cluster,
    ):
        yield cluster.scheduler_address


@dataclass(frozen=True)
class _Order:
    """What a relay needs.  Dask logs its tasks' arguments, so this shows none of it."""

    job: Job = field(repr=False)
    bundle: Bundle = field(repr=False)
    attempt: Any = field(default=None, repr=False)


class _Cluster:
    """A client, and the delivery of relays' news to whoever waits for it."""

    def __init__(self, client: Any, order: _Order) -> None:
        self.client = client
        self.order = order
        self.inboxes: dict[str, queue.SimpleQueue[dict[str, Any]]] = {}
        try:
            client.wait_for_workers(1, timeout=WORKERS_SECONDS)
        except TimeoutError:
            raise MapReduceError(self.no_workers()) from None
        # A process without the toolkit could not even unpickle a function of ours.
        probe = "__import__('importlib.util').util.find_spec('mapper_server') is not None"
        if not client.run_on_scheduler(eval, probe, {}):
            raise MapReduceError("The toolkit is not installed on the Dask scheduler.")
        for address, found in client.run(eval, probe, {}).items():
            if not found:
                raise MapReduceError(f"The toolkit is not installed on the Dask worker {address}.")
        client.subscribe_topic(_topic(order.job), self._deliver)

    def _deliver(self, event: tuple[float, Any]) -> None:
        key, news = event[1]["key"], event[1]["news"]
        if inbox := self.inboxes.get(key):
            inbox.put(news)

    def no_workers(self) -> str:
        address = self.order.job.options.scheduler
        return f"The Dask cluster has no workers. Start some: dask worker {address}"


def _topic(job: Job) -> str:
    return f"mapreduce-{job.id}"


class DaskWorker:
    def __init__(self, cluster: _Cluster, function: TaskFunction) -> None:
        self._cluster = cluster
        self._function = function
        self._killed = threading.Event()

    def run(self, attempt: Attempt, tell: Tell) -> Result | Failure:
        cluster, task = self._cluster, attempt.task
        key = f"{task.phase}-{cluster.order.job.id}-{task.index}-{attempt.number}"
        inbox = cluster.inboxes[key] = queue.SimpleQueue()
        try:
            order = replace(cluster.order, attempt=attempt)
            future = cluster.client.submit(relay, self._function, order, key=key, pure=False)
            future.add_done_callback(lambda _: inbox.put({}))
            try:
                return self._follow(future, inbox, tell)
            finally:
                future.release()  # which its relay notices, if it is still running
        except Exception as error:  # Dask gave up on the task, or the scheduler is gone
            if cluster.client.status != "running":
                return Failure("fatal", f"The connection to the Dask scheduler was lost: {error}")
            name = worker_name(task.phase, task.index)
            return Failure("died", f"{name} was lost by Dask: {error!r}")
        finally:
            del cluster.inboxes[key]

    def _follow(self, future: Any, inbox: queue.SimpleQueue[Any], tell: Tell) -> Result | Failure:
        launched, idle = False, 0.0
        while not self._killed.is_set():
            try:
                news = inbox.get(timeout=POLL)
            except queue.Empty:
                if not launched:  # waiting in Dask's queue is not a hang, while it has workers
                    tell({"progress": 0})
                    idle += POLL
                    if idle > WORKERS_SECONDS:
                        if not self._cluster.client.nthreads():
                            return Failure("fatal", self._cluster.no_workers())
                        idle = 0
                continue
            if not news:
                outcome: Result | Failure = future.result()
                return outcome
            launched = launched or "launched" in news
            tell(news)
        return Failure("died", "It was killed.")

    def kill(self) -> None:
        self._killed.set()


def relay(function: TaskFunction, order: _Order) -> Result | Failure:
    """On a Dask worker: run an attempt in a subprocess, for as long as the master wants it."""
    from distributed import get_worker

    dask = get_worker()
    key, job = dask.get_current_task(), order.job
    if job.options.storage == "files" and not job.folder.is_dir():
        return Failure(
            "fatal",
            f"The Dask worker {dask.address} cannot see {job.folder}. storage=files needs a file "
            "system that every worker shares, at the same paths. storage=store needs none.",
        )

    def tell(news: dict[str, Any]) -> None:
        if "launched" in news:
            news["launched"]["host"] = dask.address
        dask.log_event(_topic(job), {"key": key, "news": news})

    with tempfile.TemporaryDirectory(dir=dask.local_directory) as folder:
        worker = ProcessWorker(replace(job, application=order.bundle.unpack(folder)), function)
        finished = threading.Event()

        def watch() -> None:
            # Dask cancels a task when the master releases it, and when the master dies.
            with suppress(KeyError):
                while not finished.wait(POLL) and dask.state.tasks[key].state != "cancelled":
                    pass
            worker.kill()

        threading.Thread(target=watch, daemon=True).start()
        try:
            return worker.run(order.attempt, tell)
        except MapReduceError as error:
            return Failure("fatal", str(error))
        finally:
            finished.set()
