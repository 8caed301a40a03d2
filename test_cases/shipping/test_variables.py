"""A job sees its program as it is at the launch, in whatever form and on whatever engine."""

import ast
import json
import os
import random
import re
import shutil
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import pytest

from mrlib.shipping.input_classes import modules_named_in
from mrlib.shipping.reach import Reach
from mrlib.shipping.unnamed import unnamed_in
from mrlib.shuffle import batches

import jobs
from support import PROGRAMS, lines, only_first_is_quick, program, python, run, write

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


LITTLE_IS_SENT = "sum(path.stat().st_size for path in Path().rglob('*') if path.is_file()) < 10**6"
CASES = PROGRAMS / "variables"
LIBRARIES = "cloudpickle", "nltk", "numpy", "pandas", "pydantic", "sklearn", "sqlalchemy", "tqdm"
QUICK = {"cached_settings", "late_import", "cache_is_cleared", "locale_of_numbers"}
QUICK |= {"strict_warnings", "overruled_environment", "classes_of_items", "namesakes"}
QUICK |= {"signer", "hash_through_a_function", "large_unnamed_and_changed"}
QUICK |= {"removing_a_folder", "rebound_with_one_label", "class_attributes", "views_of_an_array"}


def programs_in(folder):
    return [
        pytest.param(path, id=path.stem, marks=() if path.stem in QUICK else slow)
        for path in sorted((CASES / folder).glob("*.py"))
    ]


def run_case(path, *arguments, status=0):
    source = path.read_text()
    for library in LIBRARIES:
        if re.search(rf"^(from|import) {library}", source, re.MULTILINE):
            pytest.importorskip(library)
    for each in path, CASES / "harness.py", CASES / "helper.py", CASES / "late_helper.py":
        shutil.copy(each, ".")
    return python(path.name, *arguments, status=status)


@pytest.mark.parametrize("path", programs_in("right"))
def test_a_job_gives_what_a_plain_loop_does(path):
    done = run_case(path)
    assert (done.stdout, done.stderr) == ("They agree.\n", "")


@pytest.mark.parametrize("path", programs_in("refused"))
def test_what_cannot_be_handed_over_is_refused_by_name(path):
    words = ast.get_docstring(ast.parse(path.read_bytes()))
    *_, message = run_case(path, status=1).stderr.split("\nmrlib.base.errors.")
    assert words in message and "AssertionError" not in message


