"""storage=files: the shuffle goes through M x R files on a disk that all workers share.

    mapper 0 --> intermediate_file<pid>_0   intermediate_file<pid>_1
    mapper 1 --> intermediate_file<pid>_0   intermediate_file<pid>_1
                          |                          |
                      reducer 0                  reducer 1

A file holds a sorted run for each time that its mapper's memory filled up.  The
pid keeps an attempt's files apart from those of the attempt that replaces it.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import IO

from mrlib.base.errors import LostOutput, plural
from mrlib.base.options import Options
from mrlib.base.records import Location, Reply, Struct, Task
from mrlib.cluster.wire import sendable
from mrlib.data import batches
from mrlib.data.merging import Source
from mrlib.data.output import Block
from mrlib.data.reader import open_in_place
from mrlib.data.splits import Split, map_task
from mrlib.storage.contract import SortedRun

# One process may run many tasks, and two machines may use one pid.  So a name may be taken.
_numbers = count(os.getpid())


class WorkerFiles:
    """The worker's half."""

    def __init__(self, folder: str, regions: int) -> None:
        self._folder = folder
        self.regions = regions

    def side_file(self, name: str, path: str) -> str:
        return path

    def open_pieces(self, split: list[Struct]) -> Iterator[IO[bytes]]:
        return open_in_place(split)

    def write_regions(self, runs: Iterable[SortedRun]) -> list[Location]:
        stem = self._claim("intermediate_file", "_0")
        paths = [f"{stem}_{region}" for region in range(self.regions)]
        sizes, plain = [0] * self.regions, [True] * self.regions
        for path in paths:
            open(path, "wb").close()
        for region, plain_keys, groups in runs:
            # A file that has been removed meanwhile is made again, and then found to be short.
            with open(paths[region], "ab") as file:
                sizes[region] += file.write(batches.encode([])) if sizes[region] else 0
                sizes[region] += sum(map(file.write, batches.pack(groups)))
            plain[region] &= plain_keys
        locations = []
        for path, size, plain_keys in zip(paths, sizes, plain, strict=True):
            location = Location(file=path, size=sendable(size), plain_keys=plain_keys)
            location["checksum"] = _runs_in(location)[1]
            locations.append(location)
        return locations

    def read_region(self, region: int, locations: list[Location]) -> list[Source]:
        sources, lost = [], {}
        for location in locations:
            try:
                runs, _ = _runs_in(location)
            except batches.Damaged as error:
                lost[location["file"]] = str(error)
            else:
                sources += [Source(location["file"], _opener(location), run) for run in runs]
        if lost:
            raise LostOutput(lost, next(iter(lost.values())))
        return sources

    def write_part(self, blocks: Iterable[Block]) -> tuple[str, str]:
        stem = self._claim("output_file", ".pairs")
        with open(f"{stem}.text", "wb") as text, open(f"{stem}.pairs", "wb") as typed:
            for block in blocks:
                text.write(block.text)
                typed.write(block.typed)
        return text.name, typed.name

    def _claim(self, prefix: str, suffix: str) -> str:
        """Return a stem for this attempt's files alone."""
        while True:
            stem = os.path.join(self._folder, f"{prefix}{next(_numbers)}")
            try:
                open(stem + suffix, "xb").close()
            except FileExistsError:
                continue
            return stem


def _opener(location: Location) -> batches.Opener:
    return lambda: open(location["file"], "rb")


def _runs_in(location: Location) -> tuple[list[batches.Run], str]:
    """Return a file's runs and its checksum, or raise Damaged if it is not what was written."""
    try:
        with open(location["file"], "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size != int(location.get("size", size)):
                raise batches.Damaged("it has the wrong size")
            runs, checksum = batches.find_runs(file, size)
    except FileNotFoundError:
        raise batches.Damaged("it is missing") from None
    if location.get("checksum", f"{checksum:08x}") != f"{checksum:08x}":
        raise batches.Damaged("its checksum is wrong")
    return runs, f"{checksum:08x}"


class Files:
    """The master's half."""

    def __init__(self, options: Options) -> None:
        self._regions = options.regions
        self.fields: Struct = {}

    def plan_maps(self, splits: list[Split]) -> list[Task]:
        return [map_task(number, split) for number, split in enumerate(splits)]

    def plan_reduces(self, mapped: list[Reply]) -> list[Task]:
        tasks = []
        for region in range(self._regions):
            locations = [reply["regions"][region] for reply in mapped]
            description = f"region {region}, in {plural(len(locations), 'intermediate file')}"
            size = sum(int(location["size"]) for location in locations)
            tasks.append(Task("reduce", region, description, size, locations))
        return tasks

    def is_whole(self, location: Location) -> bool:
        try:
            for run in _runs_in(location)[0]:
                for batch in batches.read_run(_opener(location), run):
                    batches.verify(batch)
        except (batches.Damaged, OSError):
            return False
        return True

    def gather(self, reduced: list[Reply]) -> list[Reply]:
        return reduced

    def keep(self, mapped: list[Reply], folder: Path) -> None:
        for reply in mapped:
            for location in reply["regions"]:
                link(location["file"], folder / os.path.basename(location["file"]))

    def check(self) -> None:
        """There is no process behind files."""

    def was_stalled(self, still_matters: Callable[[], bool]) -> bool:
        return False


def link(source: str | Path, target: str | Path) -> None:
    """Give a file a second name.  The first stays, in case the job must be resumed."""
    try:
        os.link(source, target)
    except OSError:  # this file system has no links
        shutil.copyfile(source, target)
