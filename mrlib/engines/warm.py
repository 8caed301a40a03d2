"""The warm parent: on Linux, a quicker way to start a server.  A reader can skip this file.

A new Python spends about 150 ms on its imports, and a fork takes about 3.  So one process imports
the toolkit, and none of the user's code, and then forks a server whenever the master asks:

    master --(a program's arguments, its three streams, a socket)--> warm parent --fork--> server
           <--(on that socket: the server's pid, and later its exit status)--

A job should not be able to tell.  So a parent is used only while what a subprocess would
inherit (but for the signal mask and the scheduling policy) is as it was when that parent started.
If anything differs, such as a variable or the working folder, another parent is started.  If a
parent dies, its servers go on, and the next one comes from a new parent.  A parent has a lifeline,
as a server has, so it ends when its master does.

This file runs in the master.  warm_parent.py is the parent itself.
"""

import atexit
import marshal
import os
import select
import signal
import socket
import sys
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import IO, Any

from mrlib.engines import warm_parent

assert sys.platform == "linux"

MOST_PARENTS = 4  # --check uses four hash seeds
ANSWER_SECONDS = 20  # how long a parent may take to start and to fork
STATUS_SECONDS = 1  # and to tell of a server that has ended
UNKNOWN_STATUS = 1000  # of a server whose parent died first.  No real one is so large.

_INHERITED = b"Umask", b"Uid", b"Gid", b"Groups", b"SigIgn", b"Cpus_allowed"  # in /proc


def is_wanted(environment: Mapping[str, str] = os.environ) -> bool:
    return environment.get("MAPREDUCE_FORK") != "0" and _is_possible() and _has_standard_error()


def _has_standard_error() -> bool:
    """If a program closes it, its number goes to some other file, which no server should get."""
    try:
        return os.get_inheritable(2)
    except OSError:
        return False


@cache
def _is_possible() -> bool:
    try:
        os.close(warm_parent.open_pidfd(os.getpid()))
    except (ImportError, OSError):
        return False
    return os.path.exists("/proc/self/status")


class Child:
    """A forked server, with as much of subprocess.Popen as processes.py uses."""

    def __init__(self, pid: int, pidfd: int, line: socket.socket, stdin: Any, stdout: Any) -> None:
        self.pid = pid
        self.stdin: IO[bytes] = stdin
        self.stdout: IO[bytes] = stdout
        self._pidfd = pidfd
        self._line = line
        self._status: int | None = None
        self._lock = threading.Lock()
        weakref.finalize(self, os.close, pidfd)
        weakref.finalize(self, line.close)

    def poll(self) -> int | None:
        return self._read_status() if self._ends_within(0) else None

    def wait(self) -> int:
        self._ends_within(None)
        return self._read_status()

    def send_signal(self, number: int) -> None:
        if not self._ends_within(0):  # Its pid may be another's afterwards.
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill_group(self) -> None:
        self.send_signal(signal.SIGKILL)  # It may not have made its group yet.
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)

    def _ends_within(self, milliseconds: int | None) -> bool:
        watcher = select.poll()
        watcher.register(self._pidfd, select.POLLIN)
        return bool(watcher.poll(milliseconds))

    def _read_status(self) -> int:
        with self._lock:
            if self._status is None:
                self._line.settimeout(STATUS_SECONDS)
                try:
                    self._status = int(self._line.recv(warm_parent.MESSAGE_SIZE))
                except (OSError, ValueError):
                    self._status = UNKNOWN_STATUS
            return self._status


class _Parent:
    def __init__(self, environment: Mapping[str, str]) -> None:
        import subprocess  # which the parent itself does not need

        self._socket, its_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        its_lifeline, self._lifeline = _pipe()
        with its_end, its_lifeline:
            self._process = subprocess.Popen(
                [sys.executable, warm_parent.__file__],
                stdin=its_lifeline,
                stdout=its_end.fileno(),
                env=environment,
                start_new_session=True,
            )

    def fork(self, arguments: list[str]) -> Child:
        its_stdin, stdin = _pipe()
        stdout, its_stdout = _pipe()
        line, its_line = socket.socketpair(type=socket.SOCK_SEQPACKET)
        try:
            with its_stdin, its_stdout, its_line:
                files = [its_stdin.fileno(), its_stdout.fileno(), 2, its_line.fileno()]
                socket.send_fds(self._socket, [marshal.dumps(arguments)], files)
            line.settimeout(ANSWER_SECONDS)
            pid, (pidfd,), _, _ = socket.recv_fds(line, warm_parent.MESSAGE_SIZE, 1)
        except (OSError, ValueError):
            for each in stdin, stdout, line:
                each.close()
            raise ChildProcessError("the process that forks servers has ended") from None
        os.set_inheritable(pidfd, False)
        return Child(int(pid), pidfd, line, stdin, stdout)

    def end(self) -> int:
        """Return its exit status, which is negative if it was killed."""
        self._process.kill()
        status = self._process.wait()
        self._socket.close()
        self._lifeline.close()
        return status


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return open(reading, "rb"), open(writing, "wb")


def _inheritance(environment: Mapping[str, str]) -> tuple[Any, ...]:
    """Return what a subprocess that was started now would get from this process."""
    with open("/proc/self/limits", "rb") as file:
        limits = file.read()
    with open("/proc/self/status", "rb") as file:
        status = tuple(line for line in file if line.startswith(_INHERITED))
    folder = os.readlink("/proc/self/cwd"), os.stat(".").st_ino
    priority = os.getpriority(os.PRIO_PROCESS, 0)
    return sys.executable, frozenset(environment.items()), folder, limits, status, priority


_parents: dict[Any, _Parent] = {}  # by inheritance.  The one that was used last is the last.
_parents_lock = threading.Lock()


def parent_for(environment: Mapping[str, str]) -> _Parent:
    """Return a parent, which may still be starting."""
    inheritance = _inheritance(environment)
    with _parents_lock:
        if inheritance in _parents:
            _parents[inheritance] = _parents.pop(inheritance)
        else:
            _parents[inheritance] = _Parent(environment)
        if len(_parents) > MOST_PARENTS:
            oldest = next(iter(_parents))
            _parents.pop(oldest).end()
        return _parents[inheritance]


def fork(arguments: list[str], environment: Mapping[str, str]) -> Child | None:
    """Start a Python program as a subprocess would be.  Return None if one must be used instead."""
    parent = parent_for(environment)
    try:
        return parent.fork(arguments)
    except ChildProcessError:  # It has died, or does not answer.
        status = _dismiss(parent)
        if status > 0:  # Nobody killed it, so a subprocess would have failed too.
            raise
        return None


def _dismiss(parent: _Parent) -> int:
    """Stop using a parent, and end it.  Return its exit status."""
    with _parents_lock:
        for inheritance in list(_parents):
            if _parents[inheritance] is parent:
                del _parents[inheritance]
    return parent.end()


def _end_all() -> None:
    for parent in list(_parents.values()):
        _dismiss(parent)


def _forget_all() -> None:
    """If the user's program forks, the parents are not its child's."""
    global _parents_lock
    _parents_lock = threading.Lock()
    _parents.clear()


atexit.register(_end_all)
os.register_at_fork(after_in_child=_forget_all)
