"""What the master needs from an engine: a way to launch a server, call it and end it.

processes.py has the usual engine.  inline.py and dask_engine.py have the others.
"""

from collections.abc import Callable
from typing import Protocol

from mrlib.cluster.trace import Trace
from mrlib.cluster.wire import Transport


class Worker(Protocol):
    """One attempt's server, as its master holds it."""

    url: str  # empty until it has been launched

    def launch(self, on_launch: Callable[..., None]) -> None:
        """Start the server.  When it is up, call on_launch(pid=..., port=...)."""

    def transport(self, timeout: float | None, trace: Trace | None) -> Transport:
        """Return the means for one ServerProxy to reach it."""

    def has_ended(self) -> bool: ...

    def kill(self) -> None:
        """End it and its children.  This may come from any thread, at any time, twice."""

    def close(self, patience: float = 0) -> None:
        """Give it some seconds to end by itself.  Then kill it, and wait until it is gone."""

    def cause_of_death(self) -> str:
        """Say how it ended, in words that can follow its name."""

    def dump_stack(self) -> str:
        """End it, and return the user's lines that it was running, if it can tell."""


# Given "map" or "reduce", it returns a worker that has not been launched.
Engine = Callable[[str], Worker]
