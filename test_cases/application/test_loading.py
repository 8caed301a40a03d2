"""The user's code in a worker and in its children, and the work folder on awkward disks."""

import errno
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from mapreduce import MapReduceError
from mrlib.output import disk, workspace

import jobs
from support import (
    events,
    lines,
    only_first_is_quick,
    posix_only,
    program,
    python,
    run,
    write,
    write_source,
)

WITH_A_POOL = """
    import functools, multiprocessing
    from typing import NamedTuple
    from mapreduce import Mapper, MapReduce, Reducer, mapreduce

    class Box(NamedTuple):
        number: int

    def square(number):
        return number * number

    @functools.cache
    def boxed(number):
        return Box(square(number))

    def apply(function, text):
        numbers = [int(word) for word in text.split()]
        if HOW == "joblib":
            from joblib import Parallel, delayed
            # In no program can joblib send a cached function of the script.
            function = getattr(function, "__wrapped__", function)
            return Parallel(n_jobs=2)(delayed(function)(number) for number in numbers)
        with multiprocessing.get_context(HOW).Pool(1) as pool:
            return pool.map_async(function, numbers).get(timeout=60)

    class Squares(Mapper, Reducer):
        def map(self, key, value):
            # The second came by value, and has the name of the first.
            for function in square, self.params["function"]:
                yield "sum", sum(apply(function, value)) / 2
        def reduce(self, key, values):
            yield key, int(sum(values))

    def plain(text, doc_id):
        return [("sum", number) for number in apply(square, text)]

    def plain_with_a_class(text, doc_id):
        return [("sum", box.number) for box in apply(boxed, text)]

    def total(values):
        return sum(values)

    OPTIONS = {"storage": "files", "max_attempts": 1}
    print("top level")
"""

LAUNCHES = {
    "class": "MapReduce.run(Squares, input='in', output='Output', N=1, "
    "params={'function': square}, **OPTIONS)",
    "plain": "mapreduce(1, 1, **OPTIONS).run('in', plain, total)",
    "both": "mapreduce(1, 1, **OPTIONS).run('in', plain_with_a_class, total)",
}


@pytest.mark.parametrize("kind", only_first_is_quick(*LAUNCHES))
@pytest.mark.parametrize(
    "how",
    [
        "spawn",
        pytest.param("fork", marks=[posix_only, pytest.mark.slow]),
        pytest.param("forkserver", marks=[posix_only, pytest.mark.slow]),
        pytest.param("joblib", marks=pytest.mark.slow),
    ],
)
def test_a_pool_inside_map_runs_a_function_of_an_unguarded_script(how, kind, monkeypatch):
    monkeypatch.delenv("TMPDIR")  # which may be too long a path for the fork server's socket
    if how == "joblib" and not find_spec("joblib"):
        pytest.skip("joblib is missing")
    write("in", "1 2 3\n")
    source = f"{WITH_A_POOL}\n    HOW = {how!r}\n    {LAUNCHES[kind]}\n"
    done = python(write_source("script.py", source))
    assert lines() == ["sum\t14"]
    if kind == "plain":  # Neither the worker nor its children run the script.
        assert "top level" not in done.stderr


IN_A_PACKAGE = """
    from mapreduce import Mapper, MapReduce, mapreduce
    from .util import WORD

    class Job(Mapper):
        def map(self, key, value):
            yield WORD, 1

    def mapper(text, doc_id):
        from ..shared import OTHER
        return [(OTHER, 1)]

    if __name__ == "__main__":
        MapReduce.run(Job, input="in", output="Output", N=1, engine="dask")
        mapreduce(1, 1, engine="dask", storage="files").run("in", mapper, sum, "Plain")
"""


@pytest.mark.skipif(not find_spec("distributed"), reason="the dask extra is missing")
@pytest.mark.slow
def test_a_script_in_a_package_takes_the_package_to_dask():
    write("in", "a\n")
    write("pkg/__init__.py", "")
    write("pkg/shared.py", "OTHER = 'other'")
    write("pkg/week1/util.py", "WORD = 'word'")
    write_source("pkg/week1/job.py", IN_A_PACKAGE)
    python("-m", "pkg.week1.job")
    assert (lines(), lines("Plain")) == (["word\t1"], ["other\t1"])


def test_from_task_to_task_globals_last_and_the_instance_is_new():
    write("helper.py", "tasks = 0")
    done = python(program("reused.py"))
    assert done.stdout.splitlines() == ["(1, 1, 1, 1)", "(1, 2, 2, 2)"]


