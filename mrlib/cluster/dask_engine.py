"""engine=dask: Dask picks the machine, and the attempt runs there as it would here.

    master                          Dask worker               its subprocess
    ServerProxy --the call's XML--> relay() --XML-RPC-->      mapper_server.py
                <--status, reply---

The master needs no route to the workers: its call travels as a Dask task.  The
relay polls the server, and the master's status() gets the latest answer.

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
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from xmlrpc.client import dumps

from mrlib import __version__
from mrlib.base.errors import ConfigError, MapReduceError
from mrlib.base.options import Options
from mrlib.cluster import wire
from mrlib.cluster.engine import Engine
from mrlib.cluster.processes import Process
from mrlib.cluster.threads import Call
from mrlib.cluster.trace import Trace

CONNECT_SECONDS = 5
WORKERS_SECONDS = 30  # how long a cluster may have no workers
POLL = 0.1

# A process without the toolkit, or with another Python, could not unpickle a function of ours.
_PROBE = """(
    "%d.%d" % __import__("sys").version_info[:2],
    __import__("importlib.util").util.find_spec("mapper_server") and __import__("mrlib").__version__
)"""


@contextmanager
def open_dask(options: Options, folder: str, hash_seed: str) -> Iterator[Engine]:
    try:
        import distributed
    except ImportError:
        raise ConfigError(
            'engine=dask needs the dask extra. In the toolkit\'s folder: pip install ".[dask]"'
        ) from None

    with ExitStack() as stack:
        address = options.scheduler or stack.enter_context(_local_cluster(options, folder))
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise MapReduceError(
                f"Cannot reach the Dask scheduler at {address}: {error}. Is `dask scheduler` "
                "running there?"
            ) from None
        stack.callback(client.close, timeout=CONNECT_SECONDS)
        shared = folder if options.storage == "files" else ""
        cluster = _Cluster(client, address, shared, hash_seed)
        yield lambda phase: DaskWorker(cluster, phase)


@contextmanager
def _local_cluster(options: Options, parent: str) -> Iterator[Any]:
    import dask
    import distributed

    # Threads will do, since each only waits for a subprocess.  Dask's own
    # processes would import the user's script again.
    with (
        tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder,
        dask.config.set(temporary_directory=folder),
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2 * max(options.N, options.regions),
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
    """What a relay needs.  Dask logs its tasks' arguments, and the call may hold secrets."""

    phase: str
    topic: str  # for its news
    shared_folder: str
    hash_seed: str
    call: bytes = field(repr=False)


class _Cluster:
    """A client, and the delivery of the relays' news to their workers."""

    def __init__(self, client: Any, address: str, shared_folder: str, hash_seed: str) -> None:
        self.client = client
        self.workers: dict[str, DaskWorker] = {}  # by their Dask keys
        self.order = f"mapreduce-{os.urandom(6).hex()}", shared_folder, hash_seed
        self.no_workers = f"The Dask cluster has no workers. Start some: dask worker {address}"
        try:
            client.wait_for_workers(1, timeout=WORKERS_SECONDS)
        except (TimeoutError, asyncio.TimeoutError):
            raise MapReduceError(self.no_workers) from None
        places = {"scheduler": client.run_on_scheduler(eval, _PROBE, {})}
        places |= {f"worker {name}": found for name, found in client.run(eval, _PROBE, {}).items()}
        ours = "{}.{}".format(*sys.version_info)
        for place, (python, toolkit) in places.items():
            if not toolkit:
                raise MapReduceError(f"The toolkit is not installed on the Dask {place}.")
            if toolkit != __version__ or python != ours and place != "scheduler":
                raise MapReduceError(
                    f"The Dask {place} has Python {python} and version {toolkit} of the toolkit, "
                    f"but the master has Python {ours} and version {__version__}. They must match."
                )
        client.subscribe_topic(self.order[0], self._deliver)

    def _deliver(self, event: tuple[float, Any]) -> None:
        if worker := self.workers.get(event[1]["key"]):
            worker.hear(event[1])


