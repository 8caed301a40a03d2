"""How servers start (forked, plain or reused), and jobs whose records are costly or deadly."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

from mapreduce import MapReduce, MapReduceError, mapreduce, run_job
from mrlib.application.classes import Classes
from mrlib.job.config import Settings

import jobs
from support import (
    APPLICATIONS,
    MASTER,
    TEXT,
    alive,
    cli,
    events,
    lines,
    only_first_is_quick,
    outcomes,
    outcomes_logged,
    parts,
    pids_in,
    posix_only,
    program,
    python,
    read_until,
    run,
    started,
    wait_until,
    with_hook,
    write,
    write_job,
    write_source,
)


def has_a_warm_parent():
    if sys.platform != "linux":
        return False
    major, minor = re.findall(r"\d+", os.uname().release)[:2]
    return (int(major), int(minor)) >= (5, 3)


linux_only = pytest.mark.skipif(not has_a_warm_parent(), reason="A warm parent needs Linux 5.3")

WAITS = """
    def map(self, key, value):
        os.write(2, b"waiting below %d\\n" % os.getppid())
        while not os.path.exists("go"):
            time.sleep(0.01)
        yield value, 1
"""


def in_a_mapper(function):
    result = mapreduce(1, 1, storage="files").run(
        MapReduce.items([0]), lambda text, doc_id: [(0, function())], lambda values: values[0]
    )
    return dict(result.pairs())[0]


@pytest.fixture
def forking(monkeypatch):
    monkeypatch.delenv("MAPREDUCE_FORK", raising=False)


@linux_only
def test_one_parent_serves_a_programs_jobs_unless_it_is_turned_off(forking, monkeypatch):
    assert in_a_mapper(os.getppid) == in_a_mapper(os.getppid) != os.getpid()
    assert in_a_mapper(os.getpid) != in_a_mapper(os.getpid)
    monkeypatch.setenv("MAPREDUCE_FORK", "0")
    assert in_a_mapper(os.getppid) == os.getpid()


@posix_only
@pytest.mark.slow
def test_a_server_has_the_environment_folder_limits_and_streams_of_that_moment(forking):
    script = """
        import os, random, resource, sys
        from mapreduce import MapReduce, mapreduce
        def mapper(text, doc_id):
            print("from", os.environ.get("COLOUR"))
            facts = os.environ.get("COLOUR"), os.path.basename(os.getcwd()), os.umask(0o22)
            yield (*facts, resource.getrlimit(resource.RLIMIT_NOFILE)[0]), random.random()
        def look():
            result = mapreduce(1, 1, storage="files").run(MapReduce.items([0]), mapper, sum)
            print(*result.pairs())
        os.umask(0o22)
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (250, hard))
        look()
        os.dup2(os.open("errors", os.O_WRONLY | os.O_CREAT), 2); look()
        os.environ["COLOUR"] = "red"; look()
        os.mkdir("there"); os.chdir("there"); look()
        os.umask(0o77); look()
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, hard)); look()
    """
    done = python(write_source("job.py", script))
    facts, draws = zip(*map(eval, done.stdout.splitlines()), strict=True)
    assert facts == (
        (None, "here", 0o22, 250),
        (None, "here", 0o22, 250),
        ("red", "here", 0o22, 250),
        ("red", "there", 0o22, 250),
        ("red", "there", 0o77, 250),
        ("red", "there", 0o77, 200),
    )
    assert len(set(draws)) == 6
    assert done.stderr == "from None\n"
    assert Path("errors").read_text() == "from None\n" + "from red\n" * 4


def test_a_file_that_a_class_holds_is_flushed():
    methods = "log = open('log', 'a')\ndef map(self, key, value): print(value, file=self.log)"
    cli(write_job(methods), "-N1")
    assert Path("log").read_text() == "a a\n"


@linux_only
@pytest.mark.slow
def test_a_parent_that_is_killed_while_it_starts_costs_no_attempt(forking, storage):
    hook = (
        "import os, sys\nsys.orig_argv[-1].endswith('warm_parent.py') and os.kill(os.getpid(), 9)"
    )
    config = write_job("def map(self, key, value): yield value, 1", "a\n")
    cli(config, "-N1", "--storage", storage, env=with_hook(hook))
    assert lines() == ["a\t1"]
    assert outcomes_logged() == ["won", "won"]


@linux_only
def test_a_python_that_cannot_start_is_blamed_for_the_store(forking):
    hook = "import os, sys\nsys.orig_argv[-1].endswith('warm_parent.py') and os._exit(5)"
    done = cli(write_job(WAITS), "--storage=store", env=with_hook(hook), status=1)
    assert re.search("While starting, the key-value store .* forks servers has ended", done.stderr)


@linux_only
def test_the_job_goes_on_when_the_parent_dies(forking):
    with started(*MASTER, write_job(WAITS, "a\nb\n"), "-N1", "--map-tasks=2") as master:
        parent = int(re.search(r"below (\d+)", read_until(master, "below"))[1])
        assert parent != master.pid
        os.kill(parent, signal.SIGKILL)
        write("go", "")
        assert master.wait() == 0
    assert lines() == ["a\t1", "b\t1"]
    assert outcomes_logged() == ["won", "won", "won"]


@linux_only
@pytest.mark.parametrize("reuse", only_first_is_quick("--no-reuse-workers", "--reuse-workers"))
def test_nothing_outlives_a_killed_master(forking, reuse):
    with started(*MASTER, write_job(WAITS), "-N1", reuse) as master:
        said = read_until(master, "below")
        master.kill()
    parent = int(re.search(r"below (\d+)", said)[1])
    wait_until(lambda: not alive({parent, *pids_in(said)}))
    write("go", "")
    cli("App/config.properties", "-N1")


LOADS = """
    loaded = []
    def before_map(self):
        assert not hasattr(self, "is_used")
        self.is_used = True
        if not self.loaded:
            self.loaded.append("model")
            self.count("loads")
    def map(self, key, value):
        return [(word, 1) for word in value.split()]
