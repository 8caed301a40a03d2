"""A function call that one thread makes and another waits for."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from mrlib.base.errors import MapReduceError

T = TypeVar("T")


class Call(Generic[T]):
    """Like concurrent.futures.Future, whose import would add a tenth to a small job."""

    def __init__(self, function: Callable[..., T], *arguments: Any) -> None:
        self._function = function
        self._arguments = arguments
        self._done = threading.Event()
        self._error: Exception | None = None

    def run(self) -> "Call[T]":
        """Make the call in this thread."""
        try:
            self._result = self._function(*self._arguments)
        except Exception as error:
            self._error = error
        finally:
            self._done.set()
        return self

    def start(self) -> "Call[T]":
        """Make the call in a new thread."""
        try:
            threading.Thread(target=self.run, daemon=True).start()
        except RuntimeError as error:
            raise MapReduceError(
                f"The master cannot start a thread: {error}. The system's limit on processes or "
                "memory has been reached. Try a smaller N."
            ) from None
        return self

    def wait(self, seconds: float | None = None) -> bool:
        """Return True when the call is over, or False after some seconds."""
        return self._done.wait(seconds)

    def result(self) -> T:
        """Wait, and return what the function returned, or raise what it raised."""
        self._done.wait()
        if self._error:
            raise self._error
        return self._result
