"""One run of a job from start to end: its folder, its steps, and the record of it in _job/.

    begin()     takes a private work folder
    steps()     yields each step, for the master to run
    publish()   makes the last step's parts the output

If anything goes wrong instead, fail() keeps the log and the finished work.
"""

import json
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

from mrlib import __version__
from mrlib.base import names
from mrlib.base.api import BUILT_IN_COUNTERS
from mrlib.base.errors import ConfigError, MapReduceError, Terminated
from mrlib.base.kinds import StorageKind
from mrlib.base.structs import to_struct
from mrlib.base.wording import format_size, plural, printable, say
from mrlib.history import events
from mrlib.history.log import Listener, Log
from mrlib.job.job import Job
from mrlib.job.planning import make_steps, options_of_steps
from mrlib.job.result import JobResult, Manifest
from mrlib.job.step import Step
from mrlib.output import disk
from mrlib.output.workspace import Workspace
from mrlib.resume.journal import finished_tasks
from mrlib.scheduling.fault_plan import repeat_flags
from mrlib.storage.files import link
from mrlib.views.report import render

if TYPE_CHECKING:  # Only a job with --watch pays for importing it.
    from mrlib.views.live import LivePage


@contextmanager
def open_run(job: Job, *listeners: Listener) -> Iterator["JobRun"]:
    """Give a job its folder and its log.  However it ends, leave only what is worth keeping."""
    options_of_steps(job)  # which refuses wrong ones before anything is written
    with _unwinding_on_sigterm(), _live_page(job) as page:
        run = JobRun(job, listeners, page)
        try:
            run.begin()
            yield run
        except MapReduceError as error:
            if isinstance(error, ConfigError) and not run.has_launched:
                run.give_back()
                raise
            failure = MapReduceError(run.fail(str(error)))
            failure.trouble = error.trouble
            raise failure from error.__cause__
        except OSError as error:
            raise MapReduceError(run.fail(f"Cannot use the job's files: {error}")) from None
        except (KeyboardInterrupt, SystemExit, Terminated) as interrupt:
            causes = {KeyboardInterrupt: "Ctrl-C", Terminated: "SIGTERM"}
            cause = causes.get(type(interrupt), "sys.exit()")
            message = run.fail(f"The job was interrupted by {cause}.", interrupted=True)
            if not job.is_temporary:
                say(message)
            raise
        finally:
            run.close()


def _live_page(job: Job) -> AbstractContextManager["LivePage | None"]:
    if not job.options.watch:
        return nullcontext()
    from mrlib.views.live import LivePage

    return closing(LivePage())


