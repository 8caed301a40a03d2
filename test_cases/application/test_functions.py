"""The function API, and how the user's code travels."""

import os
import socket
from pathlib import Path

import pytest

from mapreduce import MapReduceError, mapreduce

import jobs
from support import (
    APPLICATIONS,
    ROOT,
    each_storage,
    lines,
    outcomes,
    parts,
    python,
    run,
    write,
    write_source,
)


def splitter():
    return lambda text, doc_id: [(word, 1) for word in text.split()]


@each_storage
def test_both_apis_give_one_answer_on_either_storage(storage):
    write("in/a.txt", "b a\nc a\n" * 20)
    write("in/b.txt", "d")
    by_class = run(jobs.Count, input="in", N=3, reducers=2, storage=storage, output="classes")
    by_function = mapreduce(3, 2, storage=storage).run("in", splitter(), sum, combiner=sum)
    assert (
        dict(by_function.pairs()) == dict(by_class.pairs()) == {"a": 40, "b": 20, "c": 20, "d": 1}
    )
    assert parts() == parts("classes")
    assert len(parts()) == {"files": 2, "store": 1}[storage]


@pytest.mark.slow
def test_thirty_of_each_and_no_more():
    write("in.txt", "".join(f"w{number % 97:02}\n" for number in range(970)))
    result = mapreduce(num_mappers=30, num_reducers=30).run("in.txt", splitter(), sum)
    assert lines() == [f"w{number:02}\t10" for number in range(97)]
    assert outcomes(result, "map") == outcomes(result, "reduce") == ["won"] * 30
    with pytest.raises(MapReduceError, match="raise max_workers"):
        mapreduce(num_mappers=31)
    result = mapreduce(31, 1, max_workers=31, engine="inline").run("in.txt", splitter(), sum)
    assert len(outcomes(result, "map")) == 31


def test_each_document_has_its_own_id_and_its_chunks_are_numbered():
    for name in "a_1.txt", "a.txt", "2024/a.txt":
        write(f"in/{name}", "x\nx\n")
    master = mapreduce(2, 2, keep_intermediate=True)
    result = master.run("in", lambda text, doc_id: [(doc_id, text)], "".join)
    assert dict(result.pairs()) == dict.fromkeys(["2024/a.txt", "a.txt", "a_1.txt"], "x\nx\n")
    store = Path("Output/_job/intermediate/mapper_store")
    chunks = sorted(path.relative_to(store).as_posix() for path in store.glob("*/*"))
    assert chunks == ["0/0_0", "0/1_0", "1/1_1", "1/2_0"]


def test_a_script_with_no_guard_runs_once():
    write("in.txt", "the cat the <hat>\n")
    write("stop.txt", "the")
    script = """
        import functools, xml.sax.saxutils
        from mapreduce import mapreduce

        print("top level")
        stop = set(open("stop.txt").read().split())
        open("stop.txt", "w").write("cat")

        @functools.cache
        def depth(word):
            return word and 1 + depth(word[1:]) or 0

        def scaled(factor):
            return lambda values: factor * sum(values)

        master = mapreduce(2, 2)
        keep = lambda text, _: [
            (xml.sax.saxutils.escape(w), depth(w)) for w in text.split() if w not in stop
        ]
        first = dict(master.run("in.txt", keep, scaled(10)).pairs())
        look_up = lambda text, _: [(w, first.get(w, 0)) for w in text.split()]
        second = master.run("in.txt", look_up, max)
        third = master.run(second, lambda value, key: [(value, key)], sorted)
        print(first, list(third.pairs()))
    """
    assert python(write_source("script.py", script)).stdout == (
        "top level\n{'&lt;hat&gt;': 50, 'cat': 30} [(0, ['<hat>', 'the']), (30, ['cat'])]\n"
    )


def test_python_dash_c():
    write("in.txt", "a a\n")
    python(
        "-c",
        "from mapreduce import mapreduce\n"
        "def mapper(text, doc_id): return [(word, 1) for word in text.split()]\n"
        "mapreduce().run('in.txt', mapper, len)",
    )
    assert lines() == ["a\t2"]


def test_a_class_with_no_file_needs_the_notebook_extra():
    write("in.txt", "a\n")
    done = python(
        "-c",
        "import sys; sys.modules['cloudpickle'] = None\n"
        "from mapreduce import Mapper, MapReduce\n"
        "class Cell(Mapper):\n"
        "    def map(self, key, value): yield key, value\n"
        "MapReduce.run(Cell, input='in.txt', output='Output', N=1, quiet=False)",
        status=1,
    )
    assert "pip install cloudpickle" in done.stderr and "(pid" not in done.stderr


