"""Count the instructions of the ordinary jobs:  python -m benchmarks.instructions [CLONE ...]

A count does not move with the machine's load, so it shows a change that seconds would hide.
Each job runs in one process, with engine=inline, under valgrind, on a tenth of its usual input.
Other clones, such as one of an earlier version, are counted beside this one.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.contests import ORDINARY
from benchmarks.inputs import Inputs
from benchmarks.measuring import ROOT, environment_for

SCALE = 0.1


def count(job: str, source: Path, toolkit: Path, folder: Path) -> int:
    folder.mkdir()
    script = ROOT / "benchmarks" / "contestants" / "ours.py"
    command = [sys.executable, str(script), job, str(source), "output", "engine=inline"]
    environment = {**environment_for(folder, toolkit), "PYTHONHASHSEED": "0"}
    subprocess.run(command, cwd=folder, env=environment, check=True)  # which leaves its bytecode

    valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no"]
    valgrind.append(f"--cachegrind-out-file={os.devnull}")
    done = subprocess.run(
        valgrind + command, cwd=folder, env=environment, check=True, capture_output=True, text=True
    )
    shutil.rmtree(folder)
    *_, total = re.findall(r"I\s+refs:\s+([\d,]+)", done.stderr)
    return int(total.replace(",", ""))


def main(others: list[Path]) -> None:
    if not shutil.which("valgrind"):
        sys.exit("This needs valgrind.")
    with tempfile.TemporaryDirectory(prefix="benchmark-") as name:
        inputs = Inputs(Path(name), corpus=None, scale=SCALE)
        for contest in ORDINARY:
            job, source = contest.name, contest.source(inputs)
            ours = count(job, source, ROOT, Path(name, "run"))
            line = f"{job:10}{ours / 1e6:8,.0f} million"
            for other in others:
                theirs = count(job, source, other, Path(name, "run"))
                line += f"  {ours / theirs:.3f} x {other.name}"
            print(line, flush=True)


if __name__ == "__main__":
    main([Path(argument).resolve() for argument in sys.argv[1:]])
