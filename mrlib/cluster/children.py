"""Launching a server as a subprocess that cannot outlive its parent.

Two pipes join them.  The child's standard input is the lifeline: the parent
never writes to it, and when it closes, however the parent ended, the child
dies.  Its standard output carries news, a JSON object per line, and first its
port.  The child moves both pipes aside before it loads any user's code.
"""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from mrlib.tracebacks import Frame, format_frames, is_ours

Tell = Callable[[dict[str, Any]], None]

# The secret travels in the environment: anyone can read a process's arguments.
SECRET_VARIABLE = "MAPREDUCE_JOB_SECRET"

_DUMPED_FRAME = re.compile(r'  File "(.*)", line (\d+) in (.*)')
_DUMPED_ESCAPE = re.compile(r"\\x[0-9a-f]{2}|\\u[0-9a-f]{4}|\\U[0-9a-f]{8}")


class Child:
    """The parent's side.  kill() may be called from any thread, even before launch()."""

    def __init__(
        self,
        arguments: list[str],
        secret: str,
        *,
        environment: Mapping[str, str] | None = None,
        cwd: str | None = None,
    ) -> None:
        self._command = [sys.executable, *arguments]
        self._environment = {**os.environ, **(environment or {}), SECRET_VARIABLE: secret}
        self._cwd = cwd
        self._lock = threading.Lock()
        self._killed = False
        self._process: subprocess.Popen[bytes] | None = None
        self._listening = False

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def launch(self) -> None:
        with self._lock:
            if self._killed:
                raise ChildProcessError("it is no longer wanted")
            # In a group of its own, it is out of Ctrl-C's way, and its children die with it.
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self._environment,
                cwd=self._cwd,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

    def wait_for_port(self, tell: Tell = lambda news: None) -> int:
        """Return the server's port, and from then on pass its news to `tell`."""
        assert self._process and self._process.stdout
        for line in self._process.stdout:
            match _parse(line):
                case {"port": int(port)}:
                    self._listening = True
                    threading.Thread(target=self._listen, args=[tell], daemon=True).start()
                    return port
                case {"error": str(message)}:
                    raise ChildProcessError(message)
        raise ChildProcessError("it ended before it was ready")

    def _listen(self, tell: Tell) -> None:
        assert self._process and self._process.stdout
        frames: list[Frame] = []
        with self._process.stdout as pipe:
            for line in pipe:
                if news := _parse(line):
                    tell(news)
                # The rest is from faulthandler: each thread's frames, the innermost first.
                elif frame := _DUMPED_FRAME.match(line.decode("ascii", "replace")):
                    file = _DUMPED_ESCAPE.sub(lambda code: chr(int(code[0][2:], 16)), frame[1])
                    frames.insert(0, (file, int(frame[2]), frame[3]))
                    if frame[3] == "run_attempt" and is_ours(file):
                        tell({"stalled": {"stack": format_frames(frames)}})
                else:
                    frames = []

    def has_ended(self) -> bool:
        with self._lock:
            return self._process is None or self._process.poll() is not None

    def kill(self) -> None:
        with self._lock:
            self._killed = True
            if self._process and self._process.returncode is None:  # so its pid is still its own
                with suppress(ProcessLookupError, PermissionError):
                    if sys.platform == "win32":
                        self._process.kill()
                    else:
                        os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> int | None:
        """Kill the child, wait for it and return its exit status, if it was ever launched."""
        self.kill()
        with self._lock:
            if self._process is None:
                return None
            assert self._process.stdin and self._process.stdout
            self._process.stdin.close()
            if not self._listening:
                self._process.stdout.close()
            return self._process.wait()


def _parse(line: bytes) -> Any:
    try:
        return json.loads(line) if line.startswith(b"{") else None
    except ValueError:  # the child died in mid-line
        return None


class Parent:
    """The child's side."""

    def __init__(self) -> None:
        self.secret = os.environ.pop(SECRET_VARIABLE, "")
        if not self.secret:
            sys.exit("The master launches this server. Run mapreduce.py instead.")
        lifeline, self.pipe = os.dup(0), os.dup(1)
        # From here on, input() finds nothing and print() reaches the terminal.
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

        if sys.platform == "linux":
            # The kernel does the killing, so it works inside a long C call, or when stopped.
            import fcntl

            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        threading.Thread(target=self._watch, args=[lifeline], daemon=True).start()

    @staticmethod
    def _watch(lifeline: int) -> None:
        os.read(lifeline, 1)
        die()

    def tell(self, **news: Any) -> None:
        with suppress(OSError):  # the parent is gone, and the lifeline is about to say so
            os.write(self.pipe, json.dumps(news).encode() + b"\n")


def die() -> None:
    """End this child and its own children at once, as kill -9 would."""
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(9)
