"""Running a student's program for a limited time, and leaving nothing of it behind."""

import subprocess
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from mrlib.engines.processes import start_group


@contextmanager
def run_for_a_time(
    arguments: list[str],
    environment: Mapping[str, str],
    seconds: float,
    stop: threading.Event,
    **streams: object,
) -> Iterator[int | None]:
    """Give a program's exit status, or None if it was too slow.  Then kill all that is left."""
    process, kill = start_group(arguments, environment, stdin=subprocess.DEVNULL, **streams)
    try:
        deadline = time.monotonic() + seconds
        while process.poll() is None and time.monotonic() < deadline and not stop.is_set():
            time.sleep(0.02)
        yield process.returncode
    finally:
        kill()
        process.wait()
