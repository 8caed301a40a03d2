"""A worker's storage, made to strike an injected fault once the task has its first output.

A task with no output is struck at its end, so a fault never misses.  A worker
does not kill itself.  It pauses, says so in status(), and the master kills it.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from mrlib.base.progress import Progress
from mrlib.base.records import Location
from mrlib.data.output import Block
from mrlib.storage.contract import SortedRun, WorkerStorage

SLOW_SECONDS = 5


class Faulty:
    def __init__(self, storage: WorkerStorage, kind: str, progress: Progress) -> None:
        self._storage = storage
        self._kind = kind
        self._progress = progress

    def __getattr__(self, name: str) -> Any:
        return getattr(self._storage, name)

    def write_regions(self, runs: Iterable[SortedRun]) -> list[Location]:
        if self._kind == "tear":
            halves = (run._replace(groups=_half(list(run.groups))) for run in islice(runs, 1))
            self._storage.write_regions(halves)
            self._strike()
        return self._storage.write_regions(self._striking(runs))

    def write_part(self, blocks: Iterable[Block]) -> tuple[str, str]:
        if self._kind == "tear":
            halves = (Block(_half(text), _half(typed), 0) for text, typed, _ in islice(blocks, 1))
            self._storage.write_part(halves)
            self._strike()
        return self._storage.write_part(self._striking(blocks))

    def _striking(self, items: Iterable[Any]) -> Iterator[Any]:
        items = iter(items)
        first = list(islice(items, 1))
        self._strike()
        yield from first
        yield from items

    def _strike(self) -> None:
        """Only a slow worker ever returns from here."""
        progress = self._progress
        with progress.interruption(f"the injected {self._kind}"):
            if self._kind in ("kill", "tear"):
                progress.state = "paused"
            if self._kind != "slow":
                threading.Event().wait()
            deadline = time.monotonic() + SLOW_SECONDS
            while time.monotonic() < deadline:
                time.sleep(0.05)
                progress.count += 1  # a straggler is slow, not stuck


def _half(items: Any) -> Any:
    return items[: (len(items) + 1) // 2]
