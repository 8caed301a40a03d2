"""engine=dask on several hosts: network namespaces of our own, with no files in common."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest

from mapreduce import JobResult

from support import MASTER, ROOT, command, lines, read_until, started, write, write_job

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("distributed"), reason="the dask extra is missing"),
]

# These exist only inside the namespaces, whose bridge leads nowhere else.
ADDRESSES = {"master": "10.77.0.1", "a": "10.77.0.2", "b": "10.77.0.3"}


def namespace(host):
    return f"mapreduce-{os.getpid()}-{host}"


def ip(host, line):
    command("ip", "-n", namespace(host), *line.split())


def on(host, *program):
    return "ip", "netns", "exec", namespace(host), *program


@pytest.fixture
def network():
    with ExitStack() as stack:
        for host in ADDRESSES:
            add = ["ip", "netns", "add", namespace(host)]
            if not shutil.which("ip") or subprocess.run(add, capture_output=True).returncode:
                pytest.skip("network namespaces need Linux, iproute2 and root")
            stack.callback(command, "ip", "netns", "delete", namespace(host))
            ip(host, "link set lo up")
        ip("master", "link add wire type bridge")
        for host in "ab":
            ip("master", f"link add to-{host} type veth peer name wire netns {namespace(host)}")
            ip("master", f"link set to-{host} master wire up")
        for host, address in ADDRESSES.items():
            ip(host, f"address add {address}/24 dev wire")
            ip(host, "link set wire up")
        yield stack


def test_the_store_a_helper_a_side_file_and_a_host_that_is_cut_off(network, tmp_path):
    def dask(host, *arguments):
        # An empty file system is mounted over the test's folder, for this process alone.
        private = "sh", "-c", 'mount -t tmpfs tmpfs "$0" && cd "$0" && exec "$@"', tmp_path
        local = "--host", ADDRESSES[host], "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        program = on(host, *private, sys.executable, "-m", "dask", *arguments, *local)
        environment = {**os.environ, "PYTHONPATH": str(ROOT), "TMPDIR": str(tmp_path)}
        return network.enter_context(started(*program, env=environment))

    scheduler = dask("master", "scheduler", "--port", "0")
    address = re.search(r"Scheduler at: +(\S+)", read_until(scheduler, "Scheduler at"))[1]
    workers = {host: dask(host, "worker", address, "--no-nanny", "--nthreads=1") for host in "ab"}
    for worker in workers.values():
        read_until(worker, "Registered to")

    methods = f"""
        def map(self, key, value):
            import helper
            assert not os.path.exists({str(Path.cwd())!r})
            os.write(2, b"mapping\\n")
            time.sleep(0.2)
            stop = open(self.params["stop"]).read().split()
            return [(word, 1) for word in helper.split(value) if word not in stop]
    """
    write("helper.py", "split = str.split")
    write("App/stop.txt", "the")
    config = write_job(methods, "the cat\nthe hat\n" * 10, "file.stop=stop.txt\ntask_timeout=3")
    master = on("master", *MASTER, config, "--engine=dask", "--scheduler", address)
    assert "cannot see" in command(*master, status=1).stderr  # storage=files needs a shared disk

    services = [f"--{name}={ADDRESSES['master']}:0" for name in ("kv-store", "data-service")]
    with started(*master, "--storage=store", *services) as job:
        read_until(workers["b"], "mapping")
        ip("master", "link set to-b down")
        narration = job.stderr.read()
        assert job.wait() == 0, narration
    assert lines() == ["cat\t10", "hat\t10"]
    assert f"on tcp://{ADDRESSES['b']}" in narration
    assert {attempt.outcome for attempt in JobResult("Output").attempts} & {"hung", "died"}
