"""A master and its workers, when things go wrong between them; and map_tasks."""

import os
import re
import signal
import sys
import threading
import time
from pathlib import Path

import pytest

from mapreduce import MapReduce, MapReduceError
from mrlib.output import disk, workspace

import jobs
from support import (
    COUNT,
    MASTER,
    TEXT,
    alive,
    cli,
    command,
    events,
    lines,
    only_first_is_quick,
    outcomes,
    outcomes_logged,
    parts,
    pids_in,
    posix_only,
    read_until,
    run,
    started,
    wait_until,
    with_hook,
    write,
    write_job,
)

WAITS = """
    def map(self, key, value):
        os.write(2, b"waiting\\n")
        while not os.path.exists("go"):
            time.sleep(0.01)
        yield value, 1
"""


def above_the_class(source):
    write("App.py", Path("App.py").read_text().replace("class App", f"{source}\nclass App"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("lambda *_: 1 / 0", "ZeroDivisionError: division by zero"),
        ("lambda *_: {'notes': None}", "cannot marshal None"),
    ],
)
def test_a_servers_own_mistake_is_a_fault_and_not_a_death(change, words):
    hook = f"from mrlib.worker.task import RunningTask; RunningTask.finish = {change}"
    done = cli(write_job(COUNT), "-N1", env=with_hook(hook), status=1)
    assert words in done.stderr and "died" not in done.stderr


def test_a_killed_mapper_with_children_is_noticed_as_a_death_and_they_end():
    methods = """
        def map(self, key, value):
            from concurrent.futures import ProcessPoolExecutor
            import tempfile
            tempfile.tempdir = "."  # for what a forkserver leaves behind
            with ProcessPoolExecutor(1) as pool:
                child = pool.submit(os.getpid).result()
                if not os.path.exists("died"):
                    open("died", "w").write(str(child))
                    os._exit(1)
            yield value, 1
    """
    cli(write_job(methods), "-N1", "--task-timeout", 100)
    assert outcomes_logged() == ["died", "won", "won"]
    wait_until(lambda: not alive([int(Path("died").read_text())]))


@pytest.mark.slow
def test_a_winner_ends_as_a_program_does_but_not_at_its_leisure():
    config = write_job("def map(self, key, value):\n    print(value, file=LOG)", "a\nb\n")
    above_the_class(
        "import atexit; LOG = open('log', 'a'); atexit.register(print, 'bye', file=LOG)"
    )
    cli(config, "-N1", "--reducers", 0)
    assert Path("log").read_text().split() == ["a", "b", "bye", "bye"]  # and the master's

    stays = "def map(self, k, v): __import__('threading').Timer(600, print).start()"
    assert not alive(pids_in(cli(write_job(stays), "-N1").stderr))


@posix_only
def test_a_segfault_shows_the_users_line():
    config = write_job("def map(self, key, value):\n    __import__('ctypes').string_at(0)")
    done = cli(config, "-q", "-N1", "--max-attempts", 1, status=1)
    assert re.search(r'signal 11 .*\n  File "App.py", line 5, in map\n +__import__', done.stderr)


@pytest.mark.slow
def test_importing_is_part_of_starting():
    config = write_job(COUNT)
    above_the_class("'mapper_server' in str(sys.orig_argv) and time.sleep(2.5)")
    cli(config, "-N1", "--task-timeout", 1, "--max-attempts", 1)
    assert lines() == ["a\t2"]


@posix_only
@pytest.mark.slow
@pytest.mark.parametrize("service", ["key-value store", "Data Service"])
def test_a_suspended_service_is_named_and_no_worker_is_blamed(service):
    with started(*MASTER, write_job(WAITS), "-N1", "--storage=store", "--task-timeout=2") as master:
        narration = read_until(master, "waiting")
        pid = int(re.search(rf"{service} \(pid (\d+)", narration)[1])
        os.kill(pid, signal.SIGSTOP)
        write("go", "")
        narration += master.stderr.read()
    assert f"The {service} (pid {pid}) has not answered" in narration
    assert "relaunched" not in narration and not alive(pids_in(narration))


@posix_only
@pytest.mark.slow
def test_time_that_everything_slept_is_not_counted():
    with started(
        *MASTER, write_job(WAITS), "-N1", "--task-timeout=2", "--max-attempts=1"
    ) as master:
        everyone = [master.pid, *pids_in(read_until(master, "waiting"))]
        for pid in everyone:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(2.5)  # the sleep itself is what is tested
        os.kill(master.pid, signal.SIGCONT)
        time.sleep(0.3)
        write("go", "")
        os.kill(everyone[1], signal.SIGCONT)
        assert master.wait() == 0, master.stderr.read()


def test_a_store_that_dies_while_starting():
    hook = "import os, sys\n'mrlib.storage.kv_store' in sys.orig_argv and os._exit(5)"
    plain = with_hook(hook) | {"MAPREDUCE_FORK": "0"}  # A fork would not run the hook.
    done = cli(write_job(COUNT), "--storage=store", env=plain, status=1)
    assert re.search(r"While starting, the key-value store .* exited with status 5", done.stderr)
    assert events("_Output.failed")[-1]["event"] == "job_failed"


@pytest.mark.parametrize("allowed", [0, 1])
def test_no_thread_can_be_started(allowed, monkeypatch):
    start, left = threading.Thread.start, [None] * allowed

    def limited(thread):
        if not left:
            raise RuntimeError("can't start new thread")
        start(left.pop() or thread)

    with monkeypatch.context() as patch, pytest.raises(MapReduceError, match="cannot start a thr"):
        patch.setattr(threading.Thread, "start", limited)
        run(jobs.Count, "a\n", N=1)
    assert events("_Output.failed")[-1]["event"] == "job_failed"


