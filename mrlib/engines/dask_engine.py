"""engine=dask: Dask picks the machine, and the attempt runs there as it would here.

    master                          Dask worker               its subprocess
    ServerProxy --the call's XML--> relay() --XML-RPC-->      mapper_server.py
                <--status, reply---

The master needs no route to the workers: its call travels as a Dask task.  The relay,
in dask_relay.py, polls the server, and the master's status() gets the latest answer.

A Dask task cannot be stopped, but a subprocess can.  So hangs, backups and every
injected fault work, and user code can neither crash a Dask worker nor leave a
stale module in it.
"""

import asyncio
import os
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from mrlib import __version__
from mrlib.base.errors import ConfigError, MapReduceError
from mrlib.base.kinds import DeathKind, Phase, ServerState, StorageKind
from mrlib.base.options import Options
from mrlib.base.records import Address, Status
from mrlib.base.structs import from_struct
from mrlib.engines.dask_relay import Bulletin, Ending, Order, relay
from mrlib.engines.engine import Death, Engine, Worker
from mrlib.rpc import wire

CONNECT_SECONDS = 5
WORKERS_SECONDS = 30  # how long a cluster may have no workers
ANSWER_SECONDS = 5  # how long a worker may take to tell its versions
SILENCE_SECONDS = 2  # after which a relay's last bulletin is stale

# It gives a process's versions of Python and of the toolkit.  It is text for eval(), since a
# process without the toolkit, or with another Python, could not unpickle a function of ours.
_PROBE = """(
    "%d.%d" % __import__("sys").version_info[:2],
    __import__("importlib.util").util.find_spec("mapper_server") and __import__("mrlib").__version__
)"""


@contextmanager
def open_dask(options: Options, folder: str, variables: dict[str, str]) -> Iterator[Engine]:
    try:
        import distributed
    except ImportError:
        raise ConfigError(
            'engine=dask needs the dask extra. In the toolkit\'s folder: pip install ".[dask]"'
        ) from None

    if options.scheduler.startswith("tls://") and not distributed.Security().tls_ca_file:
        raise ConfigError(
            "The master makes a connection of its own, which a Client's security= does not reach. "
            "Name the certificates in Dask's configuration, under distributed.comm.tls."
        )

    with ExitStack() as stack:
        address = options.scheduler or stack.enter_context(_local_cluster(options, folder))
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise MapReduceError(
                f"Cannot reach the Dask scheduler at {address}: {error}. "
                "Is `dask scheduler` running there?"
            ) from None
        stack.callback(client.close, timeout=CONNECT_SECONDS)
        must_be_shared = options.storage == StorageKind.FILES
        order = partial(Order, folder, os.getcwd(), must_be_shared, variables)
        yield partial(DaskWorker, _Cluster(client, address, order))


@contextmanager
def _local_cluster(options: Options, parent: str) -> Iterator[Any]:
    import dask
    import distributed

    # Threads will do, since each only waits for a subprocess.  Dask's own
    # processes would import the user's script again.  And threads talk in memory, whereas
    # a cluster on a port would run code for any user of this machine.
    with (
        tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder,
        dask.config.set(temporary_directory=folder),
        _start_quietly(
            distributed.LocalCluster,
            n_workers=1,
            threads_per_worker=2 * max(options.N, options.regions),
            processes=False,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            worker_dashboard_address="127.0.0.1:0",
            memory_limit=None,
        ) as cluster,
    ):
        for node in cluster.scheduler, *cluster.workers.values():
            cluster.sync(_stop_http, node)  # Each has opened a port, even with no dashboard.
        yield cluster.scheduler_address


def _start_quietly(cluster: Callable[..., Any], **settings: Any) -> Any:
    with warnings.catch_warnings():
        # Dask says this on a machine with no network, which this cluster does not need.
        warnings.filterwarnings("ignore", "Couldn't detect a suitable IP address")
        return cluster(**settings)


async def _stop_http(node: Any) -> None:
    node.http_server.stop()


class _Cluster:
    """A client, and the delivery of the relays' bulletins to their DaskWorkers."""

    def __init__(self, client: Any, address: str, order: Callable[..., Order]) -> None:
        self.client = client
        self.workers: dict[str, DaskWorker] = {}  # by their Dask keys
        self._address = address
        topic = f"mapreduce-{os.urandom(6).hex()}"
        self.order = partial(order, topic)
        self.silent: set[str] = set()  # the hosts that did not answer as the job began
        self._wait_for_a_worker()
        self._check_versions()
        client.subscribe_topic(topic, self._deliver)

    def hosts(self) -> list[str]:
        """Return the addresses of the Dask workers."""
        return list(self.client.nthreads())

    def no_workers(self) -> MapReduceError:
        return MapReduceError(
            f"The Dask cluster has no workers. Start some: dask worker {self._address}"
        )

    def _wait_for_a_worker(self) -> None:
        # A cluster that scales from 0 starts its first worker only when there is work.
        bait = self.client.submit(int, pure=False)
        try:
            self.client.wait_for_workers(1, timeout=WORKERS_SECONDS)
        except (TimeoutError, asyncio.TimeoutError):
            raise self.no_workers() from None
        self._bait = bait  # while its result is wanted, that worker is not sent away

    def _check_versions(self) -> None:
        our_python = "{}.{}".format(*sys.version_info)
        _, toolkit = self.client.run_on_scheduler(eval, _PROBE, {})
        found = {"scheduler": (our_python, toolkit)}  # which runs no task, so any Python will do
        for host, versions in self._ask_the_workers().items():
            found[f"worker {host}"] = versions
        for place, (python, toolkit) in found.items():
            if not toolkit:
                raise MapReduceError(f"The toolkit is not installed on the Dask {place}.")
            if toolkit != __version__ or python != our_python:
                raise MapReduceError(
                    f"The Dask {place} has Python {python} and version {toolkit} of the toolkit, "
                    f"but the master has Python {our_python} and version {__version__}. They must "
                    "match."
                )

    def _ask_the_workers(self) -> dict[str, tuple[str, str]]:
        """Return the versions of those that answer.  One that is suspended never would."""
        hosts = self.hosts()
        ask = partial(self.client.run, eval, _PROBE, {}, asynchronous=True)

        async def ask_each() -> list[Any]:
            questions = [asyncio.wait_for(ask(workers=[host]), ANSWER_SECONDS) for host in hosts]
            return await asyncio.gather(*questions, return_exceptions=True)

        answers = self.client.sync(ask_each)
        found: dict[str, tuple[str, str]] = {}
        for host, answer in zip(hosts, answers, strict=True):
            if isinstance(answer, BaseException):
                self.silent.add(host)
            else:
                found |= answer
        return found

    def _deliver(self, event: tuple[float, Any]) -> None:
        _time, message = event
        bulletin = from_struct(Bulletin, message)
        if worker := self.workers.get(bulletin.key):
            worker.hear(bulletin)


