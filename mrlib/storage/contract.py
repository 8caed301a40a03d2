"""What a storage offers, in two halves.

The master's half plans the tasks' input.  A worker's half reads that input, and
writes its output where no other attempt does.  That output counts only if the
master hands its location on, as a winner's.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from mrlib.base.records import Group, Location, Reply, Struct, Task
from mrlib.data.merging import Source
from mrlib.data.output import Block
from mrlib.data.splits import Split


class SortedRun(NamedTuple):
    """Groups in key order, all for one region."""

    region: int
    plain_keys: bool
    groups: Iterable[Group]


class WorkerStorage(Protocol):
    @property
    def regions(self) -> int:
        """How many regions a mapper divides its keys into."""

    def side_file(self, name: str, path: str) -> str:
        """Return a path at which this worker can open a side file."""

    def open_pieces(self, split: list[Struct]) -> Iterator[IO[bytes]]:
        """Yield a file for each piece in turn, positioned at the piece's start."""

    def write_regions(self, runs: Iterable[SortedRun]) -> list[Location]: ...

    def read_region(self, region: int, locations: list[Location]) -> list[Source]:
        """Return a reducer's runs, in input order.  Raise LostOutput if any is gone."""

    def write_part(self, blocks: Iterable[Block]) -> tuple[str, str]:
        """Return the paths of the part's text, and of its typed pairs."""


class Storage(Protocol):
    """The master's half.  Replies are the winners', in the order of their tasks."""

    @property
    def fields(self) -> Struct:
        """What a worker's half must find in its `job`."""

    def plan_maps(self, splits: list[Split]) -> list[Task]: ...

    def plan_reduces(self, mapped: list[Reply]) -> list[Task]:
        """This is called again if lost output has been made anew."""

    def is_whole(self, location: Location) -> bool:
        """Read what an earlier run's mapper wrote, and tell whether its checksums hold."""

    def gather(self, reduced: list[Reply]) -> list[Reply]:
        """Return the output's parts, given the reducers'."""

    def keep(self, mapped: list[Reply], folder: Path) -> None:
        """Put the intermediate data in a folder, for keep_intermediate."""

    def check(self) -> None:
        """Raise MapReduceError if a process behind the storage has died."""

    def was_stalled(self, still_matters: Callable[[], bool]) -> bool:
        """Wait until those processes answer, and tell whether workers had to wait for them."""
