"""The master's part in one case: a folder, some inputs, servers and calls.

One mistake should cost one stage.  So unless a case says otherwise, each call goes to a new
server, and all the servers hash strings alike.  No intermediate file is ever read here.
"""

import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from threading import Event
from typing import Any

from mrlib.base.wording import brief
from mrlib.tools.lab.roll import Roll
from mrlib.tools.lab.worker.server import PATIENCE, Mistake, Server

Struct = dict[str, Any]
Split = list[Struct]


class Trial:
    def __init__(self, worker: Path, folder: Path, stop: Event) -> None:
        self.folder = folder
        self._worker = worker
        self._stop = stop
        self._roll = Roll(folder)
        self._servers: list[Server] = []
        self._jobs = 0
        shutil.copyfile(Path(__file__).with_name("probe.py"), folder / "Probe.py")

    def close(self) -> None:
        for server in self._servers:
            server.close()
        self._roll.close()

    def printed(self) -> str:
        """Return the end of what the newest server printed."""
        return self._servers[-1].printed.decode("utf-8", "replace") if self._servers else ""

    def write(self, name: str, text: str) -> str:
        path = self.folder / name
        path.write_bytes(text.encode())
        return str(path)

    def new_job(self, reducers: int) -> Struct:
        self._jobs += 1
        return {
            "application": str(self.folder / "Probe.py"),
            "folder": str(self.folder / f"job-{self._jobs}" / "work"),
            "reducers": reducers,
        }

    def launch(self, **variables: str) -> Server:
        """The variables are for the probe."""
        if self._stop.is_set():
            raise KeyboardInterrupt
        environment = dict(self._roll.environment, PYTHONHASHSEED="0", LAB_FOLDER=str(self.folder))
        environment.pop("PYTHONUNBUFFERED", None)  # A master would not set it.
        self._servers.append(Server(self._worker, self.folder, environment | variables))
        return self._servers[-1]

    def call_once(self, method: str, *arguments: object, **variables: str) -> Any:
        """Call a new server, and then kill it: what it wrote must outlive it."""
        server = self.launch(**variables)
        reply = server.call(method, *arguments)
        server.close()
        return reply

    def map(self, job: Struct, split: Split, **variables: str) -> list[Struct]:
        return locations_in(self.call_once("map", job, split, **variables), job)

    def reduce(self, job: Struct, region: int, locations: list[Struct], **variables: str) -> str:
        return part_in(self.call_once("reduce", job, region, locations, **variables))

    def reduce_all(self, job: Struct, mapped: Sequence[list[Struct]]) -> list[str]:
        """`mapped` has each map task's locations.  Return the text of each part."""
        regions = zip(*mapped, strict=True)
        return [self.reduce(job, number, list(region)) for number, region in enumerate(regions)]

    def run(self, reducers: int, splits: Sequence[Split]) -> list[str]:
        """Run a whole job in which nothing goes wrong, and return the text of each part."""
        job = self.new_job(reducers)
        return self.reduce_all(job, [self.map(job, split) for split in splits])


class HeldCall:
    """A call to a new server, whose application waits at a gate before each record or key."""

    def __init__(self, trial: Trial, method: str, *arguments: object, **variables: str) -> None:
        self._method = method
        self._gates = Path(tempfile.mkdtemp(dir=trial.folder))
        self._gate = 0
        self.server = trial.launch(LAB_GATES=str(self._gates), **variables)
        self._call: Future[Any] = self.server.start(method, *arguments)
        self._wait_for_arrival()

    def _wait_for_arrival(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while not (self._gates / f"at-{self._gate}").exists():
            if self._call.done():
                self.server.reply_to(self._call, self._method)  # which may tell what went wrong
            if self._call.done() or time.monotonic() > deadline:
                raise Mistake(
                    f"the application's {self._method} was called {self._gate} times",
                    "one call for each record, or for each key",
                )
            time.sleep(0.01)

    def step(self) -> None:
        """Let one record through, and wait until the next has come."""
        (self._gates / f"open-{self._gate}").touch()
        self._gate += 1
        self._wait_for_arrival()

    def finish(self) -> Any:
        (self._gates / "open").touch()
        return self.server.reply_to(self._call, self._method)


def locations_in(reply: object, job: Struct) -> list[Struct]:
    regions = reply.get("regions") if isinstance(reply, Mapping) else None
    if not isinstance(regions, list) or len(regions) != job["reducers"]:
        expected = f"a struct whose `regions` lists {job['reducers']} locations"
        raise Mistake(f"map() returned {brief(reply)}", expected)
    for location in regions:
        file_in(location, "a location was")
    return regions


def part_in(reply: object) -> str:
    return file_in(reply, "reduce() returned").read_text("utf-8", "replace")


def file_in(struct: object, what: str) -> Path:
    name = struct.get("file") if isinstance(struct, Mapping) else None
    if not isinstance(name, str):
        raise Mistake(f"{what} {brief(struct)}", "a struct that has `file`")
    if not Path(name).is_absolute() or not Path(name).is_file():
        raise Mistake(
            f"there is no file {brief(name)}",
            "the absolute path of a file, even for an empty region",
        )
    return Path(name)