def test_every_reducer_starts_over_after_lost_map_output():
    result = run(jobs.Draws, "a\n", N=1, reducers=2, engine="inline")
    assert outcomes(result, "reduce") == ["discarded", "lost", "won", "won"]
    assert len(dict(result.pairs())) == 8 and len({draw for _, draw in result.pairs()}) == 1


def test_output_that_is_lost_again_and_again_ends_the_job():
    with pytest.raises(MapReduceError, match="(?s)mapper 0 was lost.*has had its 3 attempts"):
        run(jobs.AlwaysLoses, "a\n", N=1, max_attempts=3, engine="inline")


def test_a_file_saved_into_the_output_meanwhile_stays_and_so_does_the_answer():
    run(jobs.Count, "old\n", N=1, engine="inline")
    with pytest.raises(MapReduceError, match="(?s)notes.txt.*answer is kept in .*_Output.failed"):
        run(jobs.Saves, "new\n", N=1, engine="inline")
    assert Path("Output/notes.txt").read_text() == "mine"
    assert (lines(), lines("_Output.failed")) == (["old\t1"], ["new\t1"])


@pytest.mark.parametrize("failures", only_first_is_quick(99, 2))
def test_an_output_that_is_open_elsewhere_is_tried_again_and_then_kept(failures, monkeypatch):
    swap, left = workspace.Workspace._swap, [None] * failures

    def as_on_windows(self):
        if left:
            raise PermissionError(left.pop() or 13, "Access is denied")
        swap(self)

    monkeypatch.setattr(workspace.Workspace, "_swap", as_on_windows)
    monkeypatch.setattr(workspace, "RENAME_TRIES", 3)
    if failures < 3:
        run(jobs.Count, "a\n", engine="inline")
    else:
        with pytest.raises(MapReduceError, match="Is a file in it open"):
            run(jobs.Count, "a\n", engine="inline")
    assert lines("Output" if failures < 3 else "_Output.failed") == ["a\t1"]


def test_the_old_output_is_put_back_after_an_interrupted_swap(monkeypatch):
    run(jobs.Total, "1\n", engine="inline")
    Path(".Output.work-0123456789ab").mkdir()
    Path("Output").rename(".Output.work-0123456789ab/old")  # as a killed master leaves it
    with pytest.raises(MapReduceError):
        run(jobs.Total, "oops\n", engine="inline")
    assert lines() == ["total\t1"]

    def interrupted(source, target, rename=Path.rename):
        if source.name == "output" and not Path("Output").exists():
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(disk, "exchange", lambda first, second: False)
    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(jobs.Total, "2\n", engine="inline")
    assert lines() == ["total\t1"]


def test_the_output_is_forced_to_disk_before_it_replaces_the_old(monkeypatch):
    forced, fsync = [], os.fsync

    def noted(descriptor):
        forced.append((os.fstat(descriptor).st_ino, Path("Output").exists()))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", noted)
    run(jobs.Count, "a\n", engine="inline")
    files = [path for path in Path("Output").rglob("*") if path.is_file()]
    assert len(files) == 8 and {(path.stat().st_ino, False) for path in files} <= set(forced)


def test_printing_is_harmless_with_no_standard_streams():
    config = write_job("def map(self, key, value): print(value); yield value, 1")
    source = (
        "import os, sys, mapreduce; os.close(2); sys.stdout = sys.stderr = sys.__stderr__ = None"
    )
    source += f"; mapreduce.MapReduce.main([{config!r}])"
    command(sys.executable, "-c", source, env=with_hook(""))
    assert lines() == ["a a\t1"]


def test_map_tasks_run_n_at_a_time_and_give_the_same_bytes(storage):
    result = run(jobs.Count, TEXT, map_tasks=5, storage=storage, faults="kill:map:4")
    calm = run(jobs.Count, TEXT, output="calm", engine="inline", storage=storage)
    assert (parts(), result.counters) == (parts("calm"), calm.counters)
    maps = [attempt for attempt in result.attempts if attempt.phase == "map"]
    assert [attempt.task for attempt in maps] == [0, 1, 2, 3, 4, 4]
    assert max(sum(a.started <= b.started < a.ended for a in maps) for b in maps) == 2


@pytest.mark.slow
def test_two_thousand_tasks_stay_readable(capsys):
    items = MapReduce.items((number % 7, 1) for number in range(4000))
    options = {"input": items, "map_tasks": 2000, "engine": "inline", "quiet": False}
    result = run(jobs.Identity, reducer=jobs.Sum, **options)
    assert sum(total for _, total in result.pairs()) == 4000
    assert len(capsys.readouterr().err.splitlines()) < 50
    page = Path("Output/_job/report.html").read_text("utf-8")
    assert page.count("class=lane") == 3 and page.count("<tr>") < 50
    with pytest.raises(MapReduceError, match="from 1 to 10,000"):
        run(jobs.Count, map_tasks=10_001)


@pytest.mark.slow
def test_uneven_mappers_get_advice():
    config = write_job("def map(self, key, value): time.sleep(float(value))", "0\n0\n.8\n.8\n")
    assert "map_tasks=8 would share" in cli(config, "--engine=inline").stderr
    assert "map_tasks=8 would share" in Path("Output/_job/report.html").read_text("utf-8")
    assert "map_tasks" not in cli(write_job(COUNT), "--engine=inline").stderr
