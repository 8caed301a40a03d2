"""engine=dask, on a Dask worker: the task that launches a server and passes a call on to it.

dask_engine.py has the master's side.  While the call lasts, the relay polls the server's
status() and sends each answer to the master as a Dask event.
"""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from xmlrpc.client import dumps

from mrlib.base.errors import MapReduceError
from mrlib.base.kinds import Phase
from mrlib.base.records import Address, RecordName
from mrlib.base.structs import to_struct
from mrlib.engines.engine import Death
from mrlib.engines.pool import EXIT_SECONDS
from mrlib.engines.processes import Process, task_server
from mrlib.rpc import lifeline, wire

POLL = 0.1
STATUS_SECONDS = 0.5


@dataclass(frozen=True)
class Order:
    """What a relay needs."""

    job_folder: str  # the master's
    working_folder: str
    must_be_shared: bool
    variables: dict[str, str]  # for its server
    topic: str  # for its bulletins
    phase: Phase
    call: bytes = field(repr=False)  # Dask logs its tasks' arguments, and this may hold secrets


class Bulletin(NamedTuple):
    """What a relay tells the master while it works."""

    key: str  # of its Dask task
    address: Address
    status: bytes  # the XML of the server's answer, if it gave one
    record: RecordName | None  # that the server is on, if it is a retry


class Ending(NamedTuple):
    """What a relay returns."""

    address: Address | None
    reply: bytes = b""  # as XML
    death: Death | None = None


def relay(order: Order) -> Ending:
    """Launch a server and make a call, for as long as the master wants it."""
    from distributed import get_worker

    dask = get_worker()
    is_shared = os.path.isdir(order.job_folder)
    if order.must_be_shared and not is_shared:
        raise MapReduceError(
            f"The Dask worker {dask.address} cannot see {order.job_folder}. storage=files needs "
            "a file system that every worker shares, at the same paths. storage=store needs none."
        )
    scratch = tempfile.TemporaryDirectory(dir=dask.local_directory, ignore_cleanup_errors=True)
    with scratch as folder:
        # A relative path must lead to the master's file or to none, and never to the worker's.
        can_join_the_master = is_shared and os.path.isdir(order.working_folder)
        cwd = order.working_folder if can_join_the_master else folder
        return _Relay(order, dask, folder, cwd).run()


class _Relay:
    def __init__(self, order: Order, dask: Any, folder: str, cwd: str) -> None:
        self._order = order
        self._dask = dask
        self._key = dask.get_current_task()
        # No two attempts have the same variables, so a warm parent would serve only one.
        variables = {**order.variables, "TMPDIR": folder, "MAPREDUCE_FORK": "0"}
        self._server = Process(task_server(order.phase), variables, cwd)
        self._address: Address | None = None

    def run(self) -> Ending:
        server = self._server
        thread = ThreadPoolExecutor(1)
        try:
            call = thread.submit(self._launch_and_call)
            while not wait([call], POLL).done:
                if self._is_cancelled() or server.has_ended():
                    server.kill()
                elif self._address:
                    self._send_bulletin(self._status())
            reply = call.result()
            server.close(EXIT_SECONDS)
            return Ending(self._address, reply)
        except wire.CONNECTION_ERRORS:
            return Ending(self._address, death=server.cause_of_death())
        finally:
            server.close()
            thread.shutdown(wait=False)

    def _launch_and_call(self) -> bytes:
        self._server.launch(self._launched)
        return self._send(self._order.call, timeout=None)

    def _launched(self, address: Address) -> None:
        self._address = address._replace(host=self._dask.address)
        self._send_bulletin(status=b"")

    def _is_cancelled(self) -> bool:
        """Dask cancels a task when the master releases it, and when the master dies."""
        task = self._dask.state.tasks.get(self._key)
        return not task or task.state == "cancelled"

    def _status(self) -> bytes:
        try:
            return self._send(dumps((), "status").encode(), STATUS_SECONDS)
        except wire.CONNECTION_ERRORS:
            return b""

    def _send(self, body: bytes, timeout: float | None) -> bytes:
        url = urlsplit(self._server.url)
        return wire.post(url.netloc, url.path, body, timeout)

    def _send_bulletin(self, status: bytes) -> None:
        assert self._address
        record = lifeline.record_in(list(self._server.last_lines))
        bulletin = Bulletin(self._key, self._address, status, record)
        # An event holds only plain lists, so the master makes a Bulletin of this again.
        self._dask.log_event(self._order.topic, to_struct(bulletin))
