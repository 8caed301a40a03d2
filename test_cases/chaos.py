"""Seeded jobs under random faults, with masters that are killed and resumed.

Each is compared with the sequential answer.  On Linux the warm parent is killed too, and some
jobs do without one.
"""

import argparse
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path

import oracle

ROOT = Path(__file__).resolve().parent.parent
AT_ONCE = 4  # a job under chaos spends most of its time waiting for stragglers and hangs
SYLLABLES = ["ma", "p", "re", "du", "ce", "É", "ßi", "жу", "o"]


def draw(seed):
    """Return a job's application, its input's lines and its flags."""
    dice = random.Random(seed)
    text = [
        " ".join("".join(dice.choices(SYLLABLES, k=dice.randint(1, 4))) for _ in range(8)) + "\n"
        for _ in range(dice.choice([0, 2, 40, 400, 2000]))
    ]
    flags = {
        "N": dice.randint(1, 5),
        "reducers": dice.randint(1, 4),
        "storage": dice.choice(["files", "store"]),
        "memory-mb": dice.choice([0.05, 256]),
        "chaos": dice.choice([0.2, 0.3, 0.5]),
        "task-timeout": 2,
        "seed": seed,
        "map-tasks": dice.choice([0, 1, 4, 9]),
    }
    switches = [switch for switch in ("--backups", "--kill-random") if dice.random() < 0.5]
    words = [f"--{name}={value}" for name, value in flags.items() if value or name == "seed"]
    application = dice.choice(list(oracle.KEYS))
    if dice.random() < 0.3:
        switches.append("--reuse-workers")
    return application, text, words + switches


def kill_the_master(command, how, dice):
    """Run a job, and kill its master a moment after some line of its narration.

    Return what it had said, or None if the job ended first.
    """
    lines, delay = dice.randint(0, 14), dice.random() ** 3 * 0.3
    with subprocess.Popen([*command, "-v"], stderr=subprocess.PIPE, **how) as master:
        said = "".join(islice(master.stderr, lines))
        time.sleep(delay)
        master.kill()
        said += master.stderr.read()  # which ends when its workers have
    is_over = (how["cwd"] / "Output").exists()
    return None if is_over else said


def still_finished(said):
    """Return the tasks that some masters called finished, and whose output was not lost."""
    finished = set()
    for line in said.splitlines():
        if task := re.match(r"(map|reduce)(?:per|r) (\d+) finished", line):
            finished.add(task.groups())
    # A mapper that is to lose its file must run again, and so must the reducers.
    losing = re.findall(r"^mapper (\d+) .*\n  It will suffer an injected fault: lose", said, re.M)
    if losing:
        return {(phase, task) for phase, task in finished if phase == "map" and task not in losing}
    return finished


def run_to_the_end(command, how, dice):
    """Run a job, and perhaps kill its warm parent after some line of its narration.

    Return its exit status, what it said, and the faults that were added here.
    """
    faults = []
    with subprocess.Popen(command, stderr=subprocess.PIPE, **how) as master:
        said = "".join(islice(master.stderr, dice.randint(1, 6)))
        if sys.platform == "linux" and dice.random() < 0.5:
            children = ["ps", "-o", "pid,args", "-ww", "--ppid", str(master.pid)]
            listing = subprocess.run(children, capture_output=True, text=True).stdout
            for pid in re.findall(r"(\d+) .*warm\.py", listing):
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
                    faults.append("warm parent killed")
        said += master.stderr.read()
    return master.returncode, said, faults


def try_seed(seed):
    """Return the run's problems, and the faults that it suffered."""
    application, text, flags = draw(seed)
    with tempfile.TemporaryDirectory(prefix="chaos-") as name:
        folder = Path(name)
        (folder / "input.txt").write_text("".join(text), encoding="utf-8")
        config = ROOT / "applications" / application / "config.properties"
        paths = "--input=input.txt", "--output=Output"
        command = [sys.executable, ROOT / "mapreduce.py", config, *paths, *flags, "--resume"]
        # TMPDIR also marks the job's processes.
        how = {"cwd": folder, "env": {**os.environ, "TMPDIR": name}, "text": True}
        if seed % 5 == 4:
            how["env"]["MAPREDUCE_FORK"] = "0"
        dice, before, kills = random.Random(f"master {seed}"), "", []
        for _ in range(dice.choice([0, 1, 1, 3])):
            if (said := kill_the_master(command, how, dice)) is None:
                before = ""
                break
            before += said
            kills.append("master killed")
        status, said, others = run_to_the_end(command, how, dice)
        if status or "Traceback" in said:
            return [f"exit status {status}:\n{said}"], []

        parts = sorted((folder / "Output").glob("part-*"))
        lines = [line for part in parts for line in part.read_text("utf-8").splitlines()]
        log = list(map(json.loads, (folder / "Output/_job/events.jsonl").read_bytes().splitlines()))
        counters = log[-1]["counters"]
        counted = [counters[f"map_{side}_records"] for side in ("input", "output")]
        expected = oracle.answer(application, folder / "input.txt")
        processes = subprocess.run(["ps", "axeww"], capture_output=True, check=True).stdout
        kept = {(e["phase"], str(e["task"])) for e in log if e["event"] == "task_kept"}
        checks = {
            "finished work was lost": still_finished(before) <= kept,
            "the answer is wrong": sorted(lines) == sorted(expected),
            "the counters are wrong": counted == [len(text), 8 * len(text)],
            "files are left": sorted(os.listdir(folder)) == ["Output", "input.txt"],
            "processes are left": f"TMPDIR={name}".encode() not in processes,
        }
    faults = [event["fault"] for event in log if event.get("fault")]
    faults += kills + others + ["task kept"] * len(kept)
    return [problem for problem, passed in checks.items() if not passed], faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="?", type=int, default=10)
    parser.add_argument("first_seed", nargs="?", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)

    suffered, failed = Counter(), []
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for seed, (problems, faults) in zip(seeds, pool.map(try_seed, seeds), strict=True):
            application, _, flags = draw(seed)
            print(application, *flags, "FAILED:" if problems else "ok", *problems, flush=True)
            suffered.update(faults)
            failed += [seed] if problems else []
    print(f"{len(seeds) - len(failed)} of {len(seeds)} runs passed. Faults: {dict(suffered)}")
    if failed:
        sys.exit(f"Seeds that failed: {failed}. To repeat one: chaos.sh 1 {failed[0]}")


if __name__ == "__main__":
    main()
