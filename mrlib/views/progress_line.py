"""A listener that shows how far a phase has come: a live line on a terminal, else plain ones."""

import io
import os
from contextlib import suppress
from typing import TextIO

from mrlib.base.errors import format_size
from mrlib.events.log import Event

LIVE_SECONDS = 0.1  # between updates on a terminal
PLAIN_SECONDS = 5.0  # and in a log
BAR = 20


class ProgressLine:
    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()  # pythonw has none
        self._live = self._stream.isatty() and os.environ.get("TERM") != "dumb"
        # Windows' older consoles print colour codes as they are.
        self._colour = self._live and not os.environ.get("NO_COLOR") and os.name != "nt"
        self._shown = ""  # the live line
        self._phase = ""
        self._began = self._updated = 0.0
        self._sizes: list[int] = []
        self._won: set[int] = set()
        self._done: dict[tuple[int, int], int] = {}  # bytes read, by running attempt

    def __call__(self, event: Event) -> None:
        kind, now = event["event"], event["time"]
        if kind == "job_started" and event["options"]["trace_rpc"]:
            self._live = False  # other processes print the trace, over any live line
        elif kind == "phase_started":
            self._phase, self._sizes, self._won = event["phase"], event["sizes"], set(event["won"])
            self._began = self._updated = now
        elif kind == "progress":
            self._done[event["task"], event["attempt"]] = event["done"]
        elif kind == "attempt_ended":
            self._done.pop((event["task"], event["attempt"]), None)
            if event["outcome"] == "won":
                self._won.add(event["task"])
        elif kind == "phase_ended":
            if self._live:
                self._draw(self._line(now))
                self._write("\n")
            self._phase = self._shown = ""

        if self._phase and now - self._updated >= (LIVE_SECONDS if self._live else PLAIN_SECONDS):
            self._updated = now
            if self._live:
                self._draw(self._line(now))
            else:
                self._write(self._line(now) + "\n")

    def print_above(self, text: str) -> None:
        """Print a line of narration without breaking the live one."""
        live = self._shown
        if live:
            self._draw("")
        self._write(text + "\n")
        if live:
            self._draw(live)

    def _line(self, now: float) -> str:
        done = [size if task in self._won else 0 for task, size in enumerate(self._sizes)]
        for (task, _), read in self._done.items():
            done[task] = max(done[task], min(read, self._sizes[task]))
        finished = len(self._won) == len(self._sizes)
        share = 1 if finished else min(sum(done) / (sum(self._sizes) or 1), 0.99)
        elapsed = max(now - self._began, 0.001)
        if finished:
            time = f"took {_duration(elapsed)}"
        else:
            time = f"{_duration(elapsed * (1 - share) / share)} left" if share else "starting"
        bar = f" [{'#' * int(share * BAR):.<{BAR}}]" if self._live else ""
        return (
            f"{self._phase:<6}{bar} {share:4.0%}  {len(self._won)}/{len(self._sizes)} tasks  "
            f"{format_size(sum(done) / elapsed)}/s  {time}"
        )

    def _draw(self, line: str) -> None:
        with suppress(OSError, ValueError):  # a line that wraps cannot be drawn over
            line = line[: (os.get_terminal_size(self._stream.fileno()).columns or 80) - 1]
        padded, self._shown = line.ljust(len(self._shown)), line
        if self._colour and line:
            padded = f"\x1b[36m{padded}\x1b[0m"
        self._write(f"\r{padded}\r")

    def _write(self, text: str) -> None:
        with suppress(OSError):  # a job outlives the reader of its narration
            self._stream.write(text)
            self._stream.flush()


def _duration(seconds: float) -> str:
    if seconds >= 90:
        return f"{seconds / 60:.0f} min"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
