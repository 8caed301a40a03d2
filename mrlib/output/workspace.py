"""A job's private folder, and publishing its output whole or not at all.

    .Output.work-<id>/          a live job's, if it is locked; else a killed master's
    Output/                     swapped into place at the end, so the last job to finish wins
    _Output.failed/_job/        a failed job's log and report
    _Output.failed/_job/work/   its work folder, for --resume

The work folder and the folder for failures hold copies of the input and of the user's code, so
only their owner may enter them.

All are on one file system, so each move is a rename.  A work folder that nobody has
locked is *abandoned*: --resume may take it over, and any other job removes it.
"""

import glob
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from mrlib.base.errors import ConfigError
from mrlib.base.names import JOURNAL, RECORD, STAGED, TYPED_PAIRS
from mrlib.output import disk
from mrlib.output.disk import Lock

_OLD = "old"  # in a work folder: the earlier output, between the two renames of a swap
_ID_BYTES = 6

# What a job writes in its output folder.
_OURS = re.compile(r"part-\d{5,}|_SUCCESS|_job")
# What Finder, Explorer and Jupyter leave in any folder that someone has looked at.
_LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|\.ipynb_checkpoints")

# On Windows a folder cannot be renamed while a file in it is open, perhaps only to a virus scanner.
RENAME_TRIES = 8
RENAME_PAUSE = 0.25


class Workspace:
    """Call open(); then publish(), keep_answer() or keep_work(); and always close().

    The folder goes only if close() is told so.  However else a job ends, its work stays.
    """

    def __init__(self, output: Path) -> None:
        self.id = _new_id()
        self.output = output
        self.folder = self._work_folder(self.id)
        self.failed = output.with_name(f"_{output.name}.failed")  # as input, "_" is skipped
        self.kept_work = self.failed / RECORD / "work"
        self.is_resumed = False
        self._lock: Lock | None = None

    @property
    def staged(self) -> Path:
        """The folder that will become the output."""
        return self.folder / STAGED

    def _work_folder(self, job_id: str) -> Path:
        return self.output.with_name(f".{self.output.name}.work-{job_id}")

    # Beginning.

    def open(self, resume: bool, is_shared: bool) -> None:
        """Make and lock the folder, or take over an unfinished run's.

        It `is_shared` if a cluster's workers, who may be other users, must write there.
        """
        try:
            for folder, lock in self._abandoned():
                with lock:
                    _restore(folder, self.output)
            _check_replaceable(self.output)
            if resume:
                self._take_over()
            while not self._lock:  # another job may take it for abandoned until it is locked
                self.folder.mkdir(parents=True, exist_ok=True)
                self._lock = disk.try_lock(self.folder)
            if not is_shared:
                disk.make_private(self.folder)
            for leftover in self.staged, self.folder / _OLD:
                shutil.rmtree(leftover, ignore_errors=True)
            (self.staged / TYPED_PAIRS).mkdir(parents=True)
        except OSError as error:
            if error.errno in disk.NO_LOCKS:
                raise ConfigError(
                    f"Cannot lock a file in {self.output.parent}: {error.strerror}. A job needs "
                    "a lock beside its output, and some network disks (NFS) have none. Choose "
                    "an output on this computer's own disk, such as one in /tmp."
                ) from None
            raise ConfigError(
                f"Cannot write the output {self.output}, or beside it: {error.strerror}."
            ) from None

    def _take_over(self) -> None:
        """Make the newest unfinished work that no live job is using our own folder."""
        candidates = [self.kept_work, *self._other_work_folders()]
        times = {folder: _last_written(folder) for folder in candidates}
        with_work = [folder for folder in candidates if times[folder]]
        for folder in sorted(with_work, key=lambda each: times[each], reverse=True):
            with suppress(OSError):  # another job may be quicker
                if folder == self.kept_work:
                    folder = self._bring_back_kept_work()
                self._lock = disk.try_lock(folder)
            if self._lock:
                self.folder = folder
                self.is_resumed = True
                return

    def _bring_back_kept_work(self) -> Path:
        # Not to self.folder, which close() would remove if it then could not be locked.
        folder = self._work_folder(_new_id())
        try:
            _patiently(lambda: self.kept_work.rename(folder))
        except PermissionError as error:  # To go on without the work would be to remove it.
            raise ConfigError(
                f"Cannot resume, because {self.kept_work} cannot be moved: {error.strerror}. "
                "Is a file in it open? Close it, and try again."
            ) from None
        return folder

    def _other_work_folders(self) -> list[Path]:
        any_id = "[0-9a-f]" * len(self.id)
        pattern = glob.escape(self._work_folder("").name) + any_id
        names = glob.glob(pattern, root_dir=self.output.parent)
        return [self.output.with_name(name) for name in names if name != self.folder.name]

    def _abandoned(self) -> Iterator[tuple[Path, Lock]]:
        """Yield each abandoned work folder, with a lock on it for the caller to close."""
        for folder in self._other_work_folders():
            try:
                lock = disk.try_lock(folder)
            except OSError:  # it may be another user's
                continue
            if lock:
                yield folder, lock

    def clear_earlier_work(self) -> None:
        """Remove the unfinished work that this job has not taken over."""
        for folder, lock in self._abandoned():
            _remove_work(folder, lock)
        _remove_work(self.kept_work)

    def clear_failure(self) -> None:
        """Remove what an earlier job left in the folder for failures, and nothing else."""
        _remove_work(self.kept_work)
        with suppress(OSError):
            ours = [path for path in self.failed.iterdir() if _OURS.fullmatch(path.name)]
            for path in ours:
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
            self.failed.rmdir()

    # Ending.

    def publish(self, durably: bool) -> None:
        """Replace the output with the staged folder."""
        if durably:  # so that a power cut leaves the old output or the new
            disk.force_tree(self.staged)
        _patiently(self._swap)
        if durably:
            disk.force_folder(self.output.parent)

    def _swap(self) -> None:
        """Put the staged folder in the output's place, in as few steps as the system allows."""
        _check_replaceable(self.output)  # again: the user may have saved something there
        disk.copy_permissions(self.output, self.staged)
        try:
            self.staged.rename(self.output)
            return
        except OSError:
            if not self.output.exists():
                raise
        if disk.exchange(self.staged, self.output):
            return
        try:
            self.output.rename(self.folder / _OLD)
            self.staged.rename(self.output)
        finally:
            _restore(self.folder, self.output)

    def make_failed(self) -> None:
        self.failed.mkdir(exist_ok=True)
        disk.make_private(self.failed)

    def keep_answer(self) -> None:
        """Put a finished answer that cannot be published in the folder for failures."""
        self.make_failed()
        for path in self.staged.iterdir():
            path.rename(self.failed / path.name)

    def keep_work(self) -> None:
        """Keep the folder for --resume.  `kept_work` then says where it is.

        It is moved to the folder for failures.  If that is refused, it stays where it is,
        as a killed master's does, and --resume finds it there.
        """
        shutil.rmtree(self.staged, ignore_errors=True)
        if self._lock and sys.platform == "win32":  # where an open file forbids the rename
            self._lock.close()
        try:
            self.make_failed()
            self.kept_work.parent.mkdir(exist_ok=True)
            _patiently(lambda: self.folder.rename(self.kept_work))
        except OSError:
            self.kept_work = self.folder

    def close(self, is_needed: bool) -> None:
        """Let go of the folder, and remove it unless a later job needs what it holds."""
        if not is_needed and not _holds_the_output(self.folder, self.output):
            _remove_work(self.folder, self._lock)
        elif self._lock:
            self._lock.close()