"""


def test_reused_servers_keep_globals_and_get_a_new_instance_for_each_task(storage):
    config = write_job(LOADS, TEXT, f"map_tasks=6\nstorage={storage}")
    cli(config)
    plain, loads = parts(), events()[-1]["counters"]["loads"]
    said = cli(config, "--reuse-workers").stderr
    assert (parts(), loads) == (plain, 6) and events()[-1]["counters"]["loads"] <= 2
    assert not alive(pids_in(said))


@pytest.mark.slow
def test_a_reused_server_that_fails_is_replaced():
    faults = "kill:map:1,tear:map:2,drop:map:3,hang:map:4"
    options = {"N": 1, "map_tasks": 7, "reuse_workers": True, "task_timeout": 1}
    result = run(jobs.Count, TEXT, faults=faults, **options)
    assert sum(count for _, count in result.pairs()) == result.counters["map_output_records"] == 200
    assert len({attempt.pid for attempt in result.attempts if attempt.phase == "map"}) == 5


DEADLY = """
    def map(self, key, value):
        if value == "7":
            {}
        yield "sum", int(value)
"""
NUMBERS = "".join(f"{number}\n" for number in range(1, 10))
CRASH = "__import__('ctypes').string_at(0)" if os.name == "posix" else "os._exit(3)"


@pytest.mark.parametrize("how", [CRASH, "os._exit(3)", "time.sleep(600)"])
@pytest.mark.slow
def test_a_record_that_crashes_or_hangs_its_mapper_is_named_and_can_be_skipped(how):
    timeout = 1 if "sleep" in how else 120
    config = write_job(DEADLY.format(how), NUMBERS, f"N=1\nmax_attempts=3\ntask_timeout={timeout}")
    said = cli(config, status=1).stderr
    assert re.search(r"both ended in map on line 7 of input.txt: '7'\n.*skip_bad_records", said)
    assert "line 7 of input.txt" in cli(config, "--skip-bad-records=1").stderr
    assert lines() == ["sum\t38"]


def test_a_crash_counts_though_a_fault_was_planned_for_its_attempt():
    config = write_job(DEADLY.format("os._exit(3)"), NUMBERS, "N=1\nmax_attempts=3")
    cli(config, "--skip-bad-records=1", "--faults=kill:map:0")
    assert lines() == ["sum\t38"]


@pytest.mark.slow
@pytest.mark.parametrize("how", [CRASH, "time.sleep(600)"])
def test_a_deadly_record_is_skipped_on_dask(how):
    pytest.importorskip("distributed")
    config = write_job(DEADLY.format(how), NUMBERS, "N=1\nmax_attempts=3\ntask_timeout=3")
    cli(config, "--skip-bad-records=1", "--engine=dask")
    assert lines() == ["sum\t38"]


@pytest.mark.slow
def test_deadly_records_count_against_the_limit():
    config = write_job(DEADLY.format("os._exit(3)"), "7\n1\n7\n", "N=1\nmax_attempts=3")
    assert "skip_bad_records" in cli(config, "--skip-bad-records=1", status=1).stderr
    cli(config, "--skip-bad-records=2")
    assert lines() == ["sum\t1"]


def test_deaths_on_different_records_skip_none():
    methods = """
        def map(self, key, value):
            if not os.path.exists(value):
                os.mkdir(value), os._exit(3)
    """
    said = cli(write_job(methods, NUMBERS), "-N1", "--skip-bad-records=9", status=1).stderr
    assert "has had its 4 attempts" in said and "both ended" not in said


@pytest.mark.slow
def test_injected_faults_never_cost_a_record():
    result = run(jobs.Total, NUMBERS, N=1, chaos=0.9, seed=3, skip_bad_records=9, task_timeout=1)
    assert len(outcomes(result, "map")) > 1 and [total for _, total in result.pairs()] == [45]


def test_pairs_alone_are_written_and_can_be_chained(storage):
    result = run(jobs.Count, "a b a\n", output_format="pairs", storage=storage, output="typed")
    assert dict(result.pairs()) == {"a": 2, "b": 1} and not parts("typed")
    assert dict(run(jobs.Double, input=result, engine="inline").pairs()) == {"a": 4, "b": 2}
    with pytest.raises(MapReduceError, match="output_format=pairs"):
        run(jobs.Count, input="typed", engine="inline")


@pytest.mark.parametrize("kind", ["lines", "items"])
@pytest.mark.slow
def test_progress_follows_the_records_and_keys_that_are_done(kind):
    shares = {"map": set(), "reduce": set()}

    def listen(event, job):
        if job.steps and (phase := job.step.current):
            for attempt in phase.running.values():
                shares[phase.phase].add(phase.bytes_done(attempt) / phase.sizes[0])

    words = list("abcd")
    source = MapReduce.items(words) if kind == "items" else write("in", "\n".join(words))
    settings = Settings.of({"input": source, "output": "Output", "N": 1, "pace": 0.45})
    run_job(settings.job(Classes.of(jobs.Count)), listen)
    for seen in shares.values():
        assert len({share for share in seen if 0.1 < share < 0.9}) >= 2


@pytest.mark.parametrize("fork", ["0", "1"])
@pytest.mark.slow
def test_an_included_application_resumes_however_its_servers_start(fork, monkeypatch):
    monkeypatch.setenv("MAPREDUCE_FORK", fork)
    job = APPLICATIONS / "WordCount" / "config.properties", "-N1", "--output=Output"
    with started(*MASTER, *job, "--faults=hang:reduce:0") as master:
        read_until(master, r"reducer 0 \(pid")
        master.kill()
        master.stderr.read()  # which ends when its servers have
    assert "Warning" not in cli(*job, "--resume").stderr and events(kind="task_kept")


@linux_only
def test_importing_starts_no_process_and_opens_no_file(forking):
    assert python(program("imports.py")).stdout == "[]\n"


@linux_only
def test_a_suspended_parent_ends_with_its_master(forking):
    with started(*MASTER, write_job(WAITS), "-N1") as master:
        parent = int(re.search(r"below (\d+)", read_until(master, "below"))[1])
        os.kill(parent, signal.SIGSTOP)
        master.kill()
    wait_until(lambda: not alive({parent}))
    write("go", "")
    cli("App/config.properties", "-N1")
