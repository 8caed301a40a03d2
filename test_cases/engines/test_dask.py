"""engine=dask, on a real scheduler and two workers that listen on loopback."""

import os
import re
import signal
import socket
import sys
from contextlib import ExitStack
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

import pytest

from mapreduce import JobResult, MapReduce, MapReduceError
from mrlib.engines import dask_engine

import jobs
from support import (
    APPLICATIONS,
    COUNT,
    MASTER,
    ROOT,
    TEXT,
    alive,
    cli,
    events,
    lines,
    outcomes_logged,
    parts,
    pids_in,
    posix_only,
    python,
    read_until,
    started,
    wait_until,
    write,
    write_job,
)

needs_dask = pytest.mark.skipif(not find_spec("distributed"), reason="the dask extra is missing")


@pytest.fixture
def without_toolkit():
    return None


@pytest.fixture
def cluster(tmp_path, without_toolkit):
    """Yield the scheduler's address, the workers by theirs, and the scheduler itself."""

    def dask(folder, *arguments):
        (tmp_path / folder).mkdir()
        toolkit = "" if arguments[0] == without_toolkit else str(ROOT)
        environment = {**os.environ, "PYTHONPATH": toolkit, "TMPDIR": str(tmp_path / folder)}
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        program = sys.executable, "-m", "dask", *arguments, *local
        process = stack.enter_context(started(*program, cwd=tmp_path / folder, env=environment))
        return process

    with ExitStack() as stack:
        scheduler = dask("scheduler", "scheduler", "--port", "0")
        address = re.search(r"Scheduler at: +(\S+)", read_until(scheduler, "Scheduler at"))[1]
        processes = [
            dask(name, "worker", address, "--no-nanny", "--nthreads", "2") for name in "ab"
        ]
        logs = [read_until(process, "Registered to") for process in processes]
        names = [re.search(r"Start worker at: +(\S+)", log)[1] for log in logs]
        yield address, dict(zip(names, processes, strict=True)), scheduler


@needs_dask
@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_answer(cluster, storage):
    address, workers, _ = cluster
    write("helper.py", "from deeper import split")
    write("deeper.py", "split = str.split")
    methods = """
        def map(self, key, value):
            import helper
            while not os.path.exists(self.params["go"]):
                time.sleep(0.01)
            return [(word, 1) for word in helper.split(value)]
    """
    config = write_job(methods, TEXT, f"N=3\nstorage={storage}\nparam.go={Path('go').resolve()}")
    dask = "--engine", "dask", "--scheduler", address
    with started(*MASTER, config, *dask, "--faults", "tear:reduce:0,kill:reduce:1") as master:
        narration = read_until(master, r"mapper \d \(pid", times=3)
        workers[re.search(r"on (tcp://[\d.:]+)", narration)[1]].kill()
        Path("go").touch()
        narration += master.stderr.read()
        assert master.wait() == 0, narration
    assert len(re.findall(r"mapper \d \(pid", narration)) > 3
    assert not alive(pids_in(narration))
    assert re.search(r"mapper \d \(pid \d+\) died: its Dask worker \S+ was lost", narration)
    assert ("map", "died") in [(a.phase, a.outcome) for a in JobResult("Output").attempts]

    cli(config, "--output", "local")
    assert parts() == parts("local")
    assert events()[-1]["counters"] == events("local")[-1]["counters"]


@needs_dask
@pytest.mark.slow
def test_an_abandoned_attempt_is_ended(cluster):
    config = write_job("def map(self, key, value): time.sleep(600)")
    with started(*MASTER, config, "--engine", "dask", "--scheduler", cluster[0], "-N1") as master:
        narration = read_until(master, r"mapper 0 \(pid")
        master.kill()
        wait_until(lambda: not alive(pids_in(narration)))
    cli(write_job(COUNT))


@needs_dask
@pytest.mark.slow
def test_every_kind_of_job_runs_on_a_client(cluster, storage):
    from distributed import Client

    with Client(cluster[0], set_as_default=False) as client:
        dask = {"engine": "dask", "scheduler": client, "storage": storage, "N": 2}
        steps = MapReduce.steps(jobs.Count, map_tasks=3).then(jobs.Double, reducers=0)
        result = MapReduce.run(steps, input=MapReduce.items(["a b", "a"]), **dask)
        assert dict(result.pairs()) == {"a": 4, "b": 2}
    config = APPLICATIONS / "Streaming"
    flags = "--output=Output", "--storage", storage, "--input", write("in.txt", "a b a\n")
    cli(config, *flags, "--engine=dask", "--scheduler", cluster[0], "--kill-random")
    assert sorted(lines()) == ["a\t2", "b\t1"]


