"""engine=xmlrpc: a server as a subprocess that cannot outlive its master.

    master                                   server
    holds one end, and never writes  ----->  standard input: the lifeline
    a thread reads                   <-----  standard output: its URL, its log, its last words

Each server has a process group of its own.  That keeps it out of Ctrl-C's way, and lets
the master kill it together with its children.  lifeline.py has the server's side.

On Linux the process is forked from a warm parent instead, which is only quicker (warm.py).
"""

import os
import re
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from subprocess import PIPE
from typing import IO, Any
from urllib.parse import urlsplit
from xmlrpc.client import Fault, ServerProxy

from mrlib import ROOT
from mrlib.base.kinds import DeathKind, Phase
from mrlib.base.records import Address
from mrlib.engines.engine import Death, Worker
from mrlib.rpc import lifeline
from mrlib.rpc.threads import in_thread
from mrlib.rpc.wire import CONNECTION_ERRORS, Transport
from mrlib.shipping import logs

if sys.platform == "linux":
    from mrlib.engines import warm

KILLED = 9999  # the exit status that we give a process on Windows, which has no signals
LAST_LINES = 200  # of a server's output that are kept
DUMP_SECONDS = 0.5  # how long a server has to show its stack

_URL = re.compile(rb"http://\S+:\d+/[0-9a-f]{32}")
_KILLING_SIGNALS = 9, 15  # SIGKILL and SIGTERM


