"""The protocol, called as a student would: servers started by hand, and the stock client."""

import http.client
import os
import re
import socket
import subprocess
import sys
import xmlrpc.client
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit
from xmlrpc.client import Fault, ServerProxy

import pytest

from mapreduce import MapReduceError
from mrlib.engines.processes import Process
from mrlib.input.pieces import Piece
from mrlib.rpc import wire
from mrlib.shuffle import batches
from mrlib.storage.contract import wire_size

import jobs
from support import COUNT, ROOT, cli, lines, posix_only, run, started, wait_until, write, write_job

JOB = {"application": "App.py", "folder": "work", "reducers": 2}
WHOLE = [{"file": "App/input.txt"}]


@contextmanager
def by_hand(module, *arguments):
    """Yield the URL of a server whose standard input is at its end already."""
    how = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": None}
    with started(sys.executable, ROOT / f"{module}.py", *arguments, **how) as server:
        yield server.stdout.readline().strip()


@pytest.fixture
def mapper():
    with by_hand("mapper_server") as url, ServerProxy(url) as proxy:
        proxy.__dict__["url"] = url
        yield proxy


@pytest.fixture
def reducer():
    with by_hand("reducer_server") as url, ServerProxy(url) as proxy:
        yield proxy


def answer(mapper, reducer, job, *splits):
    replies = [mapper.map(job, split) for split in splits]
    parts = [
        reducer.reduce(job, region, [reply["regions"][region] for reply in replies])["file"]
        for region in range(job["reducers"])
    ]
    return sorted(line for part in parts for line in Path(part).read_text("utf-8").splitlines())


def fault(method, *arguments):
    with pytest.raises(Fault) as caught:
        method(*arguments)
    return caught.value.faultCode, caught.value.faultString


def piece(first, last):
    return [{"file": "App/input.txt", "first_line": first, "last_line": last}]


def test_a_file_is_mapped_and_reduced_by_hand_and_the_application_is_loaded_afresh(mapper, reducer):
    write_job(
        "def map(self, key, value):\n    import helper\n    yield value, helper.N", "a\nb\na\nc"
    )
    write("helper.py", "N = 1")
    assert answer(mapper, reducer, JOB, piece(1, 1), [], piece(2, 99)) == ["a\t2", "b\t1", "c\t1"]
    reply = mapper.map(JOB, piece(2, 3))
    assert reply["counters"] == {"map_input_records": 2, "map_output_records": 2}
    assert all(Path(each["file"]).parent == Path("work").absolute() for each in reply["regions"])
    write("helper.py", "N = 7")
    assert answer(mapper, reducer, JOB, piece(4, 4)) == ["c\t7"]


def test_a_job_may_hold_parameters_and_options(mapper, reducer):
    methods = "def map(self, key, value): yield self.params['name'], int(value['n'])"
    write_job(methods, 'n;note\n1;"x\ny"\noops;z\n20;z\n')
    job = {**JOB, "params": {"name": "total"}, "input_format": "csv", "delimiter": ";"}
    job |= {"skip_bad_records": 1, "output_format": "values"}
    assert answer(mapper, reducer, job, piece(1, 2), piece(3, 5)) == ["21"]


def test_introspection(mapper, reducer):
    for server, method in (mapper, "map"), (reducer, "reduce"):
        assert [m for m in server.system.listMethods() if "." not in m] == [method, "status"]
        assert server.system.methodHelp(method).startswith(f"{method}(job, ")
        assert server.status()["where"] == "waiting for a task"


def test_status_answers_during_a_task_and_never_falls(mapper):
    write_job(
        """
        def map(self, key, value):
            while value == "wait" and not os.path.exists("go"):
                time.sleep(0.01)
        """,
        "a\nwait\nb\n",
    )
    with ThreadPoolExecutor() as pool, ServerProxy(mapper.url) as other:
        call = pool.submit(other.map, JOB, WHOLE)
        wait_until(lambda: mapper.status()["where"] == "map on line 2 of input.txt: 'wait'")
        during = mapper.status()["progress"]
        assert mapper.status()["progress"] == during
        write("go", "")
        call.result()
    after = mapper.status()["progress"]
    mapper.map(JOB, WHOLE)
    assert 0 < during < after < mapper.status()["progress"]


