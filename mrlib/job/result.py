"""A finished job's output folder, as a program sees it.

_job/manifest.json says what the folder holds, and which job wrote it.  A result checks
that name whenever it reads, since a later job may have replaced the folder.
"""

import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from mrlib.base.errors import ConfigError, MapReduceError
from mrlib.base.names import FORMAT, LOG, MANIFEST, TYPED_PAIRS
from mrlib.base.records import Pair
from mrlib.base.structs import from_struct
from mrlib.history.log import replay
from mrlib.history.state import AttemptState, JobState
from mrlib.shuffle.batches import Damaged, MissingClass, read_items

PAIRS_SHOWN = 10  # in a notebook


@dataclass
class Manifest:
    format: int
    job: str  # a random name
    parts: dict[str, int]  # the size of each part's typed pairs, by its name
    counters: dict[str, Any]
    pairs: int | None = None  # how many there are.  The first release did not say.
    has_text: bool = True  # With output_format=pairs, there are only the typed pairs.


@dataclass
class AttemptRecord:
    """What became of one attempt.  Times are seconds since the job began."""

    phase: str
    task: int
    number: int
    started: float
    ended: float
    outcome: str
    backup: bool
    fault: str | None
    pid: int | None
    step: int
    message: str  # why it failed


@dataclass
class SkippedRecord:
    """A record that skip_bad_records has left out."""

    document: str
    line: int  # its first, from 1.  An item's is its index plus 1.
    message: str


class JobResult:
    """The outcome of a job.  JobResult(folder) opens the output of an earlier one.

    output     the folder, as a Path
    files      its part files, in order
    counters   a dict of totals by name, where a counter that was never counted is 0
    attempts   a record of each attempt: its phase, task, number, outcome and so on
    skipped    the records that skip_bad_records left out: their document, line and message
    """

    def __init__(self, output: str | os.PathLike[str]) -> None:
        folder = Path(output).resolve()
        manifest = _read_manifest(folder)
        try:
            state = replay((folder / LOG).read_bytes().splitlines())
        except (OSError, ValueError) as error:
            raise ConfigError(f"Cannot read {folder / LOG}: {error}") from None
        self._describe(folder, manifest, state)

    @classmethod
    def _of_a_run(cls, output: Path, manifest: Manifest, state: JobState) -> "JobResult":
        """The master has these at hand, and another job may take the folder at any time."""
        result = cls.__new__(cls)
        result._describe(output, manifest, state)
        return result

    def _describe(self, output: Path, manifest: Manifest, state: JobState) -> None:
        self.output = output
        self._manifest = manifest
        self._state = state
        self.counters: dict[str, Any] = Counter(manifest.counters)
        self.attempts: list[AttemptRecord] = []
        self.skipped: list[SkippedRecord] = []
        for step in state.steps:
            self.attempts += [_record(attempt, step.number) for attempt in step.attempts()]
            self.skipped += [SkippedRecord(bad.file, bad.line, bad.error) for bad in step.skipped()]

    @property
    def files(self) -> list[Path]:
        return [self.output / name for name in self._manifest.parts if self._manifest.has_text]

    def pairs(self) -> Iterator[Pair]:
        """Yield the output's pairs with their Python types, part by part."""
        folder = self._location()
        for name, size in self._manifest.parts.items():
            with open(folder / name, "rb") as file:
                self._location()  # another job may have published since the last part
                try:
                    yield from read_items(file, size)
                except (Damaged, MissingClass) as error:
                    raise MapReduceError(f"Cannot read {file.name}: {error}.") from None

    def _location(self) -> Path:
        """Return the folder of the typed pairs, if they are still this job's, and whole."""
        if _read_manifest(self.output).job != self._manifest.job:
            raise ConfigError(f"A later job has replaced this result in {self.output}.")
        folder = self.output / TYPED_PAIRS
        for name, size in self._manifest.parts.items():
            part = folder / name
            if not part.is_file() or part.stat().st_size != size:
                raise ConfigError(f"{part} is missing or cut short. Run its job again.")
        return folder

    @property
    def _count(self) -> int:
        if self._manifest.pairs is None:
            return int(self.counters["reduce_output_records"])
        return self._manifest.pairs

    def __repr__(self) -> str:
        return f"<JobResult: {self._count:,} pairs in {self.output}>"

    def _repr_html_(self) -> str:
        from mrlib.views.notebook import summary

        try:
            first = list(islice(self.pairs(), PAIRS_SHOWN))
        except MapReduceError:  # a later job has replaced them
            first = []
        return summary(self.output, self._count, first, self.counters, self._state)


def history_of(result: JobResult) -> JobState:
    """This is for our tools, and so it is no method of the public class."""
    return result._state


def _record(state: AttemptState, step: int) -> AttemptRecord:
    """Programs get plain strings, and not our enums."""
    return AttemptRecord(
        phase=str(state.attempt.phase),
        task=state.attempt.task,
        number=state.attempt.number,
        started=state.started,
        ended=state.ended or state.started,
        outcome=str(state.outcome),
        backup=state.is_backup,
        fault=str(state.fault) if state.fault else None,
        pid=state.pid,
        step=step,
        message=state.message,
    )


def _read_manifest(output: Path) -> Manifest:
    try:
        struct = json.loads((output / MANIFEST).read_bytes())
    except (OSError, ValueError) as error:
        raise ConfigError(f"{output} is not the output of a finished job: {error}") from None
    if struct["format"] > FORMAT:
        raise ConfigError(f"{output} was written by a later version of this toolkit. Upgrade it.")
    return from_struct(Manifest, struct)
