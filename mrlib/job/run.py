"""A run from start to end: its folder, its steps, and the record of it that is left in _job/."""

import json
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

from mrlib import __version__
from mrlib.base import names
from mrlib.base.api import BUILT_IN_COUNTERS
from mrlib.base.errors import (
    ConfigError,
    MapReduceError,
    Terminated,
    format_size,
    plural,
    printable,
    say,
)
from mrlib.cluster.fault_plan import repeat_flags
from mrlib.events.log import Listener, Log, logged
from mrlib.job.job import Job
from mrlib.job.result import JobResult
from mrlib.job.steps import Step, make_steps, options_of_steps
from mrlib.job.workspace import Workspace
from mrlib.resume.journal import Journal
from mrlib.storage.files import link


@contextmanager
def recording(job: Job, *listeners: Listener) -> Iterator["Recording"]:
    """Give a job its folder and its log.  However it ends, leave only what is worth keeping."""
    options_of_steps(job)
    run = Recording(job, Log(*listeners))
    with _unwinding_on_sigterm():
        try:
            run.begin()
            yield run
        except MapReduceError as error:
            if isinstance(error, ConfigError) and not run.has_launched:
                run.give_back()
                raise
            raise MapReduceError(run.fail(str(error))) from error.__cause__
        except OSError as error:
            raise MapReduceError(run.fail(f"Cannot use the job's files: {error}")) from None
        except (KeyboardInterrupt, Terminated) as interrupt:
            cause = "SIGTERM" if isinstance(interrupt, Terminated) else "Ctrl-C"
            message = run.fail(f"The job was interrupted by {cause}.", interrupted=True)
            if not job.is_temporary:
                say(message)
            raise
        finally:
            run.workspace.close()


class Recording:
    def __init__(self, job: Job, log: Log) -> None:
        self.log = log
        self.workspace = Workspace(job.output)
        self._job = job
        self._steps: list[Step] = []
        self._is_over = False  # its answer is in the output, or in the folder for failures

    @property
    def has_launched(self) -> bool:
        return any(event["event"] == "phase_started" for event in self.log.events)

    def begin(self) -> None:
        job = self._job
        self.log.emit(
            "job_started",
            format=names.FORMAT,
            version=__version__,
            options=logged(job.options),
            command=job.command,
            repeat=repeat_flags(job.options),
            date=time.strftime("%Y-%m-%d %H:%M:%S %z"),
        )
        self.workspace.open(job.options.resume)
        if job.options.resume:
            self.log.emit("resuming", found=self.workspace.is_resumed)

    def steps(self) -> Iterator[Step]:
        workspace = self.workspace
        for step in make_steps(self._job, workspace.folder, self.log, workspace.is_resumed):
            if not self._steps:  # only now, so that a mistake in the command costs no work
                workspace.clear_earlier_work()
            self._steps.append(step)
            yield step
        self.log.end_steps()

    def publish(self) -> JobResult:
        """Put the last step's parts and the record in the staged folder, and make it the output."""
        job, workspace, last = self._job, self.workspace, self._steps[-1]
        staged, sizes = workspace.staged, {}
        for name, part in zip(
            map(names.part_name, range(len(last.parts))), last.parts, strict=True
        ):
            link(part["file"], staged / name)
            link(part["pairs"], staged / names.TYPED_PAIRS / name)
            sizes[name] = os.path.getsize(part["pairs"])

        # What went in is the first step's to count, and what came out is the last's.
        counters = Counter(dict.fromkeys(BUILT_IN_COUNTERS, 0))
        for step in self._steps:
            counters.update(step.counters)
        for name in BUILT_IN_COUNTERS:
            counters[name] = (self._steps[0] if name.startswith("map") else last).counters[name]
        pairs = last.counters[f"{'reduce' if last.options.regions else 'map'}_output_records"]
        manifest = {"format": names.FORMAT, "job": workspace.id, "parts": sizes, "pairs": pairs}
        manifest["counters"] = counters
        self.log.emit("job_finished", counters=counters)
        (staged / names.MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        self._write_log(staged)
        (staged / names.SUCCESS).touch()
        try:
            workspace.publish(durably=not job.is_temporary)
        except (ConfigError, OSError) as error:
            workspace.clear_failure()
            workspace.keep_answer()
            self._is_over = True
            problem = error if isinstance(error, ConfigError) else f"Is a file in it open? {error}"
            raise MapReduceError(
                f"The job finished, but cannot replace its output. {problem}\n"
                f"The finished answer is kept in {workspace.failed}. Move it before the next run."
            ) from None
        self._is_over = True

        result = JobResult.__new__(JobResult)  # not from the folder, which another job may take
        result._set(job.output, manifest, list(self.log.events))
        workspace.clear_failure()
        self.log.emit("published", output=str(job.output), parts=len(sizes), pairs=pairs)
        return result

    def give_back(self) -> None:
        """The job was refused, so leave the work that it took over for another try."""
        if self.workspace.is_resumed:
            with suppress(OSError):
                self.workspace.keep_work()

    def fail(self, message: str, interrupted: bool = False) -> str:
        """Save a failed job's log and work, and return the message that says where they are."""
        if self.log.step_name:
            message = f"In {self.log.step_name}:\n{message}"
        self.log.end_steps()
        if self._is_over or not self.log.events:
            return printable(message)
        self.log.emit("job_failed", error=message, interrupted=interrupted)
        workspace = self.workspace
        if not self._job.is_temporary:
            with suppress(OSError):  # a full disk must not hide the first error
                if self._steps or workspace.is_resumed:
                    workspace.clear_failure()
                folders = [workspace.folder, *workspace.folder.glob("step-*")]
                winners = [each for folder in folders for each in Journal(folder).winners.values()]
                if tasks := sum(map(len, winners)):
                    size = format_size(workspace.keep_work())
                    flag = "--resume" if self._job.command else "resume=True"
                    message += (
                        f"\nThe work of {plural(tasks, 'finished task')} ({size}) is kept in "
                        f"{workspace.kept_work}. To go on from there, add {flag}."
                    )
                self._write_log(workspace.failed)
                log, report = workspace.failed / names.LOG, workspace.failed / names.REPORT
                message += f"\nThe event log is {log}, beside the report:\n{report}"
        return printable(message)

    def _write_log(self, folder: Path) -> None:
        from mrlib.views.report import render

        events = self.log.events
        (folder / names.RECORD).mkdir(parents=True, exist_ok=True)
        (folder / names.LOG).write_bytes("".join(json.dumps(e) + "\n" for e in events).encode())
        (folder / names.REPORT).write_bytes(render(events).encode("utf-8", "backslashreplace"))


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
