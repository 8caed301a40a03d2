"""A job sees its program as it is at the launch, in whatever form and on whatever engine."""

import json
import os
import random
from importlib.util import find_spec
from pathlib import Path

import pytest

import jobs
from support import lines, program, python, run, write

slow = pytest.mark.slow
needs_dask = pytest.mark.skipif(not find_spec("distributed"), reason="the dask extra is missing")


@pytest.mark.parametrize(
    "form",
    ["xmlrpc", "function", pytest.param("inline"), pytest.param("dask", marks=[slow, needs_dask])],
)
def test_every_worker_sees_what_the_master_does(form):
    done = python("-O", program("sees.py", "settings.py"), form)
    in_master, *in_mappers = json.loads(done.stdout)
    assert in_mappers == [in_master, in_master] and done.stderr == ""
    assert in_master["aliases"] == [5, 5, 5, ["fig"]] and all(in_master["sentinels"])


@slow
def test_such_a_program_passes_the_check():
    assert python(program("sees.py", "settings.py"), "check").stderr == ""


def test_each_task_and_each_job_draws_other_numbers_but_a_seed_and_a_retry_repeat():
    first, second, classes = json.loads(python(program("draws.py")).stdout)
    again, _, classes_again = json.loads(python("draws.py", "drop:map:1").stdout)
    for name in "hidden", "seeded", "numpy":
        assert len({task[name] for task in first + second}) == 4
    for name in "seeded", "numpy":
        assert [task[name] for task in again] == [task[name] for task in first]
    assert {task["imported"] for task in classes} == {random.Random(1).random()}
    assert {task["before_map"] for task in classes} == {random.Random(2).random()}
    for name in "unseeded", "late":
        assert classes[0][name] != classes[1][name]
    assert classes_again[1]["late"] == classes[1]["late"]


def script(top, expression, main="pass", status=0):
    """Run a class whose map gives an expression.  Return what was said."""
    source = [
        "import os, sqlite3, sys",
        "from mapreduce import Mapper, MapReduce",
        top,
        "class Job(Mapper):",
        f"    def map(self, key, value): yield 'is', {expression}",
        "if __name__ == '__main__':",
        f"    {main}",
        "    MapReduce.run(Job, input=MapReduce.items([0]), output='Output', N=1, reducers=0)",
    ]
    return python(write("script.py", "\n".join(source)).absolute(), status=status).stderr


CONNECT = "sqlite3.connect(':memory:')"
LAZY = f"""
class Store:
    db = None
    def __init__(self): self.db = None
    def get(self):
        self.db = self.db or {CONNECT}
        return self.db.execute('SELECT 7').fetchone()[0]
STORE = Store()
"""
DEEP = """
class Link:
    def __init__(self, rest): self.rest = rest
CHAIN = None
for _ in range(20_000): CHAIN = Link(CHAIN)
"""
GRAPH = """
class Node:
    def __init__(self, name): self.name, self.near = name, set()
    def __hash__(self): return hash(self.name)
NODES = [Node(name) for name in 'abcdefg']
for node in NODES: node.near.update(NODES)
"""
DISPATCH = """
from functools import singledispatchmethod
class Sizes:
    @singledispatchmethod
    def of(self, thing): return 1
    @of.register
    def _(self, thing: str): return 7
"""
CACHED = "import functools; N = 1; n = functools.cache(lambda: N); n()"
PLUGIN = "class Rule: pass\nclass Mine(Rule):\n    def size(self): return N\nN = 1"
POOL = "from concurrent.futures import ThreadPoolExecutor as T; POOL = T(1)"
FITTED = "from sklearn.feature_extraction.text import TfidfVectorizer as T; X = T().fit(['aa bb'])"


@pytest.mark.parametrize(
    ("top", "expression", "main"),
    [
        ("DB = None", "DB or 7", f"DB = {CONNECT}"),
        (LAZY, "STORE.get()", "STORE.get()"),
        (f"BOX = [{CONNECT}, 7]", "BOX[1]", "pass"),
        (POOL, "POOL.submit(int, '7').result()", "POOL.submit(int).result()"),
        (DEEP, "CHAIN and 7", "pass"),
        ("import helper", "getattr(helper, 'n'.upper())", "helper.N = 7"),
        ("N = 1", "globals()['n'.upper()]", "N = 7"),
        ("", "self.late()", "Job.late = lambda self: 7"),
        ("open(f'log{os.getpid()}', 'w'); open(os.devnull, 'w'); open('in', 'a')", "7", "pass"),
        pytest.param(FITTED, "len(X.vocabulary_) + 5", "pass", marks=slow),
        pytest.param(GRAPH, "len(NODES[0].near)", "pass", marks=slow),
        pytest.param(DISPATCH, "Sizes().of('')", "Sizes().of('')", marks=slow),
        pytest.param(CACHED, "n()", "N = 7; n.cache_clear()", marks=slow),
        pytest.param(PLUGIN, "Rule.__subclasses__()[0]().size()", "N = 7", marks=slow),
    ],
    ids=range(14),
)
def test_a_right_program_runs_in_silence(top, expression, main):
    if top == FITTED:
        pytest.importorskip("sklearn")
    write("helper.py", "N = 1")
    assert script(top, expression, main) == ""
    assert lines() == ["is\t7"]


def test_changed_data_that_holds_a_connection_is_refused_by_name():
    said = script(f"BOX = [{CONNECT}, 1]", "BOX[1]", "BOX[1] = 7", status=1)
    assert "BOX cannot travel to a worker" in said and "a variable of its own" in said
    script(f"DB = {CONNECT}; BOX = [1]", "DB and BOX[0]", "BOX[0] = 7")
    assert lines() == ["is\t7"]


def test_a_variable_that_only_the_main_block_uses_is_not_sent():
    listing = "sum(path.stat().st_size for path in Path().rglob('*') if path.is_file()) < 10**6"
    script("from pathlib import Path; PLOT = None", listing, "PLOT = os.urandom(10**7)")
    assert lines() == ["is\tTrue"]


@pytest.mark.parametrize("how", ["open('results.txt', 'w')", "Path('results.txt').write_text('')"])
def test_a_workers_import_may_not_empty_a_file(how):
    said = script(
        f"from pathlib import Path\n{how}", "7", "open('results.txt', 'a').write('mine')", 1
    )
    assert "line 4" in said and "main guard" in said
    assert Path("results.txt").read_text() == "mine"


def test_an_import_that_cannot_be_repeated_says_so():
    os.mkdir("data")
    said = script("os.chdir('data')", "7", status=1)
    assert "runs the top level again" in said and "os.chdir('data')" in said
    script("", "7", "os.chdir('data')")
    assert lines("data/Output") == ["is\t7"]


def test_an_inline_job_leaves_pythons_own_functions_as_they_were():
    before = open, os.stat, os.listdir
    run(jobs.Count, "a", engine="inline")
    assert (open, os.stat, os.listdir) == before and type(open) is type(len)
    assert [path.name for path in Path().glob("*.txt")] == ["input.txt"]
