"""storage=files: the shuffle goes through N x R files on a disk that all workers share."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO, NamedTuple

from mrlib.context import Context
from mrlib.data.batches import Run, pack, write_run
from mrlib.data.documents import TYPED_PAIRS, find_documents
from mrlib.data.merging import Source
from mrlib.data.output import Block, part_name
from mrlib.data.splits import describe, plan_splits, split_size
from mrlib.data.text import Piece
from mrlib.errors import LostOutput, MapReduceError, plural
from mrlib.model import Job, Result, Task
from mrlib.storage import SortedRun


class Location(NamedTuple):
    """What one mapper wrote for one region: a file with a run from each spill."""

    path: Path
    runs: list[Run]

    @property
    def size(self) -> int:
        return sum(run.end - run.start for run in self.runs)

    def open(self) -> IO[bytes]:
        return open(self.path, "rb")

    def is_whole(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size == self.size


class Files:
    """The master's half."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._options = job.options

    def plan_maps(self) -> list[Task]:
        documents = find_documents(self._options.input, self._options.output)
        access = partial(TaskFiles, self._job.folder, self._options.regions)
        return [
            Task("map", index, describe(split), split_size(split), access(split=tuple(split)))
            for index, split in enumerate(plan_splits(documents, self._options))
        ]

    def plan_reduces(self, mapped: list[Result]) -> list[Task]:
        tasks = []
        for region in range(self._options.regions):
            locations = tuple(result.output[region] for result in mapped)
            description = f"region {region}, in {plural(len(locations), 'intermediate file')}"
            size = sum(location.size for location in locations)
            access = TaskFiles(self._job.folder, self._options.regions, locations=locations)
            tasks.append(Task("reduce", region, description, size, access))
        return tasks

    def commit(self, mapped: list[Result], reduced: list[Result]) -> None:
        staged = self._job.staged
        for region, result in enumerate(reduced):
            text, typed = result.output
            text.rename(staged / part_name(region))
            typed.rename(staged / TYPED_PAIRS / part_name(region))
        if self._options.keep_intermediate:
            kept = staged / "_job" / "intermediate"
            kept.mkdir()
            for result in mapped:
                for location in result.output:
                    location.path.rename(kept / location.path.name)

    def check(self) -> None:
        """There is no process behind files that could fail."""


@dataclass(frozen=True)
class TaskFiles:
    """The worker's half: a mapper's has a split, and a reducer's has locations."""

    folder: Path
    regions: int
    split: tuple[Piece, ...] = ()
    locations: tuple[Location, ...] = ()

    def read_input(self, context: Context) -> Iterator[tuple[Piece, IO[bytes]]]:
        for piece in self.split:
            if not os.path.exists(piece.document.path):
                raise MapReduceError(
                    f"A mapper cannot see {piece.document.path}. Was it removed? On a cluster, "
                    "storage=files needs a shared file system; storage=store does not."
                )
            with open(piece.document.path, "rb") as file:
                file.seek(piece.start)
                yield piece, file

    def write_groups(self, runs: Iterable[SortedRun]) -> list[Location]:
        stem = self._claim("intermediate_file{}", "_0")
        locations = [Location(Path(f"{stem}_{region}"), []) for region in range(self.regions)]
        for location in locations:
            location.path.write_bytes(b"")
        for region, shape, groups in runs:
            # A file that has been removed meanwhile is made again, and then found to be short.
            with open(locations[region].path, "ab") as file:
                locations[region].runs.append(write_run(file, shape, pack(groups)))
        return locations

    def read_groups(self, context: Context) -> list[Source]:
        lost = [mapper for mapper, location in enumerate(self.locations) if not location.is_whole()]
        if lost:
            raise LostOutput(lost, "it is missing or has the wrong size")
        return [
            Source(mapper, location.open, run)
            for mapper, location in enumerate(self.locations)
            for run in location.runs
        ]

    def write_output(self, blocks: Iterable[Block], context: Context) -> tuple[Path, Path]:
        stem = self._claim("output_file{}", ".text")
        with open(f"{stem}.text", "wb") as text, open(f"{stem}.pairs", "wb") as typed:
            for block in blocks:
                text.write(block.text)
                typed.write(block.typed)
        return Path(text.name), Path(typed.name)

    def _claim(self, pattern: str, first_suffix: str) -> Path:
        """Return a stem for this attempt's files alone, named by its pid or the next free number.

        Attempts share a pid when they run inline, and may when they run on different machines.
        """
        for number in count(os.getpid()):
            stem = self.folder / pattern.format(number)
            try:
                Path(f"{stem}{first_suffix}").touch(exist_ok=False)
            except FileExistsError:
                continue
            break
        return stem
