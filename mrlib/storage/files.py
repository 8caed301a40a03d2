"""storage=files: the shuffle goes through M x R files on a disk that all workers share.

    mapper 0, pid 4101 --> intermediate_file4101_0   intermediate_file4101_1
    mapper 1, pid 4102 --> intermediate_file4102_0   intermediate_file4102_1
                                      |                         |
                                  reducer 0                 reducer 1

A file holds a sorted *run* for each time that its mapper's memory filled up.  The pid
keeps an attempt's files apart from those of the attempt that replaces it.  A dead
attempt's files stay on the disk, but no reducer is ever told of them.

A mapper's reply gives each file's *location*: its path, size and checksum.  If a reducer
finds a file that does not match its location, it raises LostOutput.  That reaches the
master as Fault 3, and the master runs the file's mapper again.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import count
from pathlib import Path
from typing import IO

from mrlib.base.errors import LostOutput
from mrlib.base.kinds import Phase
from mrlib.base.options import Options
from mrlib.base.progress import Progress
from mrlib.base.records import Location, Reply, Struct, Task
from mrlib.base.wording import plural
from mrlib.input.reader import open_in_place
from mrlib.output.parts import Block
from mrlib.shuffle import batches
from mrlib.shuffle.merging import Source
from mrlib.storage.contract import PartFiles, SortedRun, Storage, size_of, wire_size


class WorkerFiles:
    """The worker's half: it writes a mapper's regions, and reads a reducer's."""

    def __init__(self, folder: str, regions: int, progress: Progress) -> None:
        self._folder = folder
        self._advance = progress.advance
        self.regions = regions

    def side_file(self, name: str, path: str) -> str:
        return path

    def open_pieces(self, split: list[Struct]) -> Iterator[IO[bytes]]:
        return open_in_place(split)

    def write_regions(self, runs: Iterable[SortedRun]) -> list[Location]:
        stem = self._claim("intermediate_file", "_0")
        locations = []
        for region in range(self.regions):
            open(f"{stem}_{region}", "wb").close()
            locations.append(Location(file=f"{stem}_{region}", size=0, plain_keys=True))
        for run in runs:
            self._append(run, locations[run.region])
        for location in locations:
            _, location["checksum"] = _read_headers(location["file"], location["size"])
            location["size"] = wire_size(location["size"])
        return locations

    def read_region(self, region: int, locations: list[Location]) -> list[Source]:
        sources = []
        lost_files = []
        for location in locations:
            try:
                sources += _sources_in(location)
            except batches.Damaged as error:  # Go on, so that one Fault names them all.
                lost_files.append(location["file"])
                reason = str(error)
        if lost_files:
            raise LostOutput(lost_files, reason)
        return sources

    def write_part(self, blocks: Iterable[Block]) -> PartFiles:
        stem = self._claim("output_file", ".pairs")
        with open(f"{stem}.text", "wb") as text, open(f"{stem}.pairs", "wb") as typed:
            for block in blocks:
                text.write(block.text)
                typed.write(block.typed)
        return PartFiles(text.name, typed.name)

    def _append(self, run: SortedRun, location: Location) -> None:
        """Count what is written, to tell later whether it is all still there."""
        with open(location["file"], "ab") as file:
            if location["size"]:  # An empty batch stands between two runs.
                location["size"] += file.write(batches.encode([]))
            for batch in batches.pack(run.groups):
                location["size"] += file.write(batch)
                self._advance()
        location["plain_keys"] &= run.plain_keys

    def _claim(self, prefix: str, suffix: str) -> str:
        """Make this attempt's first file, and return the stem for the names of all of them."""
        numbers = _numbers_for(os.getpid())
        while True:
            stem = os.path.join(self._folder, f"{prefix}{next(numbers)}")
            try:
                open(stem + suffix, "xb").close()
            except FileExistsError:  # two machines may use one pid
                continue
            return stem


@cache
def _numbers_for(pid: int) -> Iterator[int]:
    """A server that runs many tasks numbers the files of the later ones past its pid."""
    return count(pid)


def _sources_in(location: Location) -> list[Source]:
    """Return a file's runs, or raise Damaged if it is not what its mapper wrote."""
    path = location["file"]
    runs, checksum = _read_headers(path, location.get("size"))
    if checksum != location.get("checksum", checksum):
        raise batches.Damaged("its checksum is wrong")

    def opener() -> IO[bytes]:
        return open(path, "rb")

    return [Source(path, opener, run) for run in runs]


def _read_headers(path: str, expected_size: float | None) -> tuple[list[batches.Run], str]:
    """Find a file's runs and its checksum, from the headers of its batches.

    Each header holds a checksum of that batch's pairs.  The merge checks those as it reads,
    and it too raises LostOutput.
    """
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if expected_size is not None and size != int(expected_size):
                raise batches.Damaged("it has the wrong size")
            runs, checksum = batches.find_runs(file, size)
    except FileNotFoundError:
        raise batches.Damaged("it is missing") from None
    # With a word in front, no client that guesses types can take it for a number.
    return runs, f"crc-{checksum:08x}"


class Files(Storage):
    """The master's half: it tells each reducer where its region's files are."""

    def __init__(self, options: Options) -> None:
        self._regions = options.regions

    def plan_reduces(self, mapped: list[Reply]) -> list[Task]:
        tasks = []
        for region in range(self._regions):
            locations = [reply["regions"][region] for reply in mapped]
            description = f"region {region}, in {plural(len(locations), 'intermediate file')}"
            tasks.append(Task(Phase.REDUCE, region, description, size_of(locations), locations))
        return tasks

    def is_whole(self, location: Location) -> bool:
        try:
            for source in _sources_in(location):
                for batch in batches.read_run(source.opener, source.run):
                    batches.verify(batch)
        except (batches.Damaged, OSError):
            return False
        return True

    def lose(self, mapped: Reply) -> None:
        largest = max(mapped["regions"], key=lambda location: location["size"])
        Path(largest["file"]).unlink(missing_ok=True)

    def keep(self, mapped: list[Reply], folder: Path) -> None:
        for reply in mapped:
            for location in reply["regions"]:
                link(location["file"], folder / os.path.basename(location["file"]))


def link(source: str | Path, target: str | Path) -> None:
    """Give a file a second name.  The first stays, in case the job must be resumed."""
    try:
        os.link(source, target)
    except OSError:  # this file system has no links
        shutil.copyfile(source, target)
