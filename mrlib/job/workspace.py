"""A job's private folder, and publishing its output whole or not at all.

    .Output.work-<id>/          a live job's, if it is locked; else a killed master's
    Output/                     swapped into place at the end, so the last job to finish wins
    _Output.failed/_job/        a failed job's log and report
    _Output.failed/_job/work/   its work folder, for --resume

All are on one file system, so each move is a rename.
"""

import errno
import glob
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from mrlib.base.errors import ConfigError
from mrlib.base.names import JOURNAL, RECORD, STAGED, TYPED_PAIRS

_OURS = re.compile(r"part-\d{5,}|_SUCCESS|_job")
# What Finder, Explorer and Jupyter leave in any folder that someone has looked at.
_LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|\.ipynb_checkpoints")

# On Windows a folder cannot be renamed while a file in it is open, perhaps only to a virus scanner.
RENAME_TRIES = 8


class Workspace:
    def __init__(self, output: Path) -> None:
        self.id = os.urandom(6).hex()
        self.output = output
        self.folder = output.with_name(f".{output.name}.work-{self.id}")
        self.failed = output.with_name(f"_{output.name}.failed")  # as input, "_" is skipped
        self.kept_work = self.failed / RECORD / "work"
        self.is_resumed = False
        self._pattern = glob.escape(f".{output.name}.work-") + "[0-9a-f]" * len(self.id)
        self._lock: IO[bytes] | None = None

    @property
    def staged(self) -> Path:
        return self.folder / STAGED

    def open(self, resume: bool) -> None:
        """Make and lock the folder, or take over an unfinished run's."""
        try:
            for folder, lock in self._abandoned():
                _restore(folder, self.output)
                lock.close()
            _check_replaceable(self.output)
            if resume:
                self._take_over()
            while not self._lock:  # another job may take it for abandoned until it is locked
                self.folder.mkdir(parents=True, exist_ok=True)
                self._lock = _try_lock(self.folder)
            for leftover in self.staged, self.folder / "old":
                shutil.rmtree(leftover, ignore_errors=True)
            (self.staged / TYPED_PAIRS).mkdir(parents=True)
        except OSError as error:
            raise ConfigError(
                f"Cannot write the output {self.output}, or beside it: {error.strerror}."
            ) from None

    def _take_over(self) -> None:
        found = [self.kept_work, *self._work_folders()]
        times = {folder: _last_written(folder) for folder in found}
        for folder in sorted(filter(times.get, found), key=times.__getitem__, reverse=True):
            with suppress(OSError):  # another job may be quicker
                if folder == self.kept_work:
                    folder = folder.rename(self.folder)
                if lock := _try_lock(folder):
                    self.folder, self._lock, self.is_resumed = folder, lock, True
                    return

    def _work_folders(self) -> list[Path]:
        names = glob.glob(self._pattern, root_dir=self.output.parent)
        return [self.output.with_name(name) for name in names if name != self.folder.name]

    def _abandoned(self) -> Iterator[tuple[Path, IO[bytes]]]:
        for folder in self._work_folders():
            lock = None
            with suppress(OSError):  # it may be another user's
                lock = _try_lock(folder)
            if lock:
                yield folder, lock

    def clear_earlier_work(self) -> None:
        for folder, lock in self._abandoned():
            _remove(folder, lock)
        shutil.rmtree(self.kept_work, ignore_errors=True)

    def clear_failure(self) -> None:
        """Remove what an earlier job left in the folder for failures, and nothing else."""
        with suppress(OSError):
            for name in filter(_OURS.fullmatch, os.listdir(self.failed)):
                path = self.failed / name
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            self.failed.rmdir()

    def publish(self, durably: bool) -> None:
        """Replace the output with the staged folder."""
        if durably:  # so that a power cut leaves the old output or the new
            for folder, _, names in os.walk(self.staged, topdown=False):
                for path in *(os.path.join(folder, name) for name in names), folder:
                    _force_to_disk(path)
        for tries_left in reversed(range(RENAME_TRIES)):
            _check_replaceable(self.output)  # again: the user may have saved something there
            try:
                self._swap()
                break
            except PermissionError:
                if not tries_left:
                    raise
                time.sleep(0.25)
        if durably:
            _force_to_disk(str(self.output.parent))

    def _swap(self) -> None:
        try:
            self.staged.rename(self.output)
        except OSError:
            if not self.output.exists():
                raise
            if not _exchange(self.staged, self.output):
                try:
                    self.output.rename(self.folder / "old")
                    self.staged.rename(self.output)
                finally:
                    _restore(self.folder, self.output)

    def keep_answer(self) -> None:
        """Put a finished answer that cannot be published in the folder for failures."""
        self.failed.mkdir(exist_ok=True)
        for path in self.staged.iterdir():
            path.rename(self.failed / path.name)

    def keep_work(self) -> int:
        """Move the folder to where --resume will look, and return its size."""
        shutil.rmtree(self.staged, ignore_errors=True)
        self.kept_work.parent.mkdir(parents=True, exist_ok=True)
        if self._lock and sys.platform == "win32":
            self._lock.close()
        self.folder.rename(self.kept_work)
        return sum(path.stat().st_size for path in self.kept_work.rglob("*") if path.is_file())

    def close(self) -> None:
        _remove(self.folder, self._lock)


