"""The lab's check passes any right worker, and fails a wrong one at its own stage alone."""

import csv
import json
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from mrlib.tools.lab.worker import server, stages
from mrlib.tools.lab.worker.cases import STAGES

from support import PROGRAMS, alive, cli, command, lines, only_first_is_quick, write

SOLUTIONS = PROGRAMS / "workers"

FRESH = 'os.path.abspath(tempfile.mkdtemp(dir=job["folder"]))'
NAMED = "os.makedirs(path := f'{job[\"folder\"]}/%s', exist_ok=True) or path"
BY_TASK = NAMED % "{zlib.crc32(repr(task).encode())}"
REGION = "zlib.crc32(key.encode()) % len(regions)"
SIZE_TEST = ' or os.path.getsize(path) != location["size"]'
REDUCE = "        pairs = list(application.reduce(key, groups[key]))\n"

# A mistake for each sentence of the assignment: its stage, some words of the message, and what to
# change in a right worker.
MISTAKES = {
    "renames to a fixed name": ("zombie", "files of its own", FRESH, BY_TASK),
    "has a fixed name for a part": (
        "zombie",
        "a reduce that was given up",
        "new_folder(job, region)",
        "job['folder']",
        '/part"',
        '/part{region}"',
    ),
    "counts lines from 0": (
        "answer",
        "the parts have",
        '("first_line", 1) - 1',
        '("first_line", 1)',
    ),
    "leaves the last line out": ("answer", "parts", '("last_line")]', '("last_line", 99) - 1]'),
    "needs the two numbers": ("answer", "KeyError", '.get("last_line")', '["last_line"]'),
    "maps the first piece only": ("answer", "parts", "in split:", "in split[:1]:"),
    "needs a piece": ("answer", "IndexError", "    folder = new", "    split[0]\n    folder = new"),
    "strips a line": ("answer", "parts", 'removesuffix("\\n")', "strip()"),
    "keeps a line's end": ("answer", "parts", '.removesuffix("\\n")', ""),
    "gives no file's name": ("answer", "parts", 'map(piece["file"], line)', 'map("", line)'),
    "reads Latin-1": (
        "answer",
        "parts",
        '["file"], encoding="utf-8"',
        '["file"], encoding="latin-1"',
    ),
    "cuts lines at a form feed": (
        "answer",
        "parts",
        "in file]\n    return lines",
        "in file.read().splitlines()]\n    return lines",
    ),
    "keeps a CR": ("answer", "parts", '["file"], encoding', '["file"], newline="", encoding'),
    "makes values text": ("answer", "parts", "[key, value]", "[key, str(value)]"),
    "writes keys as they are": (
        "answer",
        "Fault 1",
        'json.dumps([key, value]) + "\\n"',
        """f'["{key}", {json.dumps(value)}]\\n'""",
    ),
    "sorts the values": (
        "answer",
        "parts",
        "key, groups[key]",
        "key, sorted(groups[key], key=str)",
    ),
    "reads the last mapper first": ("answer", "parts", "in locations:", "in locations[::-1]:"),
    "does not sort the keys": ("answer", "order of sorted", "sorted(groups)", "groups"),
    "takes one pair from reduce": ("answer", "parts", "in pairs]", "in pairs[:1]]"),
    "writes JSON in a part": ("answer", "parts", "{value}", "{json.dumps(value)}"),
    "has no file for an empty region": ("answer", "locations", "(regions)]", "(regions) if lines]"),
    "writes somewhere else": ("answer", "under the job's", 'dir=job["folder"]', ""),
    "uses hash()": ("regions", "went to regions", "zlib.crc32(key.encode())", "hash(key)"),
    "uses one region": ("regions", "none of 40 keys", REGION, "0"),
    "has one thread": ("status", "gave no reply", "ThreadingMixIn, Simple", "Simple"),
    "counts no lines": ("status", "grows with each", "+= 1  # a line", "+= 0"),
    "counts no keys": ("status", "grows with each", "+= 1  # a key", "+= 0"),
    "has a heartbeat": (
        "status",
        "stood still",
        "lambda: state",
        "lambda: {'progress': int(__import__('time').monotonic()) + state['progress']}",
    ),
    "keeps its groups": ("twice", "is made only once", "groups = {}", "groups = vars(load)"),
    "names files by its pid": (
        "twice",
        "",
        FRESH,
        NAMED % "{os.getpid()}",
    ),
    "deletes what it has read": (
        "twice",
        "Fault 3",
        "    return write(",
        "    for each in locations: os.path.exists(f := each['file']) and os.remove(f)\n"
        "    return write(",
    ),
    "passes over a missing file": (
        "lost",
        "as if all were well",
        'raise Fault(3, f"{path} is lost.")',
        "return []",
    ),
    "does not name the file": ("lost", "in its text", "{path} is lost", "It is lost"),
    "only sees a torn record": (
        "lost",
        "cut short",
        SIZE_TEST,
        " or not open(path).read().endswith('\\n') and location['size']",
    ),
    "passes over an error": (
        "error",
        "as if all were well",
        REDUCE,
        f"        try:\n    {REDUCE}        except ValueError:\n            continue\n",
    ),
    "takes an error for a loss": (
        "error",
        "Fault 3",
        REDUCE,
        f"        try:\n    {REDUCE}        except OSError as e: raise Fault(3, str(e))\n",
    ),
}


