"""A finished job's output folder, as a program sees it."""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from mrlib.base.errors import ConfigError, MapReduceError
from mrlib.base.names import FORMAT, LOG, MANIFEST, SCRIPT, TYPED_PAIRS
from mrlib.base.records import Pair
from mrlib.data.batches import Damaged, MissingClass, read_items
from mrlib.events.log import AttemptRecord, Event, attempts_in

PAIRS_SHOWN = 10  # in a notebook


class JobResult:
    """The outcome of a job.  JobResult(folder) opens the output of an earlier one.

    output     the folder, as a Path
    files      its part files, in order
    counters   a dict of totals by name, where a counter that was never counted is 0
    attempts   a record of each attempt: its phase, task, number, outcome and so on
    """

    def __init__(self, output: str | os.PathLike[str]) -> None:
        folder = Path(output).resolve()
        manifest = _read_manifest(folder)
        try:
            log = [json.loads(line) for line in (folder / LOG).read_bytes().splitlines()]
        except (OSError, ValueError) as error:
            raise ConfigError(f"Cannot read {folder / LOG}: {error}") from None
        self._set(folder, manifest, log)

    def _set(self, output: Path, manifest: dict[str, Any], log: list[Event]) -> None:
        self.output = output
        self.files = [output / name for name in manifest["parts"]]
        self.counters: dict[str, Any] = Counter(manifest["counters"])
        self.attempts: list[AttemptRecord] = attempts_in(log)
        self._manifest = manifest
        self._log = log

    def pairs(self) -> Iterator[Pair]:
        """Yield the output's pairs with their Python types, part by part."""
        folder = self._location()
        sys.modules[SCRIPT] = sys.modules["__main__"]  # a worker's name for the script
        for name, size in self._manifest["parts"].items():
            with open(folder / name, "rb") as file:
                self._location()  # another job may have published since the last part
                try:
                    yield from read_items(file, size)
                except (Damaged, MissingClass) as error:
                    raise MapReduceError(f"Cannot read {file.name}: {error}.") from None

    def _location(self) -> Path:
        """Return the folder of the typed pairs, if they are still this job's, and whole."""
        if _read_manifest(self.output)["job"] != self._manifest["job"]:
            raise ConfigError(f"A later job has replaced this result in {self.output}.")
        folder = self.output / TYPED_PAIRS
        for name, size in self._manifest["parts"].items():
            if not (folder / name).is_file() or (folder / name).stat().st_size != size:
                raise ConfigError(f"{folder / name} is missing or cut short. Run its job again.")
        return folder

    @property
    def _count(self) -> int:
        return int(self._manifest.get("pairs", self.counters["reduce_output_records"]))

    def __repr__(self) -> str:
        return f"<JobResult: {self._count:,} pairs in {self.output}>"

    def _repr_html_(self) -> str:
        from mrlib.views.report import summary

        try:
            first = list(islice(self.pairs(), PAIRS_SHOWN))
        except MapReduceError:  # a later job has replaced them
            first = []
        return summary(self.output, self._count, first, self.counters, self.attempts)


def _read_manifest(output: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((output / MANIFEST).read_bytes())
    except (OSError, ValueError) as error:
        raise ConfigError(f"{output} is not the output of a finished job: {error}") from None
    if manifest["format"] > FORMAT:
        raise ConfigError(f"{output} was written by a later version of this toolkit. Upgrade it.")
    return manifest
