"""What a workspace asks of the file system, and how each system does it.

Three things keep an output whole: a lock that ends with its process, however that ends;
forcing files to the disk before they are renamed; and renames, which are never half done.
"""

import errno
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

Lock = IO[bytes]  # an open file, which holds its folder's lock until it is closed

# How a file system says that it has no locks.  NFS does, if its lock service is not running.
NO_LOCKS = errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP


def try_lock(folder: Path) -> Lock | None:
    """Lock a folder.  Return None if another job has it, or has removed it."""
    path = folder / "lock"
    try:
        file = open(path, "ab")  # noqa: SIM115
    except FileNotFoundError:
        return None
    try:
        if sys.platform == "win32":
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.stat(path)  # its last holder may have removed it
    except (BlockingIOError, PermissionError, FileNotFoundError):
        file.close()
        return None
    except OSError:
        file.close()
        raise
    return file


def remove_locked(folder: Path, lock: Lock | None) -> None:
    """Remove a folder, and only then let go of its lock."""
    shutil.rmtree(folder, ignore_errors=True)
    if lock:
        lock.close()
        # The open lock file may have kept the folder from going.  Windows does not remove
        # such a file.  NFS hides it under another name until it is closed.
        if sys.platform == "win32":
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            folder.rmdir()


def make_private(folder: Path) -> None:
    with suppress(OSError):  # Some disks have no modes.
        folder.chmod(0o700)


def copy_permissions(old: Path, new: Path) -> None:
    """Let the same users into a new folder as into the old one, if there is one."""
    with suppress(OSError):
        shutil.copymode(old, new)
        if sys.platform != "win32":
            os.chown(new, -1, old.stat().st_gid)


def size_of(folder: Path) -> int:
    """Add up the sizes of the files in and below a folder."""
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # A worker that is ending may remove a temporary file.
                size += os.path.getsize(os.path.join(parent, name))
    return size


def force_tree(folder: Path) -> None:
    """Return when a folder and all that is in it would survive a power cut."""
    for parent, folders, files in os.walk(folder):
        for name in files + folders:
            _sync(Path(parent, name), os.fsync)
    force_folder(folder)


def force_folder(folder: Path) -> None:
    """Return when a folder's list of names would survive a power cut."""
    _sync(folder, os.fsync)
    if sys.platform == "darwin":
        # There, fsync gets only as far as the drive's cache.  F_FULLFSYNC empties all of that
        # cache, so one call also serves the files that were synced before it.
        _sync(folder, lambda descriptor: fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC))


def _sync(path: Path, sync: Callable[[int], object]) -> None:
    """Open a file or a folder, and call `sync` with its descriptor."""
    mode = os.O_RDONLY
    if sys.platform == "win32":  # which syncs only what is open for writing, and so no folder
        if path.is_dir():
            return
        mode = os.O_RDWR
    descriptor = os.open(path, mode)
    try:
        sync(descriptor)
    except OSError as error:
        is_unsupported = error.errno in (errno.EINVAL, errno.ENOTSUP, errno.ENOTTY)
        if not is_unsupported:
            raise
    finally:
        os.close(descriptor)


def exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, and tell whether the system could."""
    if sys.platform != "linux":
        return False
    try:
        import ctypes

        renameat2 = ctypes.CDLL(None).renameat2  # which Python's `os` does not offer
    except (ImportError, AttributeError):
        return False
    at_fdcwd, rename_exchange = -100, 2  # as Linux's headers define them
    status: int = renameat2(at_fdcwd, bytes(first), at_fdcwd, bytes(second), rename_exchange)
    return status == 0