NOTEBOOK = [
    "from dataclasses import dataclass\nfrom mapreduce import *\nstop = {'the'}",
    "def mapper(text, doc_id):\n    return [(w, 1) for w in text.split() if w not in stop]",
    "print(dict(mapreduce(2, 2).run('in.txt', mapper, sum).pairs()))",
    "@dataclass\nclass Seen:\n    times: int\n"
    "class Count(Mapper, Reducer):\n"
    "    def map(self, key, value):\n        return [(w, Seen(1)) for w, _ in mapper(value, key)]\n"
    "    def reduce(self, key, values):\n        yield key, Seen(len(values))",
    "result = MapReduce.run(Count, input='in.txt', output='Output', N=2)\nresult",
    "print(dict(result.pairs()) == {'cat': Seen(2)})",
    "def broken(text, doc_id):\n    return [(1 / 0, 1)]\nmapreduce().run('in.txt', broken, sum)",
]


@pytest.mark.slow
def test_a_real_jupyter_kernel(monkeypatch):
    pytest.importorskip("cloudpickle")
    pytest.importorskip("ipykernel")
    manager = pytest.importorskip("jupyter_client.manager")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("IPYTHONDIR", os.path.abspath("ipython"))
    write("in.txt", "the cat\ncat\n")
    heard = []
    with manager.run_kernel() as kernel:
        for cell in NOTEBOOK:
            kernel.execute_interactive(cell, output_hook=heard.append, timeout=60)
    said = {message["msg_type"]: message["content"] for message in heard}
    printed = "".join(m["content"]["text"] for m in heard if m["msg_type"] == "stream")
    assert printed == "{'cat': 2}\nTrue\n"
    assert "<table" in said["execute_result"]["data"]["text/html"]
    assert "return [(1 / 0, 1)]" in said["error"]["evalue"]


def test_what_cannot_travel_is_named_before_launch(capfd):
    with open(write("in.txt", "a")) as log, pytest.raises(MapReduceError, match="^log, which"):
        mapreduce(quiet=False).run("in.txt", lambda text, doc_id: [(log.name, 1)], sum)
    assert "pid" not in capfd.readouterr().err


def test_an_error_names_the_document_the_lines_and_the_frames():
    write("in/grades.txt", "4\n5\noops\n")
    with pytest.raises(MapReduceError) as caught:
        mapreduce(1, 1).run("in", lambda text, _: [("n", int(n)) for n in text.split()], sum)
    assert "map failed on lines 1-3 of grades.txt" in str(caught.value)
    assert '[("n", int(n)) for n in text.split()]' in str(caught.value)
    assert "mrlib" not in str(caught.value)


def test_a_bad_line_is_skipped_without_its_chunk():
    write("grades.txt", "4\noops\n5\n")
    master = mapreduce(1, 1, skip_bad_records=1)
    result = master.run("grades.txt", lambda text, _: [("n", int(n)) for n in text.split()], sum)
    assert list(result.pairs()) == [("n", 9)]


def test_a_function_of_the_wrong_shape_is_refused():
    with pytest.raises(MapReduceError, match=r"called as reducer\(values\)"):
        mapreduce().run("in", splitter(), lambda key, values: 0)


@pytest.mark.parametrize("option", ["kv_store", "data_service"])
def test_a_port_in_use_is_named(option):
    write("in.txt", "a")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        config = write("job.properties", f"{option}={address}")
        with pytest.raises(MapReduceError, match=f"{option}={address}"):
            mapreduce(config=config).run("in.txt", splitter(), sum)


def test_partition_is_refused_with_the_store():
    with pytest.raises(MapReduceError, match="each reducer gets an equal range"):
        run(jobs.ByLength, "a", storage="store")


def test_the_example():
    write("in/a.txt", "fog, fog\n")
    write("in/b.txt", "fog horn\n")
    python(APPLICATIONS / "example.py", "word_count", "in", "Output")
    assert lines() == ["fog\t3", "horn\t1"]
    python(APPLICATIONS / "example.py", "inverted_index", "in", "Output")
    assert lines() == ["fog\t['a.txt', 'b.txt']", "horn\t['b.txt']"]
