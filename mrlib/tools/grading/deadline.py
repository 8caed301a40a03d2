"""A time limit for code that runs in this very process.

A timer interrupts the main thread as Ctrl-C would, so a job's usual cleaning up ends its workers.
"""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Deadline:
    """Interrupts the main thread after some seconds, unless that is 0."""

    def __init__(self, seconds: float) -> None:
        self.has_passed = False
        self._seconds = min(seconds, 1e6)  # a timer refuses far longer ones

    @contextmanager
    def running(self) -> Iterator[None]:
        if not self._seconds or threading.current_thread() is not threading.main_thread():
            yield
            return
        timer = threading.Timer(self._seconds, self._expire)
        timer.daemon = True
        # A program that a shell started in the background ignores SIGINT.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            signal.signal(signal.SIGINT, previous)

    def _expire(self) -> None:
        self.has_passed = True
        if hasattr(signal, "pthread_kill"):  # which also wakes it from a sleep
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        else:
            _thread.interrupt_main()
