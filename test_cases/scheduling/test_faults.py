"""Every failure in the paper, for real, with the same answer."""

import os
import re
import shlex
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from mapreduce import MapReduceError

import jobs
from support import (
    COUNT,
    MASTER,
    TEXT,
    alive,
    cli,
    events,
    lines,
    outcomes,
    outcomes_logged,
    parts,
    pids_in,
    posix_only,
    read_until,
    run,
    started,
    wait_until,
    write,
    write_job,
)


def assert_as_without_faults(result, text=TEXT, **options):
    calm = run(jobs.Count, text, output="calm", engine="inline", **options)
    assert parts(result.output) == parts("calm")
    assert result.counters == calm.counters


def test_every_kind_of_fault_in_each_phase(storage):
    kinds = {
        "kill": ["died", "won"],
        "tear": ["died", "won"],
        "hang": ["hung", "won"],
        "slow": ["won"],
    }
    write("input.txt", TEXT)

    def strike(phase):
        faults = [f"{kind}:{phase}:{task}" for task, kind in enumerate(kinds)]
        options = {"input": "input.txt", "N": 5, "storage": storage, "task_timeout": 3}
        return run(jobs.Count, output=phase, faults=faults, **options)

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(strike, ["map", "reduce"]))
    for phase, result in zip(["map", "reduce"], results, strict=True):
        assert [outcomes(result, phase, task) for task in range(5)] == [*kinds.values(), ["won"]]
        assert len(result.attempts) == 13
        assert_as_without_faults(result, N=5, storage=storage)


def test_the_kill_switch_costs_one_attempt_a_phase_even_with_no_input(storage):
    result = run(jobs.Count, "", N=1, kill_random=True, storage=storage)
    assert outcomes(result, "map") == outcomes(result, "reduce") == ["died", "won"]


@pytest.mark.slow
def test_the_printed_flags_repeat_a_run():
    def deaths():
        ended = events(kind="attempt_ended")
        return {(end["phase"], end["task"]) for end in ended if end["outcome"] == "died"}

    config = write_job(COUNT, config="N=4")
    flags = re.search("To repeat them: (.*)", cli(config, "--kill-random").stderr)[1]
    first = deaths()
    cli(config, *shlex.split(flags))
    assert deaths() == first and len(first) == 2


def test_a_mapper_that_dies_halfway(storage):
    text = TEXT + "halfway\n" + TEXT
    result = run(jobs.DiesHalfway, text, N=1, storage=storage, memory_mb=0.002)
    assert outcomes(result, "map") == ["died", "won"]
    assert_as_without_faults(result, text, N=1, storage=storage)


@pytest.mark.slow
def test_workers_that_exit_at_random(storage):
    result = run(jobs.ExitsAtRandom, TEXT, storage=storage, max_attempts=9)
    assert "died" in outcomes(result, "map") and "died" in outcomes(result, "reduce")
    assert_as_without_faults(result, storage=storage)


def test_attempts_are_bounded():
    done = cli(write_job("def map(self, key, value): os._exit(7)"), "--max-attempts", 2, status=1)
    assert "it exited with status 7.\nThat task has had its 2 attempts" in done.stderr


def test_a_failed_launch_is_replaced(monkeypatch):
    hook = "import os\nif not os.path.exists('tried'): os.mkdir('tried'); os._exit(1)"
    monkeypatch.setenv("PYTHONPATH", str(write("hooks/sitecustomize.py", hook).parent))
    result = run(jobs.Count, "a\n", N=1)
    assert outcomes(result, "map") == ["died", "won"]


REGEX = 're.match("(a+)+$", "a" * 99 + "b")'


