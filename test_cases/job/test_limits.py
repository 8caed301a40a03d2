"""What has no end is refused quickly."""

import re
import socket
from contextlib import ExitStack, nullcontext
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest

from mapreduce import MapReduce, MapReduceError
from mrlib.input import text
from mrlib.streaming import process

from support import COUNT, MASTER, cli, lines, posix_only, read_until, started, write, write_job


@posix_only
def test_a_side_file_with_no_end():
    said = cli(write_job(COUNT), "--file", "zeros=/dev/zero", status=2).stderr
    assert "/dev/zero is not a regular file" in said


def test_thirty_pairs_of_braces():
    flags = "-input", "{a,b}" * 30, "-output", "Output", "-mapper", "map.py"
    assert "too many paths" in cli("streaming", *flags, status=2).stderr


@pytest.mark.parametrize("way", ["A line of in.txt", "A line from the mapper"])
def test_a_commands_line_that_is_over_the_limit(way, monkeypatch):
    monkeypatch.setattr(text, "LINE_LIMIT", 2**20)
    write("in.txt", "x" * 2**21 if "in.txt" in way else "x")
    write("map.py", "import sys\nsys.stdin.read()\nwhile True: print(end='x' * 1000)")
    with pytest.raises(MapReduceError, match=f"{way}.* is over 1 MiB"):
        MapReduce.run("map.py", input="in.txt", engine="inline", N=1)


@posix_only
@pytest.mark.slow
def test_slow_strangers_at_the_live_page_do_not_stop_the_job():
    methods = (
        "def map(self, k, v):\n  while not os.path.exists('go'): time.sleep(.01)\n  yield v, 1"
    )
    limited = "sh", "-c", 'ulimit -n 128; exec "$@"', "sh", *MASTER
    with started(*limited, write_job(methods, "a\n"), "--watch") as master, ExitStack() as stack:
        url = re.search(r"http://\S+", read_until(master, "Watch the job"))[0]
        for _ in range(200):
            stranger = socket.create_connection(("127.0.0.1", urlsplit(url).port))
            stack.enter_context(stranger).send(b"G")
        with build_opener(ProxyHandler({})).open(url, timeout=3) as page:
            assert b"Kill" in page.read()
        write("go", "")
        assert master.wait() == 0, master.stderr.read()
    assert lines() == ["a\t1"]


@pytest.mark.parametrize("timeout", [600, 0])
def test_a_command_that_prints_without_end(timeout, monkeypatch):
    monkeypatch.setattr(process, "RUNAWAY", 10**6)
    write("map.py", "for _ in range(5000): print('x' * 999)")
    options = {"input": write("in.txt", "x"), "engine": "inline", "N": 1, "task_timeout": timeout}
    with pytest.raises(MapReduceError, match="in a loop") if timeout else nullcontext():
        assert MapReduce.run("map.py", **options).counters["map_output_records"] == 5000