def test_a_program_with_the_workers_hash_seed_may_use_hash(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    assert run_case(CASES / "refused" / "hash_at_the_top.py").stdout == "They agree.\n"


@pytest.mark.parametrize(
    ("guard", "rest"),
    only_first_is_quick(
        ('__name__ == "__main__"', "else:\n    pass\n"),
        ('"__main__" == __name__', ""),
        ('__name__ == "__main__" and compare', ""),
    ),
)
def test_the_main_block_is_known_however_its_guard_is_written(guard, rest):
    source = (CASES / "refused" / "large_unnamed_and_changed.py").read_text()
    os.mkdir("edited")
    write("edited/job.py", source.replace('__name__ == "__main__"', guard) + rest)
    assert "Write helper.TABLE in the code" in run_case(Path("edited/job.py"), status=1).stderr


def test_a_slice_does_not_bring_an_array_that_the_job_does_not_use():
    pytest.importorskip("numpy")
    top = "from pathlib import Path; import numpy; ALL = numpy.ones(10**6); FEW = ALL[:7]"
    script(top, f"int(FEW.sum()) * ({LITTLE_IS_SENT})")
    assert lines() == ["is\t7"]


@slow
def test_what_a_library_keeps_in_its_subclass_is_not_handed_over(monkeypatch):
    pytest.importorskip("sqlalchemy")
    write("tables.py", "from sqlalchemy import orm\nclass Base(orm.DeclarativeBase): _limit = 1")
    monkeypatch.syspath_prepend(os.getcwd())
    unnamed = unnamed_in(Reach([import_module("tables").Base], []))
    del sys.modules["tables"]
    assert [each.name for each in unnamed if each.name.startswith("Base.")] == ["Base._limit"]


def test_writes_to_a_memmap_reach_its_file():
    write("out.bin", bytes(16))
    assert run_case(CASES / "memmaps.py").stdout == "1111202020203333\n"


def import_late(*arguments, status=0):
    shutil.copy(CASES / "sets_things.py", ".")
    return run_case(CASES / "imports_late.py", *arguments, status=status)


def test_a_late_import_sets_nothing_again():
    done = import_late()
    assert (done.stdout, done.stderr) == ("[('chosen', '0.33333')] 2 2\n", "imported\n")


@slow
def test_a_module_that_only_the_job_imports_sets_all_but_the_seed():
    assert import_late("only in the job").stdout.startswith("[('default', '0.333')] 2")


@pytest.mark.parametrize("how", only_first_is_quick("only in the job", "in both"))
def test_a_late_import_may_not_empty_a_file(how):
    said = import_late(how, "empties", status=1).stderr
    assert "would then empty" in said and Path("report.txt").read_text() == "precious"


@pytest.mark.parametrize("name", ["shop", "shop.models", "магазин", "価格", "a" * 255])
def test_the_modules_of_an_inputs_classes_are_found(name, monkeypatch):
    module = ModuleType(name)
    module.Заказ = type("Заказ", (), {"__module__": name})
    monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setitem(sys.modules, name.partition(".")[0], module)
    words = batches.encode(["__main__", "Order"])
    path = write("pairs", words + batches.encode([(1, "other"), (2, module.Заказ())]))
    assert modules_named_in([path]) == {name}
    for others in 0, 300:  # Its name is a key too, early in the pickle or late.
        pairs = [*map(str, range(others)), module.Заказ.__qualname__, module.Заказ()]
        assert modules_named_in([write("pairs", batches.encode(pairs))]) == {name}


def test_a_workers_exit_leaves_the_programs_folders():
    done = run_case(CASES / "cleans_up.py")
    assert (done.stdout, done.stderr) == ("True True True True\n", "")


@pytest.mark.parametrize("form", only_first_is_quick("class", "function"))
def test_log_records_reach_the_programs_handlers_once(form):
    assert run_case(CASES / "logs.py", form).stderr == ""
    log = Path("job.log").read_text()
    first, *middle, last = re.findall(r"^__main__ (.*)", log, re.MULTILINE)
    assert (first, last) == ("WARNING imported", "INFO done")
    assert sorted(middle) == [
        "ERROR failed",
        "INFO item 0",
        "INFO item 1",
        *["INFO password ***"] * 2,
    ]
    assert "1 / value" in log and "ZeroDivisionError" in log
    assert Path("detail.log").read_text() == ("long " * 30_000 + "\n") * 2


def draws(*arguments):
    """Return the numbers that each generator gave, in the tasks of all the jobs."""
    tasks = json.loads(python(program("draws.py"), *arguments).stdout)
    return {name: [task[name] for task in tasks if name in task] for name in tasks[0]}


def test_each_task_and_each_job_draws_other_numbers_but_a_seed_and_a_retry_repeat():
    first, again = draws(1), draws(1, "drop:map:1")
    assert set(first.pop("salt")) == set(again.pop("salt")) == {random.Random(2).random()}
    numbers = [number for name in first for number in first[name]]
    assert len(set(numbers)) == len(numbers) >= 34
    assert not set(first.pop("unseeded")) & set(again.pop("unseeded"))
    assert first == again


@slow
def test_another_seed_gives_other_numbers():
    first, second = draws(1), draws(2)
    for name in "hidden", "rebound", "late":
        assert not set(first[name]) & set(second[name])


def test_a_launch_draws_only_from_the_generators_that_the_job_reaches():
    state = random.getstate()
    run(jobs.Echo, "a", N=1, reducers=0)
    assert random.getstate() == state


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
    only_first_is_quick(
        (LAZY, "STORE.get()", "STORE.get()"),
        (f"BOX = [{CONNECT}, 7]", "BOX[1]", "pass"),
        (POOL, "POOL.submit(int, '7').result()", "POOL.submit(int).result()"),
        (DEEP, "CHAIN and 7", "pass"),
        ("import helper", "getattr(helper, 'n'.upper())", "helper.N = 7"),
        ("N = 1", "globals()['n'.upper()]", "N = 7"),
        ("", "self.late()", "Job.late = lambda self: 7"),
        ("open(f'log{os.getpid()}', 'w'); open(os.devnull, 'w'); open('in', 'a')", "7", "pass"),
        (FITTED, "len(X.vocabulary_) + 5", "pass"),
        (GRAPH, "len(NODES[0].near)", "pass"),
        (DISPATCH, "Sizes().of('')", "Sizes().of('')"),
        (CACHED, "n()", "N = 7; n.cache_clear()"),
        (PLUGIN, "Rule.__subclasses__()[0]().size()", "N = 7"),
    ),
    ids=range(13),
)
def test_a_right_program_runs_in_silence(top, expression, main):
    if top == FITTED:
        pytest.importorskip("sklearn")
    write("helper.py", "N = 1")
    assert script(top, expression, main) == ""
    assert lines() == ["is\t7"]


def test_changed_data_that_holds_a_connection_is_refused_by_name():
    said = script(f"BOX = [{CONNECT}, 1]", "BOX[1]", "BOX[1] = 7", status=1)
    assert "BOX cannot be handed to a worker" in said and "a variable of its own" in said
    script(f"DB = {CONNECT}; BOX = [1]", "DB and BOX[0]", "BOX[0] = 7")
    assert lines() == ["is\t7"]


def test_a_variable_that_only_the_main_block_uses_is_not_sent():
    script("from pathlib import Path; PLOT = None", LITTLE_IS_SENT, "PLOT = os.urandom(10**7)")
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


@pytest.mark.parametrize(
    ("folder", "writing"),
    [("importlib_hw", "open('notes', 'w').close()"), ("cache_lab", "numpy.savetxt('notes', [1])")],
)
def test_a_folders_name_does_not_open_the_guard(folder, writing):
    pytest.importorskip("numpy")
    source = f"""if True:
        import numpy
        from mapreduce import Mapper, MapReduce
        {writing}
        class Job(Mapper):
            def map(self, key, value): yield key, 1
        if __name__ == "__main__":
            with open("notes", "a") as notes: notes.write("mine")
            MapReduce.run(Job, input=MapReduce.items([1]), N=1, reducers=0)
    """
    write(f"{folder}/job.py", source)
    assert "main guard" in python("job.py", cwd=folder, status=1).stderr
    assert Path(folder, "notes").read_text().endswith("mine")
