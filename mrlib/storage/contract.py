"""What a storage offers, in two halves.

The master's half plans the tasks' input.  A worker's half reads that input, and
writes its output where no other attempt does.  That output counts only if the
master hands its location on, as a winner's.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from mrlib.base.records import Group, Location, Reply, Struct, Task
from mrlib.input.splits import Split, map_task
from mrlib.output.parts import Block
from mrlib.rpc.job_struct import JobStruct
from mrlib.shuffle.merging import Source


class SortedRun(NamedTuple):
    """Groups in key order, all for one region."""

    region: int
    plain_keys: bool
    groups: Iterable[Group]


class PartFiles(NamedTuple):
    """The paths of a part's two forms."""

    text: str
    typed: str  # its pairs, as Python objects


def wire_size(size: float) -> float:
    """Return a size that any client can hand back.  XML-RPC's integers stop at 2**31."""
    return size if size < 2**31 else float(size)


def size_of(locations: list[Location]) -> int:
    sizes = [location["size"] for location in locations]
    return int(sum(sizes))


def part_checksum(of_text: int, of_typed: int) -> str:
    return f"crc-{of_text:08x}-{of_typed:08x}"


class WorkerStorage(Protocol):
    regions: int  # how many a mapper divides its keys into

    def side_file(self, name: str, path: str) -> str:
        """Return a path at which this worker can open a side file."""

    def open_pieces(self, split: list[Struct]) -> Iterator[IO[bytes]]:
        """Yield a file for each piece in turn, positioned at the piece's start."""

    def write_regions(self, runs: Iterable[SortedRun]) -> list[Location]: ...

    def read_region(self, region: int, locations: list[Location]) -> list[Source]:
        """Return a reducer's runs, in input order.  Raise LostOutput if any is gone."""

    def write_part(self, blocks: Iterable[Block]) -> PartFiles: ...


class Storage(ABC):
    """The master's half.  Replies are the winners', in the order of their tasks."""

    def add_addresses(self, job: JobStruct) -> None:  # noqa: B027
        """Put in a job what a worker's half needs in order to reach the storage."""

    def plan_maps(self, splits: list[Split]) -> list[Task]:
        return [map_task(number, split) for number, split in enumerate(splits)]

    @abstractmethod
    def plan_reduces(self, mapped: list[Reply]) -> list[Task]:
        """This is called again if lost output has been made anew."""

    @abstractmethod
    def is_whole(self, location: Location) -> bool:
        """Read what an earlier run's mapper wrote, and tell whether its checksums hold."""

    @abstractmethod
    def lose(self, mapped: Reply) -> None:
        """Remove some of what a mapper wrote, for the injected fault `lose`."""

    def gather(self, reduced: list[Reply]) -> list[Reply]:
        """Return the output's parts, given the reducers'."""
        return reduced

    @abstractmethod
    def keep(self, mapped: list[Reply], folder: Path) -> None:
        """Put the intermediate data in a folder, for keep_intermediate."""

    # The master's loop calls these two, so they never wait.

    def check(self) -> None:  # noqa: B027
        """Raise MapReduceError if a service behind the storage has died, or has been given up."""

    def is_stalled(self) -> bool:
        """Tell whether a service is silent just now, so that workers may be waiting for it."""
        return False