def test_the_three_faults(mapper, reducer):
    write_job('def map(self, key, value):\n    yield "n", int(value)', "4\noops\n")
    code, text = fault(mapper.map, JOB, WHOLE)
    assert code == 1 and "line 2 of input.txt: 'oops'" in text and 'App.py", line 5' in text

    for arguments, words in [
        (({"application": "App.py"}, WHOLE), "A job is a struct with"),
        (({**JOB, "application": "Ap.py"}, WHOLE), "There is no application Ap"),
        (({**JOB, "input_fromat": "csv"}, WHOLE), "Did you mean input_format?"),
        ((JOB, WHOLE[0]), "must be a list of structs"),
        ((JOB, piece(0, 1)), "count from 1"),
        ((JOB, [{"file": "absent.txt"}]), "cannot see the file absent.txt"),
        ((JOB,), "The call is map(job, split)"),
    ]:
        code, text = fault(mapper.map, *arguments)
        assert code == 2 and words in text
    assert fault(mapper.reduce, JOB, 0, [])[0] == fault(reducer.reduce, JOB, 2, [])[0] == 2

    location = max(mapper.map(JOB, piece(1, 1))["regions"], key=lambda each: each["size"])
    os.remove(location["file"])
    assert fault(reducer.reduce, JOB, 0, [location]) == (
        3,
        f"{location['file']} is lost: it is missing",
    )


def test_what_xml_rpc_cannot_hold_still_works(mapper):
    methods = """
        def map(self, key, value):
            self.count("big", 2**31), self.count("huge", 2**70 + 1)
            if value == "raise":
                raise ValueError("\\0\\x1b\\ud800\\uffff")
    """
    write_job(methods, "a\nraise\n")
    counters = mapper.map(JOB, piece(1, 1))["counters"]
    assert (counters["big"], counters["huge"]) == (2**31, 2**70 + 1)
    assert fault(mapper.map, JOB, WHOLE)[1].endswith(r"ValueError: \x00\x1b\ud800\uffff")


def test_any_value_survives_our_own_calls():
    value = {"a\0\r": ["\ud800␛0041\x1b é", b"\0\xff" * 100, True, 1.5]}
    assert wire.loads(wire.dump_reply(value))[0] == [value]
    assert wire.sendable([2**31, 2**31 - 1, -(2**40)]) == [str(2**31), 2**31 - 1, str(-(2**40))]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_xml_cannot_hold(storage):
    name = "in\x1b\r\udcff.txt"
    result = run(jobs.Echo, "a\n", input=name, output="out\x0c", storage=storage, N=1)
    assert list(result.pairs()) == [(name, "a")]


@posix_only
def test_offsets_past_two_to_the_31(mapper):
    write_job(COUNT)
    with open("sparse.txt", "wb") as file:
        file.seek(2**31)
        file.write(b"far away\n")
    split = [{"file": "sparse.txt", "start": 2**31, "end": 2**31 + 9}]
    assert mapper.map(JOB, wire.sendable(split))["counters"]["map_output_records"] == 2


def test_a_chosen_port():
    with socket.create_server(("127.0.0.1", 0)) as ours:
        port = ours.getsockname()[1]
        done = subprocess.run(
            [sys.executable, ROOT / "mapper_server.py", "--port", str(port)], capture_output=True
        )
        assert f"Cannot listen on port {port}".encode() in done.stderr
    with by_hand("reducer_server", "--port", port) as url:
        assert urlsplit(url).port == port


@contextmanager
def service(name):
    process = Process(
        ["-m", f"mrlib.storage.{name}", "127.0.0.1:0", os.path.abspath("service")], {}, ROOT
    )
    with closing(process):
        process.start()
        yield process.read_url()


