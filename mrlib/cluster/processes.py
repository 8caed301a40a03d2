"""engine=xmlrpc: a server as a subprocess that cannot outlive its master.

lifeline.py has the other side, and says what the two pipes are for.
"""

import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from subprocess import PIPE

from mrlib import ROOT
from mrlib.base.tracebacks import format_lines
from mrlib.cluster.lifeline import DUMP_SIGNAL
from mrlib.cluster.trace import Trace
from mrlib.cluster.wire import Transport

KILLED = 9999  # the exit status that we give a process on Windows, which has no signals
SCRIPTS = {"map": "mapper_server.py", "reduce": "reducer_server.py"}


class Process:
    """A Python program in a group of its own: out of Ctrl-C's way, and killed with its children."""

    def __init__(self, arguments: list[str], environment: Mapping[str, str] | None = None) -> None:
        self.url = ""
        self.pid: int | None = None
        self._arguments = arguments
        self._environment = {**os.environ, **(environment or {})}
        self._lock = threading.Lock()
        self._killed = False
        self._process: subprocess.Popen[bytes] | None = None
        self._kill_group: Callable[[], None] = lambda: None
        self._problem = ""  # why it could not be launched
        self._last_words = b""

    @classmethod
    def for_task(cls, phase: str, **environment: str) -> "Process":
        return cls([os.path.join(ROOT, SCRIPTS[phase]), "--once"], environment)

    def start(self, cwd: str | None = None) -> None:
        with self._lock:
            if self._killed:
                raise ChildProcessError("it is no longer wanted")
            try:
                self._process, self._kill_group = start_group(
                    self._arguments, self._environment, stdin=PIPE, stdout=PIPE, cwd=cwd
                )
            except OSError as error:
                self._problem = str(error)
                raise
            self.pid = self._process.pid

    def read_url(self) -> str:
        """Wait for the server's first line.  If it has none, raise what it said instead."""
        assert self._process and self._process.stdout
        said = b""
        with suppress(ValueError):  # another thread has closed the pipe
            for line in self._process.stdout:
                if url := re.search(rb"http://\S+:\d+/[0-9a-f]{32}", line):
                    self.url = url[0].decode()
                    return self.url
                said = line
        raise ChildProcessError(said.decode("utf-8", "replace").strip())

    def launch(self, on_launch: Callable[..., None]) -> None:
        self.start()
        on_launch(pid=self.pid, port=int(self.read_url().rpartition(":")[2].partition("/")[0]))

    def transport(self, timeout: float | None, trace: Trace | None) -> Transport:
        return Transport(timeout, trace)

    def has_ended(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    def kill(self) -> None:
        with self._lock:
            if not self._killed:  # only once, since its pid may be another's afterwards
                self._killed = True
                self._kill_group()

    def close(self, patience: float = 0) -> None:
        if patience and self._process and self._process.stdout and not self._killed:
            # wait(timeout) would poll, and so wake late.
            timer = threading.Timer(patience, self.kill)
            timer.daemon = True
            with suppress(RuntimeError):  # there is no thread to be had
                timer.start()
                self._process.wait()
                timer.cancel()
        self.kill()
        if self._process and self._process.stdout and not self._process.stdout.closed:
            self._process.wait()
            # A child that has left the group may still hold the pipe.
            with suppress(subprocess.TimeoutExpired, OSError, ValueError):
                self._last_words = self._process.communicate(timeout=1)[0]

    def cause_of_death(self) -> str:
        self.close(patience=1)  # its connection closes a moment before its status is known
        if not self._process:
            return f"could not be launched: {self._problem}"
        status = self._process.returncode
        cause = f"it exited with status {status}"
        if status < 0:
            cause = f"signal {-status} ({signal.strsignal(-status)})"
        elif status == KILLED and sys.platform == "win32":
            cause = "the master killed it"
        return f"(pid {self.pid}) died: {cause}.\n{self._stack()}".rstrip()

    def dump_stack(self) -> str:
        if DUMP_SIGNAL and self._process and self.url:
            self._process.send_signal(DUMP_SIGNAL)
        self.close(patience=0.5 if DUMP_SIGNAL else 0)
        return self._stack()

    def _stack(self) -> str:
        """Read faulthandler's dump, in which the innermost frame is the first."""
        dump = self._last_words.decode("ascii", "replace")
        escape = r"\\x[0-9a-f]{2}|\\u[0-9a-f]{4}|\\U[0-9a-f]{8}"
        if sys.platform != "win32":  # where a backslash is also in every path
            dump = re.sub(escape, lambda code: chr(int(code[0][2:], 16)), dump)
        frames = re.findall(r'File "(.*)", line (\d+) in (\S*)', dump)
        return format_lines((file, int(line), name) for file, line, name in reversed(frames))


def start_group(
    arguments: list[str], environment: Mapping[str, str], **streams: object
) -> tuple["subprocess.Popen[bytes]", Callable[[], None]]:
    """Start Python.  Return its process, and a function that kills it and all its children."""
    if sys.__stderr__ is None:  # as under pythonw, where it could inherit none
        streams.setdefault("stderr", subprocess.DEVNULL)
    if sys.platform == "win32":
        from mrlib.cluster.windows import start_in_job

        return start_in_job(arguments, environment, streams, KILLED)

    process: subprocess.Popen[bytes] = subprocess.Popen(  # type: ignore[call-overload]
        [sys.executable, *arguments], env=environment, start_new_session=True, **streams
    )

    def kill_group() -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)

    return process, kill_group