@needs_dask
@pytest.mark.slow
def test_a_cluster_with_another_python_or_no_workers(cluster, monkeypatch):
    def refusal():
        with pytest.raises(MapReduceError) as caught:
            MapReduce.run(jobs.Count, input=write("in", "a"), engine="dask", scheduler=cluster[0])
        return str(caught.value)

    monkeypatch.setattr(dask_engine, "_PROBE", dask_engine._PROBE.replace("%d.%d", "%d.%d9"))
    assert re.search(r"The Dask worker \S+ has Python 3.\d+9 .* They must match", refusal())
    for worker in cluster[1].values():
        worker.kill()
        worker.wait()
    read_until(cluster[2], "Remove worker", times=2)
    monkeypatch.setattr(dask_engine, "WORKERS_SECONDS", 1)
    assert "has no workers" in refusal()


@needs_dask
@pytest.mark.slow
def test_a_local_cluster_from_a_script_with_no_guard():
    write("in.txt", "a a b\n")
    script = (
        "from mapreduce import mapreduce\n"
        "print('once')\n"
        "master = mapreduce(2, 2, engine='dask', kill_random=True)\n"
        "master.run('in.txt', lambda text, _: [(word, 1) for word in text.split()], sum)\n"
    )
    done = python(write("script.py", script))
    assert (done.stdout, done.stderr) == ("once\n", "")
    assert lines() == ["a\t2", "b\t1"]
    assert outcomes_logged().count("died") == 2


@needs_dask
@pytest.mark.skipif(any(distributions(name="mapreduce-xmlrpc")), reason="the toolkit is installed")
@pytest.mark.parametrize("without_toolkit", ["scheduler", "worker"])
@pytest.mark.slow
def test_a_cluster_without_the_toolkit(cluster, without_toolkit):
    done = cli(write_job(COUNT), "--engine", "dask", "--scheduler", cluster[0], status=1)
    assert f"The toolkit is not installed on the Dask {without_toolkit}" in done.stderr


@needs_dask
@pytest.mark.slow
def test_an_unreachable_scheduler():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and never listens
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        done = cli(write_job(COUNT), "--engine", "dask", "--scheduler", address, status=1)
    assert f"Cannot reach the Dask scheduler at {address}" in done.stderr


@needs_dask
@pytest.mark.slow
def test_a_cluster_that_scales_from_0(tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=0, **local) as cluster, Client(cluster) as client:
        cluster.adapt(minimum=0, maximum=1)
        options = {"engine": "dask", "scheduler": client, "output": "Output", "N": 1}
        MapReduce.run(jobs.Count, input=write("in", "a a\n"), **options)
    assert lines() == ["a\t2"]


@needs_dask
def test_a_scheduler_with_tls_is_told_where_the_certificates_go():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tls://127.0.0.1:{ours.getsockname()[1]}"
        done = cli(write_job(COUNT), "--engine", "dask", "--scheduler", address, status=2)
    assert "distributed.comm.tls" in done.stderr


def test_a_missing_extra():
    hide = "import sys, mapreduce; sys.modules['distributed'] = None; mapreduce.MapReduce.main()"
    done = python("-c", hide, write_job(COUNT), "--engine", "dask", status=2)
    assert 'pip install ".[dask]"' in done.stderr


@needs_dask
def test_a_jobs_own_cluster_listens_on_no_port():
    methods = """
        def map(self, key, value):
            import psutil
            sockets = psutil.Process(int(self.params["master"])).net_connections()
            yield "ports", sum(each.status == "LISTEN" for each in sockets)
    """
    config = write_job(methods)
    launch = "import os, sys, mapreduce; mapreduce.MapReduce.main([*sys.argv[1:], f'{}'])"
    python("-c", launch.format("--param=master={os.getpid()}"), config, "--engine=dask")
    assert lines() == ["ports\t0"]


OUTSIDE = """
    AT_IMPORT = os.environ["FIRST"]

    def map(self, key, value):
        yield self.AT_IMPORT + os.environ["RATE"] + open("rates.txt").read(), 1
"""


@needs_dask
@pytest.mark.slow
def test_a_cluster_sees_the_masters_environment_and_files(cluster, tmp_path):
    address, _, _ = cluster
    write("rates.txt", "c")
    for worker in "ab":
        write(tmp_path / worker / "rates.txt", "the worker's")
    flags = "--engine=dask", f"--scheduler={address}"
    cli(write_job(OUTSIDE), *flags, env={**os.environ, "FIRST": "a", "RATE": "b"})
    assert lines() == ["abc\t1"]


@needs_dask
@posix_only
@pytest.mark.slow
def test_a_worker_that_is_suspended_as_the_job_starts_is_left_out(cluster):
    address, workers, _ = cluster
    next(iter(workers.values())).send_signal(signal.SIGSTOP)
    cli(write_job(COUNT), "--engine=dask", f"--scheduler={address}", timeout=60)
    assert lines() == ["a\t2"]