@pytest.mark.parametrize("name", ["mapper_server", "reducer_server", "kv_store", "data_service"])
def test_a_request_is_refused_before_its_body_is_read(name):
    with (by_hand if name.endswith("server") else service)(name) as url:
        _, address, secret, _, _ = urlsplit(url)
        for path, length, status in (
            ("/RPC2", 9, 403),
            (secret[:-1], 9, 403),
            (secret, 2**26 + 1, 413),
        ):
            with closing(http.client.HTTPConnection(address, timeout=20)) as connection:
                connection.putrequest("POST", path)
                connection.putheader("Content-Length", length)
                connection.endheaders()  # and no body, for which a reader would wait
                assert connection.getresponse().status == status


def test_the_secrets_are_in_no_record_argument_list_or_trace(monkeypatch, capfd):
    launched, start = [], Process.start
    monkeypatch.setattr(Process, "start", lambda p, **how: (launched.append(p), start(p, **how)))
    run(jobs.Count, "a\n", storage="store", verbose=True, trace_rpc=True, keep_intermediate=True)
    secrets = {process.url.rpartition("/")[2][:8] for process in launched}
    texts = [str(process._arguments) for process in launched] + [capfd.readouterr().err]
    texts += [str(path.read_bytes()) for path in Path().rglob("*") if path.is_file()]
    assert len(secrets) == 6 and not any(secret in text for text in texts for secret in secrets)


@pytest.mark.slow
def test_a_message_past_the_limit_is_refused():
    with pytest.raises(MapReduceError, match="limit of 64 MiB for an RPC body"):
        run(jobs.Count, "a", N=1, params={"big": "x" * 65 * 2**20})


def test_the_trace_shows_calls_replies_and_faults_and_sums_up_polls():
    methods = """
        def map(self, key, value):
            if not os.path.exists("raised"):
                os.mkdir("raised")
                raise ValueError("once")
            time.sleep(1)
            yield value, 1
    """
    name = "a_file_with_a_name_that_is_longer_than_any_value_may_be.txt"
    flags = "-q", "-N1", "--trace-rpc", "--storage=store", "--param", "long=" + "x" * 500
    trace = cli(write_job(methods), "--input", write(name, "a\n"), *flags).stderr
    assert re.findall(r"^(.+) -> (.+?)  (\w+)\(", trace, re.MULTILINE) == [
        ("master", "data_service", "divide"),
        *[("master", "mapper 0", "map"), ("mapper 0", "data_service", "fetch")] * 2,
        ("mapper 0", "kv_store", "put"),
        ("master", "kv_store", "seal"),
        ("master", "reducer 0", "reduce"),
        *[("reducer 0", "kv_store", "get")] * 2,
        *[("reducer 0", "data_service", "upload")] * 2,
        ("master", "data_service", "aggregate"),
    ]
    assert max(map(len, trace.splitlines())) <= 100
    trace = trace.replace("\n      ", " ")
    assert trace.count(" -> ") == trace.count(" <- ")
    assert "master <- mapper 0  Fault 1: map failed on line 1" in trace
    assert f"{name}', first_line: 1, last_line: 1" in trace and "x" * 60 not in trace
    assert re.search(r"status\(\), \d+ times", trace) and lines() == ["a\t1"]


def test_the_store_counts_only_winners_however_often_they_put():
    def put(writer, *words):
        groups = batches.encode([(word, [1]) for word in words])
        keys = batches.encode([(word, (0,)) for word in words])
        store.put(
            writer, [{"number": 0, "run": 0, "is_ranked": False, "keys": keys, "groups": groups}]
        )
        return {"file": writer, "size": len(groups), "plain_keys": True}

    with service("kv_store") as url, ServerProxy(url, use_builtin_types=True) as store:
        put("1", "a", "loser")
        put("2", "a", "b")
        assert store.seal([put("2", "a", "b"), put("3", "b", "c")], 2, 1) == 3
        rows = store.get(1, [-1, -1])
    got = [batches.decode(row["groups"])[row.get("start") :] for row in rows]
    assert got == [[("b", [1])], [("b", [1]), ("c", [1])]]


