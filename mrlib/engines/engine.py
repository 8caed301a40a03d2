"""What the master needs from an engine: a way to launch a server, call it and end it.

processes.py has the usual engine.  inline.py and dask_engine.py have the other two.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from mrlib.base.kinds import DeathKind, Phase
from mrlib.base.records import Address, RecordName
from mrlib.rpc import wire


class Death(NamedTuple):
    """How a server ended."""

    kind: DeathKind
    cause: str  # such as "signal 9 (Killed)"
    pid: int | None = None  # None if it was never launched
    stack: str = ""  # the user's lines that it was running, if it could tell
    record: RecordName | None = None  # that it was mapping, if it was asked to say

    def describe(self, name: str) -> str:
        if self.kind is DeathKind.UNHEARD:
            return f"{name} (pid {self.pid}) is taken for dead: {self.cause}."
        if self.pid is None:
            return f"{name} could not be launched: {self.cause}"
        return f"{name} (pid {self.pid}) died: {self.cause}.\n{self.stack}".rstrip()


class Worker(ABC):
    """A server, as its master holds it.  These defaults are for one that has no process here."""

    url = ""  # empty until it has been launched

    # These two never wait, so the master's loop may call them.  Any thread may, at any time.

    @abstractmethod
    def kill(self) -> None:
        """End it and its children."""

    def kill_for_stack(self) -> None:
        """As kill(), but let it first say which lines it is running."""
        self.kill()

    # The rest are for the master's threads.

    @abstractmethod
    def launch(self, on_launch: Callable[[Address], None]) -> None:
        """Start the server.  When it is up, call on_launch."""

    def post(self, host: str, path: str, body: bytes, timeout: float | None) -> bytes:
        """Carry a call's XML to it, and return the reply's."""
        return wire.post(host, path, body, timeout)

    def has_ended(self) -> bool:
        return False

    def close(self, patience: float = 0) -> None:
        """Give it some seconds to end by itself.  Then kill it, and wait until it is gone."""
        self.kill()

    def cause_of_death(self) -> Death:
        """Wait until it is gone, and say how it ended."""
        return Death(DeathKind.CRASHED, "its call failed")


# It returns a mapper or a reducer that has not been launched.
Engine = Callable[[Phase], Worker]
