"""How far a worker has come, and where it is.

A task's loops take their records and keys through each(), which is nearly all that
they know of this.  Another thread reads the result to answer status(), and an
error message reads it to name the record or key at fault.
"""

import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from mrlib.base.kinds import ServerState
from mrlib.base.notes import Call
from mrlib.base.records import Pair, Status
from mrlib.base.structs import to_struct
from mrlib.base.tracebacks import format_frames
from mrlib.base.wording import brief, printable

T = TypeVar("T")

NOTHING: Any = object()  # the item, between two items


def on_key(group: tuple[Any, Any]) -> str:
    return f"on the key {brief(group[0])}"


class Progress:
    """One server's progress, through all its tasks."""

    def __init__(self) -> None:
        self.count = 0  # of records, keys and blocks.  It never falls, even between tasks.
        self._reported = -1  # the count at the last call of status()
        self.end_task()

    def begin_task(self, worker: str) -> None:
        self.end_task()
        self.worker = worker
        self.state = ServerState.STARTING

    def end_task(self) -> None:
        self.worker = ""
        self.state = ServerState.IDLE
        self.method = "loading the application"  # the user's method, or our work between two
        self.item = NOTHING  # the record or group that the method was given
        self.pairs: Iterable[Pair] = ()  # what the method returned for it
        self.taken: dict[str, int] = {}  # how many items each method has had
        self.bytes_done: Callable[[], int] = lambda: 0  # of the task's input
        self.advice_on: Callable[[BaseException], str] = lambda error: ""  # for its message
        self.call: Call | None = None  # the latest that was noted, for a live page to show
        self._describe: Callable[[Any], str] = on_key
        self._began = time.monotonic()
        self._loaded: float | None = None  # when it was ready for its first item
        self._step = 1  # what each item adds to the count
        self._came_back_at = -1  # the count at the end of the last interruption

    def each(
        self, method: str, items: Iterable[T], describe: Callable[[Any], str] = on_key
    ) -> Iterator[T]:
        """Yield the items, and regard each as progress and as the present place."""
        self.method = method
        self._describe = describe
        taken = 0
        for item in items:
            self.item = item
            self.count += self._step
            taken += 1
            yield item
            self.item = NOTHING
        self.taken[method] = self.taken.get(method, 0) + taken

    def during(self, method: str, function: Callable[[], T]) -> T:
        """Call a function that has no record or key."""
        self.method = method
        self.item = NOTHING
        return function()

    def prepare(self, hook: str, function: Callable[[], object]) -> None:
        """Call a before_ hook, which is the last part of loading."""
        self.during(hook, function)
        self._loaded = time.monotonic()

    @property
    def loading_seconds(self) -> float:
        return round((self._loaded or time.monotonic()) - self._began, 4)

    def advance(self) -> None:
        """Note other work."""
        self.count += self._step

    @contextmanager
    def interruption(self, method: str) -> Iterator[None]:
        """Leave the present place, and come back.  After an error, stay where it happened."""
        place = self.method, self.item, self.pairs, self._describe
        # If nothing was taken since the last spill, then one call of `map` is yielding pairs
        # without end.  Writing them is no progress, so that the master ends it.
        if self.count == self._came_back_at:
            self._step = 0
        self.method = method
        self.item = NOTHING
        yield
        self.method, self.item, self.pairs, self._describe = place
        self._step = 1
        self._came_back_at = self.count

    def place(self) -> str:
        """Say where the task is, in words that can follow its method's name."""
        describe, item = self._describe, self.item
        if item is not NOTHING:
            with suppress(TypeError, ValueError):  # the task's thread has just moved on
                return describe(item)
        return f"in {self.worker}"

    def status(self) -> Status:
        count = self.count
        status = Status(progress=count, where="waiting for a task", state=self.state, bytes=0)
        if status["state"] is not ServerState.IDLE:
            status["where"] = printable(f"{self.method} {self.place()}")
            status["bytes"] = self.bytes_done()
            status["loading"] = self.loading_seconds
            if self.call:
                status["call"] = to_struct(self.call)
            if count == self._reported:
                status["stack"] = _main_threads_stack()
        self._reported = count
        return status


def _main_threads_stack() -> str:
    frame = sys._current_frames()[threading.main_thread().ident or 0]
    innermost_first = list(traceback.walk_stack(frame))
    return format_frames(reversed(innermost_first))