def test_a_callers_names_stay_inside_the_data_service():
    with ExitStack() as stack:
        data = stack.enter_context(ServerProxy(stack.enter_context(service("data_service"))))
        for call in [
            (data.upload, "../../outside", "text", 0, b"x"),
            (data.upload, "1", "/../../../outside", 0, b"x"),
            (data.fetch, ["../../0/0_0"], 0),
            (data.aggregate, ["../../outside"]),
        ]:
            assert "no such name" in fault(*call)[1]
        data.upload("1", "text", 0, b"once")
        data.upload("1", "text", 0, b"once")
    assert os.listdir() == ["service"]
    assert Path("service/uploads/1.text").read_bytes() == b"once"


def test_a_piece_from_a_windows_master_keeps_its_name():
    struct = {"file": "C:\\data\\a.txt", "start": 0, "end": 1}
    assert Piece.from_struct(struct).document.name == "a.txt"


def test_a_torn_attempt_takes_no_name_but_its_own():
    """The next number is the pid of the mapper beside it, whose files are named after that."""
    write_job(COUNT, "a b c d\n")
    with ThreadPoolExecutor() as pool, by_hand("mapper_server") as url:
        pool.submit(ServerProxy(url).map, {**JOB, "fault": "tear"}, WHOLE)
        wait_until(lambda: ServerProxy(url).status()["state"] == "paused")
        assert sorted(name.rpartition("_")[2] for name in os.listdir("work")) == ["0", "1"]


def test_a_trace_has_the_documented_fields_and_verbose_adds_the_rest():
    config = write_job("def map(self, key, value): self.count('size'); yield value, 1")
    flags = "-N1", "--trace-rpc", "--param", "task=mine"
    trace = " ".join(cli(config, *flags, "-q").stderr.split())
    fields = set(re.findall(r"(\w+): ", trace)) - {"progress", "where", "last"}
    documented = re.findall(r"`(\w+)`", (ROOT / "docs/protocol.md").read_text("utf-8"))
    counters = {name for name in fields if name.startswith(("map_", "reduce_"))}
    assert {"application", "first_line", "regions"} <= fields <= {*documented, *counters, "size"}
    assert "params: {task: 'mine'}" in trace and "size: 1" in trace and "code:" not in trace
    assert "checksum:" in cli(config, *flags, "-v").stderr


def test_a_client_that_guesses_types_can_hand_a_location_back(mapper, reducer):
    def guessed(value):
        return int(value) if isinstance(value, str) and value.isdecimal() else value

    write_job(COUNT)
    empty = mapper.map(JOB, [])["regions"][0]  # whose checksum is all zeros
    location = {name: guessed(value) for name, value in empty.items()}
    assert reducer.reduce(JOB, 0, [location])["counters"]["reduce_input_groups"] == 0
    assert xmlrpc.client.loads(xmlrpc.client.dumps((wire_size(2**40),)))[0] == (2**40,)


def test_too_many_reducers_are_refused_at_once(mapper):
    write_job(COUNT)
    code, text = fault(mapper.map, {**JOB, "reducers": 100_001}, WHOLE)
    assert code == 2 and "at most 100,000" in text and not Path("work").exists()


def test_a_students_master_gets_a_fault_with_two_members(mapper):
    write_job("def map(self, key, value): 1 / 0")
    url = urlsplit(mapper.url)
    call = xmlrpc.client.dumps((JOB, WHOLE), "map").encode()
    reply = wire.post(url.netloc, url.path, call, None)
    assert re.findall(b"<name>(.*?)</name>", reply) == [b"faultCode", b"faultString"]


@pytest.mark.slow
def test_silent_callers_are_dropped(mapper):
    url = urlsplit(mapper.url)
    with ExitStack() as stack:
        connect = partial(socket.create_connection, (url.hostname, url.port), timeout=60)
        callers = [stack.enter_context(connect()) for _ in range(100)]
        assert {caller.recv(1) for caller in callers} == {b""}
    assert mapper.status()["where"] == "waiting for a task"