@pytest.mark.parametrize("stuck", ["while True: pass", REGEX])
@pytest.mark.slow
def test_a_job_that_hangs_says_where(stuck):
    if stuck == REGEX and sys.platform == "win32":
        pytest.skip("Windows has no signal that could make a worker in a C call show its stack")
    config = write_job(f"def map(self, key, value):\n    {stuck}")
    done = cli(config, "-N1", "--task-timeout", 2, "--max-attempts", 1, "-q", status=1)
    assert "no progress for 2 s" in done.stderr and "raise task_timeout" in done.stderr
    assert f'File "App.py", line 5, in map\n    {stuck}' in done.stderr


@posix_only
@pytest.mark.slow
def test_a_stopped_worker_is_replaced():
    result = run(jobs.StopsOnce, "a\n", N=1, task_timeout=1.5)
    assert outcomes(result, "map") == ["hung", "won"]


@pytest.mark.slow
def test_a_long_task_that_makes_progress_is_left_alone():
    result = run(jobs.Plods, "a\n" * 30, N=1, task_timeout=1.5)
    assert outcomes(result, "map") == ["won"]


@pytest.mark.slow
def test_writing_the_regions_is_progress(storage):
    text = "".join(f"{number}\n" for number in range(400))
    result = run(jobs.WritesSlowly, text, N=1, task_timeout=2, storage=storage)
    assert outcomes(result, "map") == ["won"]


@pytest.mark.slow
def test_a_backup_beats_a_straggler(storage):
    text = TEXT + "stall\n"
    result = run(jobs.StallsOnce, text, N=3, backups=True, task_timeout=0, storage=storage)
    assert outcomes(result, "map", 2) == ["superseded", "won"]
    assert not alive(attempt.pid for attempt in result.attempts if attempt.pid)
    assert_as_without_faults(result, text, N=3, storage=storage)


def damage_to_files(change):
    def damage(folder):
        path = min(folder.glob("intermediate_file*"))
        path.write_bytes(change(path.read_bytes())) if change else path.unlink()

    return damage


def damage_to_store(statement):
    def damage(folder):
        with closing(sqlite3.connect(next(folder.rglob("*.sqlite3")))) as database, database:
            database.execute("PRAGMA journal_mode = TRUNCATE")  # the store holds the journal open
            database.execute(f"{statement} WHERE rowid = 1")

    return damage


DAMAGE = {
    "missing": ("files", damage_to_files(None)),
    "emptied": ("files", damage_to_files(lambda data: b"")),
    "cut short": ("files", damage_to_files(lambda data: data[:-1])),
    "corrupt": ("files", damage_to_files(lambda data: data.replace(b"w1", b"w2"))),
    "row missing": ("store", damage_to_store("DELETE FROM batches")),
    "row corrupt": ("store", damage_to_store("UPDATE batches SET groups = substr(groups, 1, 99)")),
}


@pytest.mark.parametrize(("storage", "damage"), DAMAGE.values(), ids=DAMAGE)
@pytest.mark.slow
def test_lost_map_output_is_made_again(storage, damage):
    result = run(jobs.Vandal, TEXT, reducers=1, storage=storage, params={"damage": damage})
    assert sorted(outcomes(result, "map")) == ["discarded", "won", "won"]
    assert_as_without_faults(result, reducers=1, storage=storage)


def test_bad_records_are_skipped_whole_listed_and_limited(storage, capsys):
    text = "1\n100 oops\n2\n3\nnope 1000\n4\n"
    result = run(jobs.Total, text, skip_bad_records=2, kill_random=True, storage=storage)
    assert list(result.pairs()) == [("total", 10)]
    warnings = capsys.readouterr().err.splitlines()
    assert len(warnings) == 2
    assert "line 5 of input.txt: 'nope 1000': ValueError" in warnings[1]
    with pytest.raises(MapReduceError, match="(?s)line 5 of .*more than skip_bad_records=1"):
        run(jobs.Total, text, skip_bad_records=1, storage=storage)


def test_a_counter_may_be_large(storage):
    assert run(jobs.BigCounter, "a\nb\n", storage=storage).counters["big"] == 4294967296


STUCK = f"""
    def map(self, key, value):
        if value == "stick":
            os.write(2, b"in the regex\\n")
            {REGEX}
        yield value, 1
"""