def _new_id() -> str:
    return os.urandom(_ID_BYTES).hex()


def _patiently(rename: Callable[[], object]) -> None:
    """Call a function that renames, and again after a pause for as long as that is refused."""
    for _ in range(RENAME_TRIES - 1):
        try:
            rename()
            return
        except PermissionError:
            time.sleep(RENAME_PAUSE)
    rename()


def _journals(folder: Path) -> list[Path]:
    return [*folder.glob(JOURNAL), *folder.glob(f"step-*/{JOURNAL}")]


def _remove_work(folder: Path, lock: Lock | None = None) -> None:
    """The journals go first, so that no later job resumes from half a folder."""
    with suppress(OSError):
        for journal in _journals(folder):
            journal.unlink()
    disk.remove_locked(folder, lock)


def _last_written(folder: Path) -> float:
    """Return when a work folder's journals last changed, or 0 if it has none."""
    try:
        return max((journal.stat().st_mtime for journal in _journals(folder)), default=0)
    except OSError:
        return 0


def _check_replaceable(output: Path) -> None:
    """Refuse an output whose replacement would fail, or would destroy the user's own files."""
    if not output.exists():
        return
    if not output.is_dir():
        raise ConfigError(f"The output {output} is a file. It must be a folder.")
    names = sorted(name for name in os.listdir(output) if not _LITTER.fullmatch(name))
    foreign = names  # With no record of ours, even parts are another program's.
    if RECORD in names:
        foreign = [name for name in names if not _OURS.fullmatch(name)]
    if foreign:
        raise ConfigError(
            f"The output folder {output} holds {foreign[0]}, which no job of ours wrote. A job "
            "replaces its whole output, so choose another folder or move that away."
        )
    if output == Path.cwd().resolve() or os.path.ismount(output):
        raise ConfigError(f"A job replaces its output folder, so use one inside {output}.")
    if not os.access(output, os.W_OK):
        raise ConfigError(f"Cannot write the output {output}: it is read-only.")


def _holds_the_output(folder: Path, output: Path) -> bool:
    """Tell whether a swap in two steps stopped between them."""
    return os.path.exists(folder / _OLD) and not os.path.exists(output)


def _restore(folder: Path, output: Path) -> None:
    """Put the old output back, if a work folder holds it."""
    if _holds_the_output(folder, output):
        (folder / _OLD).rename(output)
