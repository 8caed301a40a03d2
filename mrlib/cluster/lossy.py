"""The injected fault `drop`: a server does its task, but its reply never reaches the master.

A real network can lose a reply so.  The master then cannot tell whether the task was done, and
must run it again.  That is safe only because each attempt writes files of its own.
"""

from collections.abc import Callable

from mrlib.base.kinds import DeathKind
from mrlib.base.records import Address
from mrlib.cluster import wire
from mrlib.cluster.engine import Death, Worker
from mrlib.cluster.trace import Trace


class LossyWorker:
    """Stands in for a worker, and throws the reply to its task away."""

    def __init__(self, worker: Worker) -> None:
        self.url = worker.url
        self.has_dropped = False
        self._worker = worker
        self._pid: int | None = None

    def launch(self, on_launch: Callable[[Address], None]) -> None:
        def launched(address: Address) -> None:
            self._pid = address.pid
            on_launch(address)

        self._worker.launch(launched)
        self.url = self._worker.url

    def transport(self, timeout: float | None, trace: Trace | None) -> wire.Transport:
        if timeout:  # which only status() has
            return self._worker.transport(timeout, trace)
        return _LossyTransport(self, self._worker.transport(None, None), trace)

    def cause_of_death(self) -> Death:
        if not self.has_dropped:
            return self._worker.cause_of_death()
        return Death(DeathKind.UNHEARD, "the connection broke before its reply came", self._pid)

    # The rest is the worker's own.

    def kill(self) -> None:
        self._worker.kill()

    def kill_for_stack(self) -> None:
        self._worker.kill_for_stack()

    def has_ended(self) -> bool:
        return self._worker.has_ended()

    def close(self, patience: float = 0) -> None:
        self._worker.close(patience)


class _LossyTransport(wire.Transport):
    def __init__(self, worker: LossyWorker, real: wire.Transport, trace: Trace | None) -> None:
        super().__init__(trace=trace)
        self._worker = worker
        self._real = real

    def exchange(self, host: str, path: str, body: bytes) -> bytes:
        wire.loads(self._real.exchange(host, path, body))  # A Fault still gets through.
        self._worker.has_dropped = True
        raise ConnectionResetError
