"""A run from start to end: its events, and the record of it that is left in _job/."""

import json
import shutil
import signal
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from types import FrameType

from mrlib import __version__
from mrlib.api import BUILT_IN_COUNTERS
from mrlib.cluster.faults import FaultPlan, repeat_flags
from mrlib.data.documents import TYPED_PAIRS
from mrlib.data.workspace import publish, workspace
from mrlib.errors import ConfigError, MapReduceError, Terminated, printable
from mrlib.events import Event, Events, Listener, wins_in
from mrlib.model import Job
from mrlib.options import PHASES
from mrlib.result import FORMAT, LOG, MANIFEST, JobResult


class Recording(Events):
    """The events of a run, and how it ends."""

    def __init__(self, job: Job, *listeners: Listener) -> None:
        super().__init__(*listeners)
        self._job = job
        # Beside the output, which a failed job must not touch.  As input, "_" is skipped.
        self._failed = job.output.with_name(f"_{job.output.name}.failed")

    def publish(self) -> JobResult:
        """Finish job.staged and make it the output."""
        job = self._job
        counters = Counter(dict.fromkeys(BUILT_IN_COUNTERS, 0))
        for phase in PHASES:
            for win in wins_in(self.log, phase):
                counters.update(win["counters"])
        parts = {
            path.name: path.stat().st_size for path in sorted((job.staged / TYPED_PAIRS).iterdir())
        }
        manifest = {"format": FORMAT, "job": job.id, "parts": parts, "counters": counters}
        self.emit("job_finished", counters=counters)
        (job.staged / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        _write_log(self.log, job.staged)
        (job.staged / "_SUCCESS").touch()
        publish(job)

        result = JobResult.__new__(JobResult)  # not from the folder, which another job may take
        result._set(job.output, manifest, list(self.log))
        shutil.rmtree(self._failed / "_job", ignore_errors=True)
        with suppress(OSError):
            self._failed.rmdir()
        self.emit("published", output=str(job.output), parts=len(parts))
        return result

    def keep_failure(self, message: str) -> MapReduceError:
        """Save the log of a failed job, and return the error that says where it is."""
        self.emit("job_failed", error=message)
        if self._job.output == Path(self._job.options.output):  # it is not a trial run
            with suppress(OSError):  # a full disk must not hide the first error
                _write_log(self.log, self._failed)
                message += f"\nThe event log is {self._failed / LOG}, beside report.html."
        return MapReduceError(printable(message))


@contextmanager
def recording(job: Job, *listeners: Listener) -> Iterator[Recording]:
    """Give a job its workspace and its events, and leave nothing behind but the record."""
    FaultPlan(job.options)  # which refuses faults that cannot be injected
    events = Recording(job, *listeners)
    try:
        with _unwinding_on_sigterm(), workspace(job):
            events.emit(
                "job_started",
                format=FORMAT,
                version=__version__,
                options=asdict(job.options),
                command=job.command,
                repeat=repeat_flags(job.options),
            )
            yield events
    except ConfigError:
        raise
    except MapReduceError as error:
        raise events.keep_failure(str(error)) from error.__cause__
    except OSError as error:
        raise events.keep_failure(f"Cannot read or write the job's files: {error}") from None


def _write_log(log: list[Event], folder: Path) -> None:
    from mrlib.teaching.report import render

    (folder / "_job").mkdir(parents=True, exist_ok=True)
    (folder / LOG).write_text("".join(json.dumps(event) + "\n" for event in log), encoding="utf-8")
    (folder / "_job" / "report.html").write_bytes(render(log).encode("utf-8", "backslashreplace"))


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    def terminate(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second must not stop the clean-up
        raise Terminated(128 + number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