class Process(Worker):
    """A Python program that serves XML-RPC.  As a mapper or a reducer, it is a Worker."""

    def __init__(self, arguments: list[str], variables: Mapping[str, str], cwd: str = "") -> None:
        self.url = ""
        self.pid: int | None = None
        self.last_lines: deque[bytes] = deque(maxlen=LAST_LINES)
        self._arguments = arguments
        self._environment = {**os.environ, **variables}
        self._cwd = cwd or None
        self._process: Any = None  # a subprocess.Popen, or a warm.Child
        self._problem = ""  # why it could not be launched
        self._starting = threading.Lock()  # held while it is being started
        self._killing = threading.Lock()  # for the next two, and never held for long
        self._is_killed = False
        self._kill_group: Callable[[], None] | None = None
        self._listener: threading.Thread | None = None
        self._lines_heard = 0
        self._has_spoken = threading.Event()  # it has printed its URL, or never will

    def launch(self, on_launch: Callable[[Address], None]) -> None:
        if not self.url:  # With reuse_workers, it may be up already.
            self.start()
        self.last_lines.clear()
        port = urlsplit(self.read_url()).port
        assert self.pid
        on_launch(Address(self.pid, port))

    def start(self) -> None:
        with self._starting:
            if self._is_killed:
                raise ChildProcessError("It is no longer wanted.")
            try:
                self._process, self._kill_group = self._spawn()
            except OSError as error:
                self._problem = str(error)
                raise
            if self._is_killed:  # meanwhile
                self.kill()
            self.pid = self._process.pid
            self._listener = in_thread(self._listen, self._process.stdout)

    def _spawn(self) -> tuple[Any, Callable[[], None]]:
        if sys.platform == "linux" and warm.is_wanted(self._environment):
            child = warm.fork(self._arguments, self._environment)
            if child:
                return child, child.kill_group
        return start_group(
            self._arguments, self._environment, stdin=PIPE, stdout=PIPE, cwd=self._cwd
        )

    def _listen(self, output: IO[bytes]) -> None:
        with output:
            for line in output:
                self._lines_heard += 1
                if not self.url and (url := _URL.search(line)):
                    self.url = url[0].decode()
                    self._has_spoken.set()
                elif line.startswith(lifeline.LOG):
                    logs.handle(line.removeprefix(lifeline.LOG))
                else:
                    self.last_lines.append(line)
        self._has_spoken.set()

    def read_url(self) -> str:
        """Wait until the server is up."""
        self._has_spoken.wait()
        if not self.url:
            raise ChildProcessError("It ended before it printed its URL.")
        return self.url

    @property
    def exit_status(self) -> int | None:
        """None until it has ended.  A signal that ended it is a negative number."""
        return self._process.poll() if self._process else None

    def has_ended(self) -> bool:
        return self.exit_status is not None

    def kill(self) -> None:
        with self._killing:
            self._is_killed = True
            if self._kill_group:
                self._kill_group()
                self._kill_group = None  # Only once, since its pid may be another's afterwards.

    def kill_for_stack(self) -> None:
        if lifeline.DUMP_SIGNAL and self._process and self.url:
            self._process.send_signal(lifeline.DUMP_SIGNAL)
            self._kill_after(DUMP_SECONDS)  # a stopped process heeds only SIGKILL
        else:
            self.kill()

    def close(self, patience: float = 0) -> None:
        if self._process and patience and not self.has_ended():
            timer = self._kill_after(patience)  # wait(timeout) would poll, and so wake late
            if self.url:
                with suppress(Fault, *CONNECTION_ERRORS):  # A service has no quit().
                    ServerProxy(self.url, Transport(patience)).quit()
            self._process.wait()
            timer.cancel()
        self.kill()  # and so its children too
        with self._starting:
            if self._process:
                self._process.wait()
                self._process.stdin.close()
        if self._listener:
            self._wait_for_the_listener(self._listener)

    def _wait_for_the_listener(self, listener: threading.Thread) -> None:
        """Wait only while it gets lines, since a child that left the group may hold the pipe."""
        heard = -1
        while listener.is_alive() and heard != self._lines_heard:
            heard = self._lines_heard
            listener.join(1)

    def _kill_after(self, seconds: float) -> threading.Timer:
        timer = threading.Timer(seconds, self.kill)
        timer.daemon = True
        try:
            timer.start()
        except RuntimeError:  # There is no thread to be had.
            self.kill()
        return timer

    def cause_of_death(self) -> Death:
        self.close(patience=1)  # its connection closes a moment before its status is known
        status = self.exit_status
        if status is None:
            return Death(DeathKind.CRASHED, self._problem)
        if status < 0:
            kind = DeathKind.KILLED if -status in _KILLING_SIGNALS else DeathKind.CRASHED
            cause = f"signal {-status} ({signal.strsignal(-status)})"
        elif status == KILLED and sys.platform == "win32":
            kind, cause = DeathKind.KILLED, "the master killed it"
        elif sys.platform == "linux" and status == warm.UNKNOWN_STATUS:
            kind, cause = DeathKind.CRASHED, "how is not known, since its parent had died too"
        else:
            kind, cause = DeathKind.EXITED, f"it exited with status {status}"
        words = list(self.last_lines)
        return Death(kind, cause, self.pid, lifeline.stack_in(words), lifeline.record_in(words))


def task_server(phase: Phase) -> list[str]:
    """Return the arguments that make Python a mapper or a reducer."""
    return [os.path.join(ROOT, f"{phase.worker}_server.py"), lifeline.FLAG]


def start_group(
    arguments: list[str], environment: Mapping[str, str], **streams: object
) -> tuple["subprocess.Popen[bytes]", Callable[[], None]]:
    """Start Python.  Return its process, and a function that kills it and all its children."""
    if sys.__stderr__ is None:  # as under pythonw, where it could inherit none
        streams.setdefault("stderr", subprocess.DEVNULL)
    if sys.platform == "win32":
        from mrlib.engines.windows import start_in_job

        return start_in_job(arguments, environment, streams, KILLED)

    process: subprocess.Popen[bytes] = subprocess.Popen(  # type: ignore[call-overload]
        [sys.executable, *arguments], env=environment, start_new_session=True, **streams
    )

    def kill_group() -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a zombie
            os.killpg(process.pid, signal.SIGKILL)

    return process, kill_group
