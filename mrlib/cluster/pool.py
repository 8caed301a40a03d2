"""The master's servers: a new one for each attempt, and none left when a phase is over.

To end a server is to wait for it, which the master's loop must never do.  So the loop
only hands the server back, and a thread sees it out.
"""

from threading import Thread

from mrlib.base.errors import MapReduceError
from mrlib.base.kinds import Phase
from mrlib.cluster.engine import Engine, Worker
from mrlib.cluster.threads import in_thread

EXIT_SECONDS = 2  # how long a server has to flush its files and exit, once its call is over


class Pool:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._closing: list[Thread] = []

    def take(self, phase: Phase) -> Worker:
        """Return a server for an attempt."""
        return self._engine(phase)

    def release(self, worker: Worker) -> None:
        """Take back a server that has answered its call.  It may end as a program does."""
        self._close(worker, EXIT_SECONDS)

    def discard(self, worker: Worker) -> None:
        """Take back a server that has failed, or is no longer wanted."""
        worker.kill()
        self._close(worker, 0)

    def wait_until_empty(self) -> None:
        """Wait until every server that was taken back is gone."""
        while self._closing:
            self._closing.pop().join()

    def _close(self, worker: Worker, patience: float) -> None:
        self._closing = [thread for thread in self._closing if thread.is_alive()]
        try:
            self._closing.append(in_thread(worker.close, patience))
        except MapReduceError:  # There is no thread to be had, but the server must still end.
            worker.close()
