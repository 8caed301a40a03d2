"""Inflicting an injected fault.  mrlib/scheduling/fault_plan.py chooses it.

Sabotage stands in for a worker's storage, and strikes when the task has its first output.
A task with no output is struck at its end, so a fault never misses.  A worker does not
kill itself.  It pauses, says so in status(), and the master kills it.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from mrlib.base.kinds import FaultKind, ServerState
from mrlib.base.progress import Progress
from mrlib.base.records import Location
from mrlib.output.parts import Block
from mrlib.storage.contract import PartFiles, SortedRun, WorkerStorage

T = TypeVar("T")
R = TypeVar("R")

SLOW_SECONDS = 5


class Sabotage:
    def __init__(self, storage: WorkerStorage, kind: FaultKind, progress: Progress) -> None:
        self._storage = storage
        self._kind = kind
        self._progress = progress

    def __getattr__(self, name: str) -> Any:
        return getattr(self._storage, name)  # Reading is left alone.

    def write_regions(self, runs: Iterable[SortedRun]) -> list[Location]:
        return self._write(self._storage.write_regions, runs)

    def write_part(self, blocks: Iterable[Block]) -> PartFiles:
        return self._write(self._storage.write_part, blocks)

    def _write(self, write: Callable[[Iterable[T]], R], output: Iterable[T]) -> R:
        if self._kind is FaultKind.TEAR:
            write(map(_half, islice(output, 1)))
        elif self._kind is FaultKind.DROP:  # All is done but the reply.
            write(output)
        else:
            return write(self._striking(output))
        self._strike()
        raise AssertionError("The master has not killed this server.")

    def _striking(self, output: Iterable[T]) -> Iterator[T]:
        """Pass the output on, but strike as soon as the first of it has been made."""
        rest = iter(output)
        first = list(islice(rest, 1))
        self._strike()
        yield from first
        yield from rest

    def _strike(self) -> None:
        with self._progress.interruption(f"the injected {self._kind}"):
            if self._kind is FaultKind.SLOW:
                self._dawdle()
                return
            if self._kind is not FaultKind.HANG:
                self._progress.state = ServerState.PAUSED
            threading.Event().wait()  # for ever

    def _dawdle(self) -> None:
        deadline = time.monotonic() + SLOW_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.05)
            self._progress.count += 1  # a straggler is slow, not stuck


def _half(output: Any) -> Any:
    """Return the first half of a block, of a run, or of what is in one."""
    if isinstance(output, Block):
        return output._replace(text=_half(output.text), typed=_half(output.typed))
    if isinstance(output, SortedRun):
        return output._replace(groups=_half(list(output.groups)))
    return output[: (len(output) + 1) // 2]
