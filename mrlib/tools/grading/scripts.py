"""Grading a submission that is a shell script, run.sh, which uses Hadoop's commands.

The script is run twice, each time in a fresh copy and with an empty HDFS:

    1. as it is, for its answer and so its score;
    2. with the variable VERDICTS set.  Each job that it starts then gets the whole check first,
       and leaves its verdict in the folder that the variable names.
"""

import json
import os
import shutil
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mrlib.base.errors import ApplicationError, MapReduceError
from mrlib.base.kinds import OutputFormat, Trouble
from mrlib.base.names import LOG, VERDICTS
from mrlib.base.options import Options
from mrlib.base.structs import from_struct
from mrlib.history.log import replay
from mrlib.job.from_python import RunJob
from mrlib.job.job import Job
from mrlib.tools.check.answers import Line, Rules, read_answer
from mrlib.tools.check.check import check
from mrlib.tools.check.credit import Credit
from mrlib.tools.check.differences import compare_with_the_model
from mrlib.tools.check.verdicts import Finding, Verdict
from mrlib.tools.hadoop.cluster import write_cluster
from mrlib.tools.hadoop.hdfs import Hdfs

LINES_SHOWN = 6  # of what a script printed


class _Run(NamedTuple):
    hdfs: Hdfs
    status: int
    printed: str  # the end of it


def check_script(
    script: Path,
    options: Options,
    model: list[Line],
    rules: Rules,
    on_credit: Callable[[Credit], None],
) -> Verdict:
    with tempfile.TemporaryDirectory(prefix="script-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve()
        plain = _run(script, options, folder / "plain", {})
        name = os.path.basename(options.output)
        output = _find_answer(plain.hdfs, name)
        if output is None:
            return Verdict.of_error(_why_no_answer(plain, name), Trouble.CRASH)
        answer = read_answer(output, OutputFormat.BYTES, rules)
        on_credit(Credit.of(model, answer, rules))

        verdicts = folder / "verdicts"
        verdicts.mkdir()
        _run(script, options, folder / "checked", {VERDICTS: str(verdicts)})
        verdict = _joined(_verdicts_in(verdicts))
    if verdict.passed and (finding := compare_with_the_model(model, answer, rules)):
        verdict.fail(finding)
    return verdict


def _run(script: Path, options: Options, folder: Path, variables: dict[str, str]) -> _Run:
    copy = folder / "submission"
    _copy(script, options.input, copy)
    commands = write_cluster(str(folder / "cluster"), options.python)
    environment = dict(os.environ, HADOOP_HOME=str(commands.parent), **variables)
    environment["PATH"] = os.pathsep.join([str(commands), *os.get_exec_path()])
    process = subprocess.Popen(
        ["bash", script.name],
        cwd=copy,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    assert process.stderr
    lines: deque[bytes] = deque(maxlen=LINES_SHOWN)
    reading = iter(partial(process.stderr.readline, 300), b"")
    listener = threading.Thread(target=lines.extend, args=[reading], daemon=True)
    listener.start()
    status = process.wait()
    listener.join(1)  # A child that it left behind may hold the pipe.
    printed = b"".join(lines.copy()).decode("utf-8", "replace")
    return _Run(Hdfs(commands.parent / "hdfs"), status, printed)


def _copy(script: Path, inputs: tuple[str, ...], copy: Path) -> None:
    """The assignment's inputs take the place of any that the student handed in."""
    names = set(map(os.path.basename, inputs))

    def students_inputs(folder: str, _: list[str]) -> set[str]:
        return names if Path(folder) == script.parent else set()

    try:
        shutil.copytree(script.parent, copy, symlinks=True, ignore=students_inputs)
    except OSError as error:
        raise ApplicationError(f"It cannot be copied: {error}") from None
    (copy / script.name).unlink()  # It may be a link, and an editor may have given it CRLFs.
    (copy / script.name).write_bytes(script.read_bytes().replace(b"\r\n", b"\n"))
    for path in inputs:
        if os.path.isdir(path):
            shutil.copytree(path, copy / os.path.basename(path))
        else:
            shutil.copyfile(path, copy / os.path.basename(path))


def _find_answer(hdfs: Hdfs, name: str) -> Path | None:
    """Prefer the folder in the student's home, and then the one nearest the root."""
    found = [part.parent for part in hdfs.root.rglob("part-*") if part.parent.name == name]
    if hdfs.place(name) in found:
        return hdfs.place(name)
    return min(found, key=lambda folder: (len(folder.parts), folder), default=None)


def _why_no_answer(run: _Run, name: str) -> str:
    logs = list(run.hdfs.root.rglob(f"_*.failed/{LOG}"))
    if logs:
        first = min(logs, key=os.path.getmtime)
        job = replay(first.read_bytes().splitlines())
        if job.failure:
            return f"A job failed. {job.failure.error}"
    problem = (
        f"run.sh exited with status {run.status}, and left no parts in a folder {name} of HDFS."
    )
    return f"{problem} The last that it said:\n{run.printed}" if run.printed else problem


def _verdicts_in(folder: Path) -> list[Verdict]:
    """Return them in the order in which their checks ended."""
    files = sorted(folder.iterdir(), key=os.path.getmtime)
    structs = [json.loads(file.read_bytes()) for file in files]
    return [from_struct(Verdict, struct) for struct in structs]


def _joined(verdicts: list[Verdict]) -> Verdict:
    """The first job that fails decides.  The figures for a rubric are otherwise the first's."""
    if not verdicts:
        return Verdict([Finding("error", "run.sh started no streaming job.")])
    for number, verdict in enumerate(verdicts, 1):
        if not verdict.passed:
            verdict.name_its_job(f"Job {number} of run.sh")
            return verdict
    for verdict in verdicts[1:]:
        verdicts[0].warnings += verdict.warnings
    return verdicts[0]


def check_before_running(job: Job, run_job: RunJob) -> None:
    """In a job that the script has started.  Raise if the check has failed, now or before."""
    folder = Path(os.environ[VERDICTS])
    if _all_have_passed(folder):
        unfinished = folder.with_name(f"verdict-{os.getpid()}")  # Two jobs may run at once.
        unfinished.write_text(check(job, run_job).json(), encoding="utf-8")
        unfinished.rename(folder / os.urandom(8).hex())
    if not _all_have_passed(folder):
        raise MapReduceError("The check has failed.")


def _all_have_passed(folder: Path) -> bool:
    return all(verdict.passed for verdict in _verdicts_in(folder))
