"""What the tests share: writing inputs, running jobs and looking at what they leave."""

import json
import os
import re
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from mapreduce import MapReduce
from mrlib.tools.check.answers import Rules, as_lines
from mrlib.tools.check.differences import first_difference

ROOT = Path(__file__).resolve().parent.parent
APPLICATIONS = ROOT / "applications"
PROGRAMS = ROOT / "test_cases" / "programs"
STORED = ROOT / "test_cases" / "stored"
MASTER = [sys.executable, str(ROOT / "mapreduce.py")]

COUNT = "def map(self, key, value): return [(word, 1) for word in value.split()]"
TEXT = "".join(f"w{number} w{number % 7}\n" for number in range(100))

each_storage = pytest.mark.parametrize("storage", ["files", "store"])  # both in the quick suite
posix_only = pytest.mark.skipif(os.name != "posix", reason="Windows has no such signals or files")


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def only_first_is_quick(first, *others):
    """Return the cases of a sweep.  Each is a value, or a tuple of them."""
    cases = [case if isinstance(case, tuple) else (case,) for case in others]
    return [first, *(pytest.param(*case, marks=pytest.mark.slow) for case in cases)]


def write_source(path, source):
    return write(path, textwrap.dedent(source).lstrip("\n"))


def program(name, *helpers):
    """Copy a program under test, and its helper modules, to the test's folder."""
    for each in name, *helpers:
        write(each, (PROGRAMS / each).read_bytes())
    return name


def write_job(methods, text="a a\n", config=""):
    """Write App.py, whose class has these methods, and App/ with a config and an input."""
    body = textwrap.indent(textwrap.dedent(methods).strip("\n"), "    ")
    if "def reduce" not in body:
        body += "\n\n    def reduce(self, key, values):\n        yield key, sum(values)"
    imports = "import os, random, re, signal, sys, time\nfrom mapreduce import Mapper, Reducer"
    write("App.py", f"{imports}\nclass App(Mapper, Reducer):\n{body}\n")
    write("App/input.txt", text)
    settings = f"application=App\ninput=input.txt\noutput=../Output\nN=2\n{config}"
    return str(write("App/config.properties", settings))


def run(application, text=None, *, reducer=None, **options):
    """Run a job from this process, by default over `text` saved as input.txt."""
    if text is not None:
        write(options.setdefault("input", "input.txt"), text)
    return MapReduce.run(application, reducer, **{"output": "Output", "N": 2, **options})


def command(*arguments, status=0, **how):
    """Run a program to its end, and check its exit status."""
    how = {"capture_output": True, "encoding": "utf-8", **how}
    done = subprocess.run(list(map(str, arguments)), **how)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def cli(*arguments, **how):
    done = command(*MASTER, *arguments, **how)
    assert "Traceback" not in done.stderr
    return done


def python(*arguments, **how):
    """Run a user's program, as if the toolkit were installed."""
    return command(sys.executable, *arguments, env={**os.environ, "PYTHONPATH": str(ROOT)}, **how)


@contextmanager
def started(*arguments, **how):
    """Run a program in the background, with its standard error as a pipe."""
    how = {"stderr": subprocess.PIPE, "encoding": "utf-8", **how}
    with subprocess.Popen(list(map(str, arguments)), **how) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, pattern, times=1):
    """Return a background program's standard error, up to a line that matches."""
    text = ""
    while len(re.findall(pattern, text)) < times:
        line = process.stderr.readline()
        assert line, f"It ended without saying {pattern!r}:\n{text}"
        text += line
    return text


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still not true after {seconds} s"
        time.sleep(0.01)
    return value


def parts(folder="Output"):
    return {path.name: path.read_bytes() for path in sorted(Path(folder).glob("part-*"))}


def lines(folder="Output"):
    text = b"".join(parts(folder).values()).decode()
    return text.replace(os.linesep, "\n").split("\n")[:-1]  # as a command prints them on Windows


def events(folder="Output", kind=None):
    log = map(json.loads, Path(folder, "_job", "events.jsonl").read_bytes().splitlines())
    return [event for event in log if kind in (None, event["event"])]


def outcomes_logged():
    return [end["outcome"] for end in events(kind="attempt_ended")]


def files_that_hold(text, folder="Output"):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return [path.name for path in files if text.encode() in path.read_bytes()]


def outcomes(result, phase, task=None):
    return [a.outcome for a in result.attempts if a.phase == phase and task in (None, a.task)]


def pids_in(narration):
    return set(map(int, re.findall(r"pid (\d+)", narration)))


def alive(pids):
    """Return those of the processes that still run.  An orphan may wait a while to be reaped."""
    if sys.platform == "win32":
        return [pid for pid in pids if _runs_on_windows(pid)]
    asked = ["ps", "-o", "pid=,stat=", "-p", ",".join(map(str, pids))]
    rows = subprocess.run(asked, capture_output=True, text=True).stdout.splitlines()
    return [int(pid) for pid, state in map(str.split, rows) if not state.startswith("Z")]


def _runs_on_windows(pid):
    import _winapi

    try:
        handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
    except OSError:
        return False
    runs = _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_TIMEOUT
    _winapi.CloseHandle(handle)
    return runs


def with_hook(source):
    """Return an environment in which every Python process runs some source as it starts."""
    folder = write_source("hooks/sitecustomize.py", source).parent.absolute()
    return {**os.environ, "PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}


def difference(expected, got):
    """Compare two lists of pairs as --check does."""
    return first_difference(as_lines(expected), as_lines(got), Rules())