class JobRun:
    def __init__(self, job: Job, listeners: Sequence[Listener], page: "LivePage | None") -> None:
        if page:
            listeners = [*listeners, page]
        self.log = Log(*listeners)
        self._page = page
        self.workspace = Workspace(job.output)
        self._job = job
        self._steps: list[Step] = []
        self._has_answer = False  # in the output, or in the folder for failures

    @property
    def has_launched(self) -> bool:
        return any(step.mappers.sizes for step in self.log.state.steps)

    def begin(self) -> None:
        options = self._job.options
        started = events.JobStarted(
            format=names.FORMAT,
            version=__version__,
            options=options,
            command=self._job.command,
            repeat=repeat_flags(options),
            date=time.strftime("%Y-%m-%d %H:%M:%S %z"),
        )
        self.log.emit(started)
        steps = options_of_steps(self._job)
        is_shared = any(step.scheduler and step.storage == StorageKind.FILES for step in steps)
        self.workspace.open(options.resume, is_shared)
        if options.resume:
            self.log.emit(events.Resuming(found=self.workspace.is_resumed))

    def steps(self) -> Iterator[Step]:
        workspace = self.workspace
        for step in make_steps(self._job, workspace.folder, self.log, workspace.is_resumed):
            if not self._steps:  # only now, so that a mistake in the command costs no work
                workspace.clear_earlier_work()
            if self._page:
                self._page.add_step(step.news)
            self._steps.append(step)
            yield step

    def publish(self) -> JobResult:
        """Put the last step's parts and the record in the staged folder, and make it the output."""
        staged = self.workspace.staged
        last = self._steps[-1]
        last_phase = "reduce" if last.options.regions else "map"
        pairs = last.counters[f"{last_phase}_output_records"]
        counters = self._counters()
        has_text = self.log.state.step.has_text
        sizes = self._stage_parts(has_text)
        manifest = Manifest(names.FORMAT, self.workspace.id, sizes, counters, pairs, has_text)
        self.log.emit(events.JobFinished(counters))
        (staged / names.MANIFEST).write_bytes(json.dumps(to_struct(manifest), indent=1).encode())
        self._write_log(staged)
        (staged / names.SUCCESS).touch()

        result = JobResult._of_a_run(self._job.output, manifest, self.log.state)
        self._replace_output()
        self.workspace.clear_failure()
        self.log.emit(events.Published(str(result.output), len(result.files), pairs))
        return result

    def _stage_parts(self, has_text: bool) -> dict[str, int]:
        """Return the size of each part's typed pairs, by its name."""
        staged = self.workspace.staged
        sizes = {}
        for index, part in enumerate(self._steps[-1].parts):
            name = names.part_name(index)
            if has_text:
                link(part["file"], staged / name)
            link(part["pairs"], staged / names.TYPED_PAIRS / name)
            sizes[name] = os.path.getsize(part["pairs"])
        return sizes

    def _counters(self) -> Counter[str]:
        """Add up the steps' counters.  The map_ ones are the first's, and reduce_ the last's."""
        counters: Counter[str] = Counter()
        for step in self._steps:
            counters.update(step.counters)
        for name in BUILT_IN_COUNTERS:
            step = self._steps[0] if name.startswith("map") else self._steps[-1]
            counters[name] = step.counters[name]
        return counters

    def _replace_output(self) -> None:
        workspace = self.workspace
        try:
            workspace.publish(durably=not self._job.is_temporary)
        except (ConfigError, OSError) as error:
            workspace.clear_failure()
            workspace.keep_answer()
            self._has_answer = True
            problem = str(error)
            if isinstance(error, OSError):
                problem = f"Is a file in it open? {error}"
            raise MapReduceError(
                f"The job finished, but cannot replace its output. {problem}\n"
                f"The finished answer is kept in {workspace.failed}. Move it before the next run."
            ) from None
        self._has_answer = True

    def give_back(self) -> None:
        """The job was refused, so leave the work that it took over for another try."""
        if self.workspace.is_resumed:
            with suppress(OSError):
                self.workspace.keep_work()

    def close(self) -> None:
        """Finished work is removed only if the job has its answer, or could not be resumed."""
        is_needed = not self._has_answer and not self._job.is_temporary
        self.workspace.close(is_needed and finished_tasks(self.workspace.folder) > 0)

    def fail(self, message: str, interrupted: bool = False) -> str:
        """Save a failed job's log and work, and return the message that says where they are."""
        job = self.log.state
        if job.step.name and not job.is_over:
            message = f"In step {job.step.number} of {job.step_count}, {job.step.name}:\n{message}"
        if self._has_answer:  # Its stored log says that it finished, but a live page must know.
            self.log.emit(events.JobFailed(message, interrupted))
            return printable(message)
        tasks = 0 if self._job.is_temporary else finished_tasks(self.workspace.folder)
        self.log.emit(events.JobFailed(message, interrupted, tasks))
        if self._job.is_temporary:
            return printable(message)

        # A full disk must not hide the first error, so each of these may fail.
        lines = [message]
        if self._steps or self.workspace.is_resumed:
            self.workspace.clear_failure()
        if tasks:
            with suppress(OSError):
                lines.append(self._keep_work(tasks))
        with suppress(OSError):
            self.workspace.make_failed()
            failed = self.workspace.failed
            self._write_log(failed)
            lines.append(f"The event log is {failed / names.LOG}, beside the report:")
            lines.append(str(failed / names.REPORT))
        return printable("\n".join(lines))

    def _keep_work(self, tasks: int) -> str:
        self.workspace.keep_work()
        folder = self.workspace.kept_work
        size = format_size(disk.size_of(folder))
        flag = "--resume" if self._job.command else "resume=True"
        work = f"The work of {plural(tasks, 'finished task')} ({size})"
        return f"{work} is kept in {folder}. To go on from there, add {flag}."

    def _write_log(self, folder: Path) -> None:
        (folder / names.RECORD).mkdir(parents=True, exist_ok=True)
        (folder / names.LOG).write_bytes("".join(self.log.lines).encode())
        (folder / names.REPORT).write_bytes(render(self.log.state).encode())


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Make SIGTERM raise, as Ctrl-C does, unless the program handles it itself."""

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