def wrong_worker(*changes):
    source = (SOLUTIONS / "simple.py").read_text()
    for right, wrong in zip(changes[::2], changes[1::2], strict=True):
        assert source.count(right) == 1, right
        source = source.replace(right, wrong)
    return write("worker.py", source).absolute()


@pytest.mark.parametrize("name", only_first_is_quick("simple.py", "merging.py"))
def test_a_right_worker_is_short_and_passes(name):
    assert len((SOLUTIONS / name).read_text().splitlines()) < 100
    found = json.loads(cli("--lab-check", SOLUTIONS / name, "--role=worker", "--json").stdout)
    assert found["stages"] == dict.fromkeys(STAGES, True) and len(STAGES) == 7


@pytest.mark.parametrize("mistake", only_first_is_quick(*MISTAKES))
def test_one_mistake_costs_one_stage(mistake):
    stage, words, *changes = MISTAKES[mistake]
    result = stages.check(wrong_worker(*changes), list(STAGES))
    assert list(result.failures) == [stage], result
    message = " ".join(str(result).split())
    assert words in message and "why:" in message


def test_the_skeleton_runs_and_is_told_what_it_lacks():
    cli("--lab", "lab", "--role", "worker")
    said = cli("--lab-check", "lab/worker.py", "--role=worker", "--stage=answer", status=1).stdout
    assert "Fault 2: map is not written yet." in said
    assert re.findall(r"## Stage `(\w+)`", Path("lab/README.md").read_text()) == list(STAGES)
    assert "add --role worker" in cli("--lab-check", "lab/worker.py", status=2).stderr
    assert "--role needs" in cli("--new", "X", "--role", "worker", status=2).stderr


@pytest.mark.slow
def test_a_worker_that_borrows_ours_fails():
    worker = write(
        "worker.py", "import runpy\nrunpy.run_module('mapper_server', run_name='__main__')"
    )
    assert "the toolkit's own servers" in str(stages.check(worker.absolute(), ["answer"]))


UNRULY = {
    "sys.exit('Bye.')": "Bye.",
    "time.sleep(600)": "printed no line",
    "print('Listening', flush=True); time.sleep(600)": "its first line was 'Listening'",
    "while True: print('x' * 999, file=sys.stderr)": "printed more than",
    "print(URL, flush=True); time.sleep(600)": "gave no reply",
    "print(URL, flush=True); listener.accept()": "connection broke",
}


@pytest.mark.parametrize("doing", only_first_is_quick(*UNRULY))
def test_an_unruly_worker_fails_and_leaves_nothing(doing, monkeypatch):
    monkeypatch.setattr(server, "PATIENCE", 5)
    source = f"""if True:
        import os, socket, subprocess, sys, time
        listener = socket.create_server(("127.0.0.1", 0))
        URL = f"http://127.0.0.1:{{listener.getsockname()[1]}}"
        sleeper = [sys.executable, "-c", "import time; print(flush=True); time.sleep(600)"]
        child = subprocess.Popen(sleeper, start_new_session=True, stdout=-1, stderr=-3)
        child.stdout.readline()
        open({str(Path("pids").absolute())!r}, "w").write(f"{{os.getpid()}} {{child.pid}}")
        {doing}
    """
    result = stages.check(write("worker.py", source).absolute(), ["twice"])
    assert not result.passed and UNRULY[doing] in str(result)
    assert not alive(list(map(int, Path("pids").read_text().split())))


def test_a_folder_of_workers_gives_a_gradebook():
    write("class/ann/lab/worker.py", (SOLUTIONS / "merging.py").read_bytes())
    write("class/ann/Count.py", "Mapper")
    write("class/bob.py", "")
    book = cli("--lab-check", "class", "--role", "worker", "--stage", "twice").stdout
    assert [row[:4] for row in csv.reader(book.splitlines())] == [
        ["submission", "passed", "score", "twice"],
        ["ann", "true", "1.0", "true"],
        ["bob.py", "false", "0.0", "false"],
    ]


@pytest.mark.parametrize(
    ("master", "worker"),
    only_first_is_quick(("threads", "simple"), ("pool", "merging"), ("backups", "simple")),
)
def test_the_two_halves_run_a_job_together(master, worker):
    cli("--lab", "lab", "--role", "worker")
    source = (PROGRAMS / "masters" / f"{master}.py").read_text()
    assert source.count('"-m", module') == 1
    write("lab/master.py", source.replace('"-m", module', '"worker.py"'))
    write("lab/worker.py", (SOLUTIONS / f"{worker}.py").read_bytes())
    command(sys.executable, "master.py", "Count.py", "input.txt", "Output", 3, cwd="lab")
    counts = Counter(Path("lab/input.txt").read_text().split())
    assert sorted(lines("lab/Output")) == sorted(f"{word}\t{n}" for word, n in counts.items())