def test_a_killed_master_takes_a_worker_in_a_regex_and_its_children_along():
    if sys.platform == "darwin":
        pytest.skip("macOS cannot end an orphan inside a C call")
    child = "__import__('subprocess').Popen([sys.executable, '-c', 'import time; time.sleep(600)'])"
    methods = f"""
        def map(self, key, value):
            os.write(2, b"pid %d, pid %d: in the regex\\n" % (os.getpid(), {child}.pid))
            {REGEX}
    """
    with started(*MASTER, write_job(methods), "-N1") as master:
        narration = read_until(master, "in the regex")
        assert len(alive(pids_in(narration))) == 2  # so the narrated pid is the worker's own
    wait_until(lambda: not alive(pids_in(narration)))
    cli(write_job(COUNT), "--engine=inline")


@posix_only
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
@pytest.mark.slow
def test_the_masters_death_ends_everything(name, status, storage):
    if name == "SIGKILL" and sys.platform != "linux":
        pytest.skip("only Linux ends an orphan inside a C call")
    config = write_job(STUCK, "old\n", f"storage={storage}")
    cli(config, "--engine", "inline")
    write("stick.txt", "stick\nstick\n")

    def heed_ctrl_c():  # which a shell turns off for a command in the background
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with started(*MASTER, config, "--input", "stick.txt", preexec_fn=heed_ctrl_c) as master:
        narration = read_until(master, r"in the regex|mapper \d \(pid", times=4)
        assert len(alive(pids_in(narration))) == {"files": 2, "store": 4}[storage]
        master.send_signal(getattr(signal, name))
        assert master.wait(2) == status
        wait_until(lambda: not alive(pids_in(narration)), seconds=2)
        assert "Traceback" not in master.stderr.read()
    assert lines() == ["old\t1"]
    if name == "SIGKILL":
        assert list(Path().glob(".Output.work-*"))
        cli(config, "--engine", "inline")  # and the fixture sees that this has cleared it


@posix_only
@pytest.mark.parametrize("service", ["key-value store", "Data Service"])
@pytest.mark.slow
def test_a_services_death_fails_the_job_and_names_it(service):
    config = write_job(STUCK, "old\n", "storage=store")
    cli(config, "--engine", "inline")
    write("App/input.txt", "stick\n")
    with started(*MASTER, config) as master:
        narration = read_until(master, "in the regex")
        os.kill(int(re.search(rf"{service} \(pid (\d+)", narration)[1]), signal.SIGKILL)
        assert master.wait(20) == 1
        assert re.search(f"The {service} .* died", master.stderr.read())
    assert lines() == ["old\t1"]
    assert not alive(pids_in(narration))


def test_only_the_same_error_on_the_same_record_counts_as_failing_twice():
    methods = """
        def map(self, key, value):
            for line, error in ("a", KeyError), ("a", ValueError), ("b", ValueError):
                mark = line + error.__name__
                if value == line and not os.path.exists(mark):
                    os.mkdir(mark)
                    raise error("x is lost: y")
            yield value, 1
    """
    cli(write_job(methods, "a\nb\n"), "-N1")
    ends = outcomes_logged()
    assert ends == ["error", "error", "error", "won", "won"]


@posix_only
@pytest.mark.slow
def test_a_death_is_noticed_though_an_escaped_child_holds_the_connection():
    methods = """
        def map(self, key, value):
            if not os.path.exists("forked"):
                if os.fork():
                    while not os.path.exists("forked"):
                        time.sleep(0.01)
                    os._exit(1)
                os.setsid()
                os.close(1), os.close(2)
                os.mkdir("forked")
                while not os.path.exists("Output"):
                    time.sleep(0.05)
                os._exit(0)
            yield value, 1
    """
    with started(*MASTER, write_job(methods), "-N1", "-q", "--task-timeout=0") as master:
        assert master.wait() == 0
    assert outcomes_logged() == ["died", "won", "won"]
