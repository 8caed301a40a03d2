"""Running one contestant: its time, its answer and the memory of each of its processes."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
ROLES = re.compile("mapper_server|reducer_server|kv_store|data_service")


class Measurement(NamedTuple):
    seconds: float
    answer: tuple[int, int]  # the number of lines, and a digest of them
    peaks: dict[str, float]  # by role, the most MB that a process had resident


def measure(
    command: str, source: Path, folder: Path, ordered: bool, watch: bool, toolkit: Path | None
) -> Measurement:
    """Run "PROGRAM WORKLOAD [ARGUMENTS]" from start to exit, in a new folder."""
    program, workload, *arguments = command.split()
    script = ROOT / "benchmarks" / "contestants" / f"{program}.py"
    output, log = folder / "output", folder / "log"
    folder.mkdir()
    peaks: dict[str, float] = {}
    environment = environment_for(folder, (toolkit or ROOT).resolve())
    if watch:  # A server is known by its command line, and a forked one has its parent's.
        environment["MAPREDUCE_FORK"] = "0"
    with open(log, "wb") as file:
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, script, workload, source, output, *arguments],
            cwd=folder,
            env=environment,
            stdout=file,
            stderr=file,
        ) as process:
            while watch and process.poll() is None:
                _note_peaks(process.pid, peaks)
                time.sleep(0.01)
        seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"{command} failed:\n{log.read_text(errors='replace')}")
    answer = _digest(output, ordered)
    shutil.rmtree(folder)
    return Measurement(seconds, answer, peaks)


def environment_for(folder: Path, toolkit: Path) -> dict[str, str]:
    # These two slow every contestant, and those that talk through pipes the most.
    unwanted = "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"
    return {name: value for name, value in os.environ.items() if name not in unwanted} | {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join(dict.fromkeys(map(str, [toolkit, ROOT]))),
        "TMPDIR": str(folder),
    }


def _digest(output: Path, ordered: bool) -> tuple[int, int]:
    count = total = 0
    for part in sorted(output.glob("part-*")):
        with open(part, "rb") as file:
            for line in file:
                count += 1
                line = line.rstrip(b"\t\n")  # Hadoop puts a tab after a line that has none.
                digest = hashlib.blake2b(line, digest_size=16).digest()
                total += int.from_bytes(digest, "big") * (count if ordered else 1)
    return count, total


def _note_peaks(pid: int, peaks: dict[str, float]) -> None:
    """Read the kernel's high-water marks for a process and its descendants.  Linux only."""
    process = Path("/proc", str(pid))
    with suppress(OSError):  # it has just ended
        named = ROLES.search((process / "cmdline").read_text())
        role = named[0].removesuffix("_server") if named else "master"
        if mark := re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text()):
            peaks[role] = max(peaks.get(role, 0), int(mark[1]) * 1024 / 1e6)
        for children in process.glob("task/*/children"):
            for child in children.read_text().split():
                _note_peaks(int(child), peaks)
