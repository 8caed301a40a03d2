"""The four servers, on real sockets: whom they serve, and what a caller can reach."""

import http.client
import os
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from mapreduce import MapReduceError
from mrlib.cluster import rpc
from mrlib.cluster.children import Child
from mrlib.data import batches, keys
from mrlib.storage.store import Row, Written

import jobs
from support import ROOT, run

SERVERS = [
    "mapper_server",
    "reducer_server",
    "mrlib.storage.kv_store",
    "mrlib.storage.data_service",
]


@contextmanager
def serving(module):
    child = Child(["-m", module, "127.0.0.1:0", os.path.abspath("service")], "sesame", cwd=ROOT)
    with closing(child):
        child.launch()
        yield rpc.Client(f"127.0.0.1:{child.wait_for_port()}", "sesame")


@pytest.mark.parametrize("module", SERVERS)
def test_a_request_is_refused_before_its_body_is_read(module):
    with serving(module) as client:
        for secret, length, status in (None, 9, 403), ("wrong", 9, 403), ("sesame", 2**26 + 1, 413):
            with closing(http.client.HTTPConnection(client.address, timeout=20)) as connection:
                connection.putrequest("POST", "/RPC2")
                connection.putheader("Content-Length", length)
                if secret:
                    connection.putheader(rpc.SECRET_HEADER, secret)
                connection.endheaders()  # and no body, for which a reader would wait
                assert connection.getresponse().status == status


def test_the_secret_is_in_no_record_or_argument_list(monkeypatch, capfd):
    launched = []
    launch = Child.launch
    monkeypatch.setattr(Child, "launch", lambda self: (launched.append(self), launch(self)))
    run(jobs.Count, "a\n", storage="store", verbose=True, keep_intermediate=True)
    (secret,) = {child._environment["MAPREDUCE_JOB_SECRET"] for child in launched}
    texts = [str(child._command) for child in launched] + [capfd.readouterr().err]
    texts += [str(path.read_bytes()) for path in Path().rglob("*") if path.is_file()]
    assert not any(secret in text for text in texts)


def test_a_message_past_the_limit_is_refused():
    with pytest.raises(MapReduceError, match="limit of 64 MiB for an RPC body"):
        run(jobs.Count, "a", N=1, params={"big": bytes(50 * 2**20)})


def test_the_store_counts_only_winners_however_often_they_put():
    def put(writer, *words):
        groups = batches.encode([(word, [1]) for word in words])
        store.call("put", writer, [Row(0, 0, batches.encode([*map(keys.sort_key, words)]), groups)])
        return Written(writer, [(keys.STR, range(1))], len(groups))

    with serving("mrlib.storage.kv_store") as store:
        put(1, "a", "loser")
        put(2, "a", "b")
        assert store.call("seal", [put(2, "a", "b"), put(3, "b", "c")], 2**20) == 3
        slices = store.call("get", range(1, 3), (-1, -1))
    got = [batches.decode(each.groups)[each.part or slice(None)] for each in slices]
    assert got == [[("b", [1])], [("b", [1]), ("c", [1])]]


@pytest.mark.parametrize(
    "call",
    [
        ("upload", "../../outside", "text", 0, b"x"),
        ("upload", 1, "/../../../outside", 0, b"x"),
        ("fetch", "../..", [(0, 0)], 0),
        ("aggregate", ["../../outside"]),
    ],
)
def test_a_callers_names_stay_inside_the_data_service(call):
    with serving("mrlib.storage.data_service") as service:
        with pytest.raises(MapReduceError, match="by number|no form"):
            service.call(*call)
        service.call("upload", 1, "text", 0, b"once")
        service.call("upload", 1, "text", 0, b"once")
    assert os.listdir() == ["service"]
    assert Path("service/uploads/1.text").read_bytes() == b"once"