class DaskWorker(Worker):
    url = "http://dask/"

    def __init__(self, cluster: _Cluster, phase: Phase) -> None:
        self._cluster = cluster
        self._phase = phase
        self._key = f"{phase}-{os.urandom(8).hex()}"
        self._lock = threading.Lock()
        self._latest: Bulletin | None = None  # once its server is up
        self._heard = time.monotonic()
        self._death: Death | None = None
        self._is_over = threading.Event()

    def launch(self, on_launch: Callable[[Address], None]) -> None:
        self._on_launch = on_launch  # the server is launched where the call lands

    def post(self, host: str, path: str, body: bytes, timeout: float | None) -> bytes:
        is_for_status = timeout is not None  # The call of a task may take any time.
        return self.latest_status() if is_for_status else self.submit(body)

    def hear(self, bulletin: Bulletin) -> None:
        with self._lock:
            if not self._latest:
                self._on_launch(bulletin.address)
            elif bulletin.address != self._latest.address:  # Dask runs the call again, elsewhere.
                self._die_with_host(self._latest.address.host)
            self._latest = bulletin
            self._heard = time.monotonic()

    def latest_status(self) -> bytes:
        if not self._latest:  # waiting in Dask's queue is no hang
            waiting = Status(progress=0, where="Dask's queue", state=ServerState.STARTING, bytes=0)
            return wire.dump_reply(waiting)
        if not self._latest.status or self._silence() > SILENCE_SECONDS:
            raise TimeoutError
        return self._latest.status

    def submit(self, call: bytes) -> bytes:
        """Have a relay make a call, and return the reply's XML."""
        cluster = self._cluster
        cluster.workers[self._key] = self
        try:
            ending = self._run_relay(cluster.order(self._phase, call))
        except MapReduceError:
            raise
        except Exception as error:  # Dask gave up on the task, or the scheduler is gone
            if cluster.client.status != "running":
                raise MapReduceError(f"The Dask scheduler was lost: {error}") from None
            self._die(DeathKind.CRASHED, f"Dask lost it: {error!r}")
            raise ConnectionError from None
        finally:
            del cluster.workers[self._key]
        if ending.address:  # A short task may end before its first bulletin.
            self.hear(Bulletin(self._key, ending.address, status=b"", record=None))
        self._death = self._death or ending.death
        if self._death:
            raise ConnectionError
        return ending.reply

    def _run_relay(self, order: Order) -> Ending:
        cluster = self._cluster
        allowed = [host for host in cluster.hosts() if host not in cluster.silent]
        where = {"workers": allowed} if cluster.silent and allowed else {}
        future = cluster.client.submit(relay, order, key=self._key, pure=False, **where)
        future.add_done_callback(lambda _: self._is_over.set())
        try:
            while not self._is_over.wait(1):
                self._look_for_the_host()
            if self._death:
                return Ending(address=None)
            ending: Ending = future.result()
            return ending
        finally:
            future.release()  # which its relay notices, if it is still running

    def _look_for_the_host(self) -> None:
        if self._latest:
            host = self._latest.address.host
            if self._silence() > SILENCE_SECONDS and host not in self._cluster.hosts():
                self._die_with_host(host)
        elif self._cluster.hosts():
            self._heard = time.monotonic()
        elif self._silence() > WORKERS_SECONDS:
            raise self._cluster.no_workers()

    def _silence(self) -> float:
        return time.monotonic() - self._heard

    def _die_with_host(self, host: str) -> None:
        self._die(DeathKind.CRASHED, f"its Dask worker {host} was lost")

    def _die(self, kind: DeathKind, cause: str) -> None:
        if self._latest and not self._death:
            self._death = Death(kind, cause, self._latest.address.pid, record=self._latest.record)
        self._death = self._death or Death(kind, cause)
        self._is_over.set()

    def kill(self) -> None:
        self._die(DeathKind.KILLED, "the master killed it")

    def cause_of_death(self) -> Death:
        self.kill()
        assert self._death
        return self._death