class DaskWorker:
    url = "http://dask/"

    def __init__(self, cluster: _Cluster, phase: str) -> None:
        self._cluster = cluster
        self._phase = phase
        self._key = f"{phase}-{os.urandom(8).hex()}"
        self._lock = threading.Lock()
        self._place: dict[str, Any] = {}  # its pid, port and host, once it is up
        self._status = b""  # its latest reply to status()
        self._heard = time.monotonic()
        self._death = ""
        self._over = threading.Event()

    def launch(self, on_launch: Callable[..., None]) -> None:
        self._on_launch = on_launch  # the server is launched where the call lands

    def hear(self, news: dict[str, Any]) -> None:
        with self._lock:
            if not self._place and news["place"]:
                self._place = news["place"]
                self._on_launch(**self._place)
            if news["place"] != self._place:  # Dask is running the call again, elsewhere
                self._die(f"its Dask worker {self._place['host']} was lost")
            self._status, self._heard = news.get("status", b""), time.monotonic()

    def transport(self, timeout: float | None, trace: Trace | None) -> wire.Transport:
        worker = self

        class ThroughDask(wire.Transport):
            def exchange(self, host: str, path: str, body: bytes) -> bytes:
                return worker._latest_status() if timeout else worker._submit(body)

        return ThroughDask(timeout, trace)

    def _latest_status(self) -> bytes:
        if not self._place:  # waiting in Dask's queue is no hang
            return wire.dump_reply({"progress": 0, "where": "Dask's queue", "state": "starting"})
        if not self._status or time.monotonic() - self._heard > 2:
            raise TimeoutError
        return self._status

    def _submit(self, call: bytes) -> bytes:
        wire.check_size(len(call))
        cluster = self._cluster
        cluster.workers[self._key] = self
        try:
            order = _Order(self._phase, *cluster.order, call)
            future = cluster.client.submit(relay, order, key=self._key, pure=False)
            future.add_done_callback(lambda _: self._over.set())
            try:
                while not self._over.wait(1):
                    self._look_for_the_host()
                if not self._death:
                    self.hear(result := future.result())
            finally:
                future.release()  # which its relay notices, if it is still running
        except MapReduceError:
            raise
        except Exception as error:  # Dask gave up on the task, or the scheduler is gone
            if cluster.client.status != "running":
                raise MapReduceError(f"The Dask scheduler was lost: {error}") from None
            self._die(f"Dask lost it: {error!r}")
        finally:
            del cluster.workers[self._key]
        if not self._death and "reply" in result:
            return bytes(result["reply"])
        self._death = self._death or result["death"]
        raise ConnectionError(self._death)

    def _look_for_the_host(self) -> None:
        silence = time.monotonic() - self._heard
        if (
            self._place
            and silence > 2
            and self._place["host"] not in self._cluster.client.nthreads()
        ):
            self._die(f"its Dask worker {self._place['host']} was lost")
        elif not self._place and self._cluster.client.nthreads():
            self._heard = time.monotonic()
        elif not self._place and silence > WORKERS_SECONDS:
            raise MapReduceError(self._cluster.no_workers)

    def _die(self, cause: str) -> None:
        self._death = self._death or f"(pid {self._place.get('pid')}) died: {cause}."
        self._over.set()

    def has_ended(self) -> bool:
        return False  # its call ends when it does

    def kill(self) -> None:
        self._die("the master killed it")

    def close(self, patience: float = 0) -> None:
        self.kill()

    def cause_of_death(self) -> str:
        return self._death

    def dump_stack(self) -> str:
        self.kill()
        return ""


def relay(order: _Order) -> dict[str, Any]:
    """On a Dask worker: launch a server and make a call, for as long as the master wants it."""
    from distributed import get_worker

    dask = get_worker()
    key = dask.get_current_task()
    if order.shared_folder and not os.path.isdir(order.shared_folder):
        raise MapReduceError(
            f"The Dask worker {dask.address} cannot see {order.shared_folder}. storage=files needs "
            "a file system that every worker shares, at the same paths. storage=store needs none."
        )
    place: dict[str, Any] = {}

    def send_news(**news: Any) -> None:
        dask.log_event(order.topic, {"key": key, "place": place, **news})

    def send(body: bytes, timeout: float | None = None) -> bytes:
        host, _, path = server.url.removeprefix("http://").partition("/")
        return wire.Transport(timeout).exchange(host, f"/{path}", body)

    def launch_and_call() -> bytes:
        server.launch(lambda **where: place.update(where, host=dask.address))
        send_news()
        return send(order.call)

    with tempfile.TemporaryDirectory(
        dir=dask.local_directory, ignore_cleanup_errors=True
    ) as folder:
        server = Process.for_task(order.phase, PYTHONHASHSEED=order.hash_seed, TMPDIR=folder)
        try:
            call = Call(launch_and_call).start()
            while not call.wait(POLL):
                # Dask cancels a task when the master releases it, and when the master dies.
                task = dask.state.tasks.get(key)
                if not task or task.state == "cancelled" or server.has_ended():
                    server.kill()
                elif place:
                    status = b""
                    with suppress(*wire.CONNECTION_ERRORS):
                        status = send(dumps((), "status").encode(), timeout=0.5)
                    send_news(status=status)
            reply = call.result()
            server.close(patience=2)
            return {"place": place, "reply": reply}
        except wire.CONNECTION_ERRORS:
            return {"place": place, "death": server.cause_of_death()}
        finally:
            server.close()
