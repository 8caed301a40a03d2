"""Where a job's data lives between its steps: the contract, in two halves.

The master's half plans the tasks.  Each task carries a worker's half, which
knows that task's input.  Whatever a worker writes is private to its attempt,
and counts only if the master hands its location back as a winner's.
"""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol

from mrlib.data.batches import Group
from mrlib.data.text import Piece
from mrlib.model import Job, Result, Task

if TYPE_CHECKING:
    from mrlib.context import Context
    from mrlib.data.merging import Source
    from mrlib.data.output import Block
    from mrlib.events import Events


class SortedRun(NamedTuple):
    """Groups in key order, all for one region."""

    region: int
    shape: Hashable
    groups: Iterable[Group]


class TaskStorage(Protocol):
    """The worker's half.  It must pickle."""

    @property
    def regions(self) -> int:
        """How many regions a mapper divides its keys into."""

    def read_input(self, context: "Context") -> Iterator[tuple[Piece, IO[bytes]]]:
        """Yield each piece of the split, and a file that is positioned at its start."""

    def write_groups(self, runs: Iterable[SortedRun]) -> Any:
        """Write a mapper's runs and return their location."""

    def read_groups(self, context: "Context") -> list["Source"]:
        """Return a reducer's runs, in input order.  Raise LostOutput if any is gone."""

    def write_output(self, blocks: Iterable["Block"], context: "Context") -> Any:
        """Write a reducer's output and return its location."""


class Storage(Protocol):
    """The master's half.  Results are the winners', in the order of their tasks."""

    def plan_maps(self) -> list[Task]: ...

    def plan_reduces(self, mapped: list[Result]) -> list[Task]:
        """This is called again if lost output has been made anew."""

    def commit(self, mapped: list[Result], reduced: list[Result]) -> None:
        """Put the parts, their typed pairs and any kept intermediate data in job.staged."""

    def check(self) -> None:
        """Raise MapReduceError if the storage itself has failed."""


def open_storage(job: Job, events: "Events") -> AbstractContextManager[Storage]:
    if job.options.storage == "store":
        from mrlib.storage.store import open_store

        return open_store(job, events)
    from mrlib.storage.files import Files

    return nullcontext(Files(job))
