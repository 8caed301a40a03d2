"""One run of a student's master, seen from outside.

The master may launch its servers in any way, so they are not looked for.  Instead
every Python process of the run connects to a socket of ours as it starts (through
sitecustomize), and is alive for as long as that connection is.
"""

import os
import select
import signal
import socket
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from mrlib import ROOT
from mrlib.cluster.processes import start_group
from mrlib.teaching.lab.handout import resource

RUN_SECONDS = 40
EXIT_SECONDS = 3  # for a server that has been told to end

_REGISTER = """\
import _socket, os, sys
_line = _socket.socket()
try:
    _line.connect(("127.0.0.1", {port}))
    _serves = any("er_server" in word for word in sys.orig_argv[1:4])
    _line.sendall(b"%d %d\\n" % (os.getpid(), _serves))
except OSError:  # the run is over
    os._exit(1)
"""


class Run:
    status: int | None = None  # the master's exit status, if it ended in time
    servers_left = 0

    def __init__(self, folder: Path, text: str, n: int, cue: str) -> None:
        self.folder = folder
        self.n = n
        self._text = text
        self._cue = cue
        self._stopped = threading.Event()

    def perform(self, master: Path) -> None:
        folder = self.folder
        (folder / "marks").mkdir(parents=True)
        (folder / "site").mkdir()
        (folder / "cue").write_text(self._cue)
        (folder / "input.txt").write_bytes(self._text.encode())
        (folder / "Probe.py").write_text(resource("probe.txt"), encoding="utf-8")
        paths = [str(folder / "site"), ROOT, *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths), "TMPDIR": str(folder)}
        arguments = [master, folder / "Probe.py", folder / "input.txt", folder / "Output", self.n]
        with _Roll() as roll, open(folder / "printed", "wb") as printed:
            (folder / "site" / "sitecustomize.py").write_text(_REGISTER.format(port=roll.port))
            process, kill = start_group(
                ["-u", *map(str, arguments)],
                environment,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
            )
            try:
                deadline = time.monotonic() + RUN_SECONDS
                while process.poll() is None and time.monotonic() < deadline:
                    roll.take(0.05)
                    if self._stopped.is_set():
                        return
                self.status, deadline = process.poll(), time.monotonic() + EXIT_SECONDS
                while (left := roll.take(0.05)) and time.monotonic() < deadline:
                    pass
                self.servers_left = left
            finally:
                kill()
                process.wait()

    def stop(self) -> None:
        self._stopped.set()

    def mark(self, name: str) -> float | None:
        """Return when the application left a mark, if it did."""
        with suppress(OSError, ValueError):
            return float((self.folder / "marks" / name).read_text())
        return None

    def printed(self) -> str:
        with open(self.folder / "printed", "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - 2**20))
            return file.read().decode("utf-8", "replace")

    def problem_with_answer(self) -> tuple[str, str] | None:
        """Return what was seen and what was expected, unless the run gave the right answer."""
        if self.status is None:
            return f"it was still running after {RUN_SECONDS} s", "it finishes"
        if self.status:
            return f"it exited with status {self.status}", "status 0"
        wanted = [f"part-{region:05d}" for region in range(self.n)]
        parts = sorted(path for path in (self.folder / "Output").glob("part-*") if path.is_file())
        if [path.name for path in parts] != wanted:
            names = ", ".join(path.name for path in parts) or "no part"
            return f"OUTPUT holds {names}", ", ".join(wanted)
        got = Counter(
            line for path in parts for line in path.read_text("utf-8", "replace").splitlines()
        )
        right = Counter(f"{word}\t{count}" for word, count in Counter(self._text.split()).items())
        for line in sorted((got - right) + (right - got)):
            word = line.partition("\t")[0]
            seen, expected = (
                [each for each in lines.elements() if each.partition("\t")[0] == word]
                for lines in (got, right)
            )
            return f"for the word {word!r} the parts have {seen}", f"{expected}"
        return None


class _Roll:
    """The run's processes.  Those that are left at the end are killed."""

    def __init__(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.port = self._listener.getsockname()[1]
        self._alive: dict[socket.socket, list[int]] = {}  # each one's pid, and whether it serves

    def take(self, seconds: float) -> int:
        """Wait a little for news, and return how many servers are alive."""
        while ready := select.select([self._listener, *self._alive], [], [], seconds)[0]:
            seconds = 0
            for line in ready:
                if line is self._listener:
                    self._alive[line.accept()[0]] = []
                    continue
                said = b""
                with suppress(OSError):
                    said = line.recv(100)
                self._alive[line] += map(int, said.split())
                if not said:
                    del self._alive[line]
                    line.close()
        return sum(facts[1:] == [1] for facts in self._alive.values())

    def __enter__(self) -> "_Roll":
        return self

    def __exit__(self, *exception: object) -> None:
        killed: set[socket.socket] = set()
        deadline = time.monotonic() + EXIT_SECONDS
        while (self.take(0.05), self._alive)[1] and time.monotonic() < deadline:
            for line, facts in self._alive.items():
                if facts and line not in killed:
                    killed.add(line)
                    with suppress(OSError):
                        os.kill(facts[0], getattr(signal, "SIGKILL", signal.SIGTERM))
        for line in self._listener, *self._alive:
            line.close()