def _last_written(folder: Path) -> float:
    with suppress(OSError, ValueError):
        journals = [*folder.glob(JOURNAL), *folder.glob(f"step-*/{JOURNAL}")]
        return max(journal.stat().st_mtime for journal in journals)
    return 0


def _force_to_disk(path: str) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY if os.path.isdir(path) else os.O_RDWR)
    except OSError:  # Windows cannot open a folder
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot
            raise
    finally:
        os.close(descriptor)


def _check_replaceable(output: Path) -> None:
    if not output.exists():
        return
    if not output.is_dir():
        raise ConfigError(f"The output {output} is a file. It must be a folder.")
    names = sorted(name for name in os.listdir(output) if not _LITTER.fullmatch(name))
    foreign = [name for name in names if not _OURS.fullmatch(name) or "_job" not in names]
    if foreign:
        raise ConfigError(
            f"The output folder {output} holds {foreign[0]}, which no job of ours wrote. A job "
            "replaces its whole output, so choose another folder or move that away."
        )
    if output == Path.cwd().resolve() or os.path.ismount(output):
        raise ConfigError(f"A job replaces its output folder, so use one inside {output}.")
    if not os.access(output, os.W_OK):
        raise ConfigError(f"Cannot write the output {output}: it is read-only.")


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can."""
    if sys.platform != "linux":
        return False
    try:
        import ctypes

        renameat2 = ctypes.CDLL(None).renameat2
    except (ImportError, AttributeError):
        return False
    at_cwd, exchange = -100, 2
    return not renameat2(at_cwd, bytes(first), at_cwd, bytes(second), exchange)


def _restore(folder: Path, output: Path) -> None:
    """Put the old output back, if a swap in two steps stopped between them."""
    if (folder / "old").exists() and not output.exists():
        (folder / "old").rename(output)


def _try_lock(folder: Path) -> IO[bytes] | None:
    """Return a file that holds the folder's lock until it closes, or None if that is taken."""
    path = folder / "lock"
    try:
        file = open(path, "ab")  # noqa: SIM115
    except FileNotFoundError:
        return None
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.stat(path)  # its last holder may have removed it
    except (BlockingIOError, PermissionError, FileNotFoundError):
        file.close()
        return None
    return file


def _remove(folder: Path, lock: IO[bytes] | None) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if lock:
        lock.close()
        if sys.platform == "win32":  # which cannot remove a file that is open
            shutil.rmtree(folder, ignore_errors=True)
