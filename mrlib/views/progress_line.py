"""A listener that shows how far a phase has come: a live line on a terminal, else plain ones.

    map    [########............]  40%  3/8 tasks  12.1 MB/s  4.5 s left

A live line is drawn over itself, by going back with a carriage return.  So the narration
must go through print_above(), which rubs the line out first.
"""

import io
import os
from contextlib import suppress
from typing import TextIO

from mrlib.base.wording import format_size
from mrlib.history import events
from mrlib.history.state import JobState, PhaseState

LIVE_SECONDS = 0.1  # between updates on a terminal
PLAIN_SECONDS = 5.0  # and in a log
BAR = 20


class ProgressLine:
    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()  # pythonw has none
        self._is_live = self._stream.isatty() and os.environ.get("TERM") != "dumb"
        # Windows' older consoles print colour codes as they are.
        self._has_colour = self._is_live and not os.environ.get("NO_COLOR") and os.name != "nt"
        self._shown = ""  # the live line
        self._updated = 0.0

    def __call__(self, event: events.Event, job: JobState) -> None:
        match event:
            case events.JobStarted() if event.options.trace_rpc:
                self._is_live = False  # other processes print the trace, over any live line
            case events.PhaseStarted():
                self._updated = job.now
            case events.PhaseEnded(phase) if self._is_live:
                self._draw(self._line(job.step.phase(phase), job.now))
                self._write("\n")
                self._shown = ""
            case _ if job.step.current:
                self._update(job.step.current, job.now)

    def print_above(self, text: str) -> None:
        """Print a line of narration without breaking the live one."""
        live = self._shown
        if live:
            self._draw("")
        self._write(text + "\n")
        if live:
            self._draw(live)

    def _update(self, phase: PhaseState, now: float) -> None:
        pause = LIVE_SECONDS if self._is_live else PLAIN_SECONDS
        if now - self._updated < pause:
            return
        self._updated = now
        if self._is_live:
            self._draw(self._line(phase, now))
        else:
            self._write(self._line(phase, now) + "\n")

    def _line(self, phase: PhaseState, now: float) -> str:
        elapsed = max(now - phase.started, 0.001)
        share = phase.share_done()
        if share == 1:
            time = f"took {_duration(elapsed)}"
        elif share:
            time = f"{_duration(elapsed * (1 - share) / share)} left"
        else:
            time = "starting"
        bar = ""
        if self._is_live:
            filled = "#" * int(share * BAR)
            bar = f" [{filled.ljust(BAR, '.')}]"
        tasks = f"{len(phase.winners)}/{len(phase.sizes)} tasks"
        rate = format_size(share * sum(phase.sizes) / elapsed)
        return f"{phase.phase!s:<6}{bar} {share:4.0%}  {tasks}  {rate}/s  {time}"

    def _draw(self, line: str) -> None:
        with suppress(OSError, ValueError):  # a line that wraps cannot be drawn over
            width = os.get_terminal_size(self._stream.fileno()).columns or 80
            line = line[: width - 1]
        padded = line.ljust(len(self._shown))
        self._shown = line
        if self._has_colour and line:
            padded = f"\x1b[36m{padded}\x1b[0m"
        self._write(f"\r{padded}\r")

    def _write(self, text: str) -> None:
        with suppress(OSError):  # a job outlives the reader of its narration
            self._stream.write(text)
            self._stream.flush()


def _duration(seconds: float) -> str:
    if seconds >= 90:
        return f"{seconds / 60:.0f} min"
    if seconds >= 10:
        return f"{seconds:.0f} s"
    return f"{seconds:.1f} s"