def test_a_name_that_differs_by_case_from_a_module_of_pythons_is_allowed():
    source = """
        import os

        def isfile_ignoring_case(path):
            folder, name = os.path.split(path)
            return name.lower() in [other.lower() for other in os.listdir(folder)]

        os.path.isfile = isfile_ignoring_case
        import mrlib
    """
    write("Queue.py", "")  # In some builds of Python, select is built in and cannot be hidden.
    python(write_source("Select.py", source))


def fail_after_the_map():
    """Run a job whose reducer raises, and return the message."""
    write("input.txt", "a\nb\n")
    with pytest.raises(MapReduceError) as caught:
        run(jobs.Count, input="input.txt", reducer=jobs.FailsUntilMended)
    return str(caught.value)


def resume():
    write("mended", "")
    run(jobs.Count, input="input.txt", reducer=jobs.FailsUntilMended, resume=True)


def assert_resuming_keeps_the_map():
    resume()
    assert [event["phase"] for event in events(kind="task_kept")].count("map") == 2


def refuse_renames(patch, is_refused):
    """Be a virus scanner.  is_refused(source, target) says which renames it is in the way of."""
    rename = Path.rename

    def scanned(source, target):
        if is_refused(source, target):
            raise PermissionError(errno.EACCES, "Access is denied")
        return rename(source, target)

    patch.setattr(Path, "rename", scanned)
    patch.setattr(workspace, "RENAME_PAUSE", 0)


def test_work_that_cannot_be_moved_is_kept_where_it_is(monkeypatch):
    with monkeypatch.context() as patch:
        refuse_renames(patch, lambda source, target: target.name == "work")
        message = fail_after_the_map()
    (folder,) = Path.cwd().glob(".Output.work-*")
    assert f"is kept in {folder}" in message
    assert events("_Output.failed")[-1]["event"] == "job_failed"
    assert_resuming_keeps_the_map()


def test_kept_work_is_moved_to_the_folder_for_failures():
    space = workspace.Workspace(Path("Output").resolve())
    space.open(resume=False, is_shared=False)
    write(space.folder / "below" / "file", "12345")
    space.keep_work()
    space.close(is_needed=False)
    assert Path("_Output.failed/_job/work/below/file").read_text() == "12345"


def test_work_that_cannot_be_moved_back_is_not_removed(monkeypatch):
    fail_after_the_map()
    with monkeypatch.context() as patch:
        refuse_renames(patch, lambda source, target: source.name == "work")
        with pytest.raises(MapReduceError, match="Cannot resume.*Is a file in it open"):
            resume()
    assert_resuming_keeps_the_map()


def test_an_old_output_that_cannot_be_put_back_is_left_for_the_next_run(monkeypatch):
    run(jobs.Total, "1\n", engine="inline")
    with monkeypatch.context() as patch:
        patch.setattr(disk, "exchange", lambda first, second: False)
        refuse_renames(patch, lambda source, target: target.name == "Output")
        with pytest.raises(MapReduceError):
            run(jobs.Total, "2\n", engine="inline")
    with pytest.raises(MapReduceError):
        run(jobs.Total, "oops\n", engine="inline")
    assert lines() == ["total\t1"]


@posix_only
def test_a_disk_without_locks_is_named_and_costs_no_work(monkeypatch):
    def no_locks(file, how):
        raise OSError(errno.ENOLCK, "No locks available")

    fail_after_the_map()
    with monkeypatch.context() as patch:
        patch.setattr("fcntl.flock", no_locks)
        with pytest.raises(MapReduceError, match=r"Cannot lock.*\(NFS\).*own disk"):
            resume()
    assert_resuming_keeps_the_map()


@posix_only
def test_no_empty_folder_is_left_where_an_open_file_keeps_its_folder(monkeypatch):
    Path("work").mkdir()
    lock = disk.try_lock(Path("work"))
    rmtree = shutil.rmtree

    def as_on_nfs(folder, **how):
        rmtree(folder, **how)
        if not lock.closed:
            folder.mkdir()

    monkeypatch.setattr(shutil, "rmtree", as_on_nfs)
    disk.remove_locked(Path("work"), lock)
    assert os.listdir() == []


@posix_only
def test_on_macos_the_drives_cache_is_emptied_before_and_after_the_swap(monkeypatch):
    space = workspace.Workspace(Path("Output").resolve())
    space.open(resume=False, is_shared=False)
    calls = []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr("fcntl.F_FULLFSYNC", 51, raising=False)
        patch.setattr("fcntl.fcntl", lambda _, what: calls.append((what, space.output.exists())))
        space.publish(durably=True)
    space.close(is_needed=False)
    assert calls == [(51, False), (51, True)]
