"""A job's private folder, and publishing its output whole or not at all.

A job builds its output inside a folder that it holds a lock on, and at the end
swaps it into place.  Jobs that share an output therefore never mix: the last to
finish wins.  A folder whose lock is free was left by a killed master.
"""

import glob
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from mrlib.data.documents import TYPED_PAIRS
from mrlib.errors import ConfigError
from mrlib.model import Job

_OURS = re.compile(r"part-\d{5,}|_SUCCESS|_job")
# What Finder, Explorer and Jupyter leave in any folder that someone has looked at.
_LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|\.ipynb_checkpoints")


@contextmanager
def workspace(job: Job) -> Iterator[None]:
    """Make job.folder and job.staged, and remove them afterwards."""
    lock = None
    try:
        try:
            _clear_abandoned(job)
            _check_replaceable(job.output)
            while lock is None:  # another job may take the folder for abandoned until it is locked
                job.folder.mkdir(parents=True, exist_ok=True)
                lock = _try_lock(job.folder)
            (job.staged / TYPED_PAIRS).mkdir(parents=True)
        except OSError as error:
            raise ConfigError(
                f"Cannot write the output {job.output}, or beside it: {error.strerror}."
            ) from None
        yield
    finally:
        _remove(job.folder, lock)


def publish(job: Job) -> None:
    """Replace the output with job.staged."""
    _check_replaceable(job.output)  # again: the user may have saved something there since
    try:
        job.staged.rename(job.output)
    except OSError:
        if not job.output.exists():
            raise
        if not _exchange(job.staged, job.output):
            try:
                job.output.rename(job.folder / "old")
                job.staged.rename(job.output)
            finally:
                _restore(job.folder, job.output)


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


def _clear_abandoned(job: Job) -> None:
    pattern = glob.escape(job.folder.name.removesuffix(job.id)) + "[0-9a-f]" * len(job.id)
    for name in glob.glob(pattern, root_dir=job.folder.parent):
        folder = job.folder.with_name(name)
        with suppress(OSError):  # it may be another user's
            if lock := _try_lock(folder):
                _restore(folder, job.output)
                _remove(folder, lock)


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
