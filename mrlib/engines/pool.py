"""The master's servers: one for each attempt, and none left when a phase is over.

Each attempt gets a new server.  But with reuse_workers, a mapper that has won waits here for
the next task.

To end a server is to wait for it, which the master's loop must never do.  So the loop
only hands the server back, and a thread sees it out.
"""

from threading import Thread

from mrlib.base.errors import MapReduceError
from mrlib.base.kinds import Phase
from mrlib.engines.engine import Engine, Worker
from mrlib.rpc.threads import in_thread

EXIT_SECONDS = 2  # how long a server has to flush its files and exit, once its work is over


class Pool:
    def __init__(self, engine: Engine, reuses_mappers: bool) -> None:
        self._engine = engine
        self._reuses_mappers = reuses_mappers
        self._idle: list[Worker] = []
        self._closing: list[Thread] = []

    def take(self, phase: Phase) -> Worker:
        """Return a server for an attempt."""
        while self._idle and self._idle[-1].has_ended():  # It has died between two tasks.
            self.discard(self._idle.pop())
        return self._idle.pop() if self._idle else self._engine(phase)

    def take_back_winner(self, worker: Worker, phase: Phase) -> None:
        if self._reuses_mappers and phase is Phase.MAP:
            self._idle.append(worker)
        else:
            self.release(worker)

    def release(self, worker: Worker) -> None:
        """Take back a server whose call is over.  If it is alive, it may end as a program does."""
        self._close(worker, EXIT_SECONDS)

    def discard(self, worker: Worker) -> None:
        """Take back a server whose work is no longer wanted."""
        worker.kill()
        self._close(worker, 0)

    def wait_until_empty(self) -> None:
        """End the idle servers, and wait until every server is gone."""
        while self._idle:
            self.release(self._idle.pop())
        while self._closing:
            self._closing.pop().join()

    def _close(self, worker: Worker, patience: float) -> None:
        self._closing = [thread for thread in self._closing if thread.is_alive()]
        try:
            self._closing.append(in_thread(worker.close, patience))
        except MapReduceError:  # There is no thread to be had, but the server must still end.
            worker.close()
