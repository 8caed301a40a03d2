"""One run of a student's master, seen from outside.

A run has a folder of its own, with an input, a copy of the probe and its cue.  The master
is started there, as the assignment says.  When it ends, or its time is up, whatever it left
running is killed.  What stays can then be judged: its exit status, its parts, what it
printed, and the probe's marks.
"""

import os
import shutil
import threading
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from mrlib.tools.grading.timed import run_for_a_time
from mrlib.tools.lab.master.cues import Cue, Marks
from mrlib.tools.lab.roll import Roll

RUN_SECONDS = 40
HURRIED_SECONDS = 30  # the least that a run gets, however late it starts
PRINTED_BYTES = 2**20  # a master that loops may print without end


class Setup(NamedTuple):
    text: str  # the input
    n: int  # the master's argument N
    cue: Cue


class Run:
    def __init__(self, folder: Path, setup: Setup) -> None:
        text, n, cue = setup
        cue.save(folder)
        (folder / "input.txt").write_bytes(text.encode())
        shutil.copyfile(Path(__file__).with_name("probe.py"), folder / "Probe.py")

        self.text = text
        self.n = n
        self.cue = cue
        self.marks = Marks(folder)
        self.seconds_allowed = RUN_SECONDS
        self.status: int | None = None  # the master's exit status, if it ended in time
        self.servers_left = 0
        self._folder = folder

    def hurry(self, seconds_left: int) -> None:
        """Allow less time, so that the whole check ends when it should."""
        self.seconds_allowed = min(self.seconds_allowed, max(seconds_left, HURRIED_SECONDS))

    def perform(self, master: Path, stop: threading.Event) -> None:
        folder = self._folder
        files = master, folder / "Probe.py", folder / "input.txt", folder / "Output"
        command = ["-u", *map(str, files), str(self.n)]
        with closing(Roll(folder)) as roll, open(folder / "printed", "wb") as printed:
            where = {"cwd": folder, "stdout": printed, "stderr": printed}
            running = run_for_a_time(command, roll.environment, self.seconds_allowed, stop, **where)
            with running as status:
                self.status = status
                if status is not None:
                    self.servers_left = roll.left("server")

    def parts(self) -> list[Path]:
        return sorted(path for path in self._folder.glob("Output/part-*") if path.is_file())

    def printed(self) -> str:
        """Return the end of what the master wrote on standard output and standard error."""
        with open(self._folder / "printed", "rb") as file:
            size = os.fstat(file.fileno()).st_size
            file.seek(max(0, size - PRINTED_BYTES))
            return file.read().decode("utf-8", "replace")
