"""A roll call of the processes that a student's program starts.

It may launch them in any way, so we cannot look for them.  They report to
us instead.  Python imports a module named `sitecustomize` as it starts, and we put one on
the run's PYTHONPATH.  It makes a folder that is named after its process, and locks it.  The
system lets go of a lock when its process ends, however that happens.

A process that is forked does not start Python anew.  It counts as part of its parent.
"""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from mrlib import ROOT
from mrlib.output.disk import try_lock

TICK = 0.05  # seconds between two looks at the roll
EXIT_SECONDS = 3  # for a process that has been told to end

_KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # on Windows, SIGTERM kills

_SITECUSTOMIZE = """\
import os, pathlib, sys
from mrlib.output.disk import try_lock

command = " ".join(sys.orig_argv[1:4])
kind = "server" if "mapper_server" in command or "reducer_server" in command else "other"
folder = pathlib.Path(__file__).with_name(f"{kind}-{os.getpid()}")
folder.mkdir(exist_ok=True)
while not (lock := try_lock(folder)) and folder.exists():  # The roll may be trying it too.
    pass
if folder.with_name("over").exists():
    os._exit(1)
"""


class Roll:
    """The processes that are alive.  close() kills those that are left."""

    def __init__(self, folder: Path) -> None:
        """`folder` is the run's own.  The program must be started with `environment`."""
        self._folder = folder / "site"
        self._folder.mkdir()
        (self._folder / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        paths = filter(None, [str(self._folder), ROOT, os.environ.get("PYTHONPATH")])
        # With TMPDIR, the temporary files of a program that is killed go with the run's folder.
        self.environment = dict(os.environ, PYTHONPATH=os.pathsep.join(paths), TMPDIR=str(folder))

    def _alive(self, kind: str) -> list[int]:
        pids = []
        for folder in self._folder.glob(f"{kind}-*"):
            if lock := try_lock(folder):
                lock.close()
            else:
                pids.append(int(folder.name.partition("-")[2]))
        return pids

    def left(self, kind: str) -> int:
        """Give the processes of a kind a moment to end, and count those that do not."""
        deadline = time.monotonic() + EXIT_SECONDS
        while (alive := self._alive(kind)) and time.monotonic() < deadline:
            time.sleep(TICK)
        return len(alive)

    def close(self) -> None:
        (self._folder / "over").touch()
        for pid in self._alive("*"):
            with suppress(OSError):
                os.kill(pid, _KILL)
        self.left("*")
