"""How far a worker has come, and where it is.

A task's loops take their records and keys through each(), which is all that
they know of this.  Another thread reads the result to answer status(), and an
error message reads it to name the record or key at fault.
"""

import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from mrlib.base.errors import brief, printable
from mrlib.base.records import Status
from mrlib.base.tracebacks import format_frames

T = TypeVar("T")

NOTHING: Any = object()  # the item, between two items


def on_key(group: tuple[Any, Any]) -> str:
    return f"on the key {brief(group[0])}"


class Progress:
    def __init__(self) -> None:
        self.count = 0  # of records, keys and blocks.  It never falls, even between tasks.
        self._reported = -1
        self.begin("", "idle")

    def begin(self, worker: str, state: str = "starting") -> None:
        self.worker = worker
        self.state = state
        self.method = "loading the application"  # the user's method, or our work between two
        self.item = NOTHING  # the record or group that the method was given
        self.taken: dict[str, int] = {}  # how many items each method has had
        self.bytes = 0
        self._describe: Callable[[Any], str] = on_key
        self._pace = 1
        self._came_back_at = -1

    def each(
        self, method: str, items: Iterable[T], describe: Callable[[Any], str] = on_key
    ) -> Iterator[T]:
        """Yield the items, and regard each as progress and as the present place."""
        self.method, self._describe = method, describe
        taken = 0
        for item in items:
            self.item = item
            self.count += self._pace
            taken += 1
            yield item
            self.item = NOTHING
        self.taken[method] = self.taken.get(method, 0) + taken

    def during(self, method: str, function: Callable[[], T]) -> T:
        """Call a function that has no record or key."""
        self.method, self.item = method, NOTHING
        return function()

    def advance(self, size: int = 0) -> None:
        """Note other work, and how many bytes of the input it took."""
        self.bytes += size
        self.count += self._pace

    @contextmanager
    def interruption(self, method: str) -> Iterator[None]:
        """Leave the present place, and come back.  After an error, stay where it happened."""
        place = self.method, self.item, self._describe
        # Spilling is no progress if one call of `map` is yielding pairs without end.
        self._pace = int(self.count != self._came_back_at)
        self.method, self.item = method, NOTHING
        yield
        self.method, self.item, self._describe = place
        self._pace, self._came_back_at = 1, self.count

    def place(self) -> str:
        """Say where the task is, in words that can follow its method's name."""
        describe, item = self._describe, self.item
        if item is not NOTHING:
            with suppress(TypeError, ValueError):  # the task's thread has just moved on
                return describe(item)
        return f"in {self.worker}"

    def status(self) -> Status:
        count, state = self.count, self.state
        where = "waiting for a task" if state == "idle" else f"{self.method} {self.place()}"
        status = Status(progress=count, where=printable(where), state=state, bytes=self.bytes)
        if count == self._reported and state != "idle":
            frame = sys._current_frames()[threading.main_thread().ident or 0]
            status["stack"] = format_frames(reversed(list(traceback.walk_stack(frame))))
        self._reported = count
        return status
