"""The rule of resuming, for each form of program and each kind of change.

A job fails in its reducer.  Something is changed, and the job is resumed.  Its answer must be a
fresh run's.  After a harmless change, its map work must have been kept too.
"""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import pytest

from mapreduce import MapReduce, MapReduceError
from mrlib.resume import scripts
from mrlib.shipping import bundles, lookups
from mrlib.shipping.digests import digest
from mrlib.worker import reads

import jobs
from support import (
    cli,
    events,
    files_that_hold,
    lines,
    only_first_is_quick,
    posix_only,
    program,
    python,
    run,
    write,
    write_job,
)

HEAD = """\
import os, sys
from mapreduce import Mapper, MapReduce, Reducer, mapreduce
{top}
"""
CLASS = """
class App(Mapper, Reducer):
    def map(self, key, value):
        return [(str({expression}), 1) for word in value.split()]

    def reduce(self, key, values):
        assert not os.path.exists("fail")
        yield key, sum(values)
"""
FUNCTIONS = """
def mapper(text, doc_id):
    return [(str({expression}), 1) for word in text.split()]

def reducer(values):
    assert not os.path.exists("fail")
    return sum(values)
"""
FIRST_STEP = """
class First(Mapper):
    def map(self, key, value):
        yield key, value
"""
MAIN = """
if __name__ == "__main__":
    options = dict(N=1, output=os.environ["OUTPUT"], resume=True)
    {launch}
"""
RUN_CLASS = "MapReduce.run(App, input='in.txt', **options)"
RUN_FUNCTIONS = "mapreduce(storage='files', **options).run('in.txt', mapper, reducer)"
RUN_STEPS = "MapReduce.run(MapReduce.steps(First, App), input='in.txt', **options)"


class Form(NamedTuple):
    body: str
    launch: str
    file: str = "job.py"

    def command(self):
        if self.file == "cell.txt":  # which has no file, as a notebook has none
            return "-c", Path(self.file).read_text()
        return ("-m", "pkg.job") if "/" in self.file else (self.file,)


FORMS = {
    "classes": Form(CLASS, RUN_CLASS),
    "functions": Form(FUNCTIONS, RUN_FUNCTIONS),
    "package": Form(CLASS, RUN_CLASS, "pkg/job.py"),
    "notebook": Form(CLASS, RUN_CLASS, "cell.txt"),
    "pipeline": Form(FIRST_STEP + CLASS, RUN_STEPS),
}


class Change(NamedTuple):
    top: str  # of the program
    expression: str  # that gives a word's key
    old: str = "11"  # This becomes `new`, in whichever file has it.
    new: str = "22"
    helper: str = ""


INI = "import configparser; C = configparser.ConfigParser(); C.read('c.ini')"
N = "open('n.txt').read()"
OBJECT = f"""
import threading, types
BOX = types.SimpleNamespace(n={N}, lock=threading.Lock())
BOX.itself = BOX
"""
CONTEXT = """
from contextlib import contextmanager
@contextmanager
def given():
    yield 33
def taken():
    with given() as n:
        return n
"""
DATABASE = f"""
import sqlite3
DB = sqlite3.connect(':memory:')
DB.execute('CREATE TABLE t AS SELECT ' + {N})
"""
HIDDEN = f"""
class Box:
    def __getstate__(self): return dict()
BOX = Box()
BOX.n = {N}
"""
DISPATCH = """
from functools import singledispatch
@singledispatch
def size(thing): return 0
size.register(str, len)
size('')
"""
BY_PATH = """
from importlib.util import module_from_spec, spec_from_file_location
def load(path):
    spec = spec_from_file_location('loaded', path)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
"""
THREADS = "from concurrent.futures import ThreadPoolExecutor as T"
PROGRAM = "from subprocess import check_output; CAT = 'import sys; print(open(sys.argv[1]).read())'"
RATE = "import os; N = os.environ['RATE']"
UNNAMED = f"""
import helper
FORMAT = '{{0.N}}'
if __name__ == '__main__':
    helper.N = {N}
"""
TEMPORARY = """
import tempfile
def through_a_file(word):
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, 'word'), 'w') as file:
            file.write(word)
        with open(file.name) as file:
            return file.read() + str(os.listdir(folder))
"""
HARMFUL = {
    "a ConfigParser's file": Change(INI, "C['a']['n']"),
    "a dict's keys": Change(f"KEYS = dict.fromkeys([{N}]).keys()", "list(KEYS)"),
    "an object with a lock and a cycle": Change(OBJECT, "BOX.n"),
    "a connection": Change(DATABASE, "DB.execute('SELECT * FROM t').fetchone()"),
    "a state that is hidden from pickle": Change(HIDDEN, "BOX.n"),
    "a pattern": Change(f"import re; find = re.compile({N}).findall", "find('x11')"),
    "getattr": Change("import helper", "getattr(helper, 'n'.upper())", helper=f"N = {N}"),
    "a module handed on": Change("import helper", "'{0.N}'.format(helper)", helper=f"N = {N}"),
    "a function's attribute": Change(f"def f(): return f.n\nf.n = {N}", "f()"),
    "a default": Change(f"def f(n={N}): return n", "f()"),
    "a wrapped helper": Change(CONTEXT, "taken()", "33", "44"),
    "a library's function": Change("from html import escape", "escape('<.')", "html", "re"),
    "a keyword's name": Change("", "dict(first=word)", "first=", "second="),
    "two lambdas swapped": Change(
        "A, B = lambda: 1, lambda: 2; F = [A, B]", "F[0]()", "[A, B]", "[B, A]"
    ),
    "a helper imported late": Change("", "__import__('helper').N", "33", "44", helper="N = 33"),
    "a file that map opens": Change("", N),
    "a file that pathlib reads": Change("import pathlib", "pathlib.Path('n.txt').read_text()"),
    "a file that is open for both": Change("", "[(f := open('n.txt', 'a+')).seek(0), f.read()]"),
    "a file's size": Change("", "os.path.getsize('n.txt')", "11", "222"),
    "a cached file": Change(f"import functools\n@functools.cache\ndef n(): return {N}\nn()", "n()"),
    "a file in the environment": Change(f"os.environ['RATE'] = {N}", "os.getenv('RATE')"),
    "a file as a seed": Change(f"import random; random.seed({N})", "random.random()"),
    "a helper's keyword resume": Change(
        "", "__import__('helper').N", "33", "44", helper="N = dict(resume=33)"
    ),
    "runpy": Change("import runpy", "runpy.run_path('HELPER.PY'.lower())['N']", helper="N = 11"),
    "a module by its path": Change(BY_PATH, "load('HELPER.PY'.lower()).N", helper="N = 11"),
    "pkgutil": Change(
        "import pkgutil, helper", "pkgutil.get_data(helper.__name__, 'N.TXT'.lower())"
    ),
    "FileIO": Change("import io", "io.FileIO('N.TXT'.lower()).read()"),
    "a thread's file": Change(THREADS, "T(1).submit(open, 'N.TXT'.lower()).result().read()"),
    "another program's file": Change(PROGRAM, "check_output([sys.executable, '-c', CAT, 'n.txt'])"),
    "a path in a variable": Change(
        "import pathlib; P = pathlib.Path('n.txt')", "P.stat().st_size", "11", "222"
    ),
    "a folder's file": Change(
        "", "[e.stat().st_size for e in os.scandir('DATA'.lower())]", "11", "222"
    ),
    "a late helper's variable": Change(
        f"os.environ['RATE'] = {N}", "__import__('helper').N", helper=RATE
    ),
    "the job's own input": Change("", "word + open('IN.TXT'.lower()).read()", "a b a", "a b c"),
    "a name inside a string": Change(f"os.environ['RATE'] = {N}", "os.path.expandvars('$RATE/x')"),
    "an unnamed setting": Change(UNNAMED, "FORMAT.format(helper)", helper="N = 0"),
    "a docstring that is read": Change("def f(): 'x33'", "f.__doc__", "33", "44"),
    "sys.modules": Change(
        "import helper", "'{0.N}'.format(sys.modules['helper'])", helper=f"N = {N}"
    ),
}
HARMLESS = {
    "nothing": Change(
        f"{INI}\n{OBJECT}\nS = set('abcdef')", "(C['a']['n'], BOX.n, len(S))", "", ""
    ),
    "a logger": Change("import logging; LOG = logging.getLogger()", "LOG.debug(word)", "", ""),
    "a closed file": Change(f"with open('n.txt') as f: n = {N}", "getattr(word, 'n', n)", "", ""),
    "a comment": Change("# x33\ndef f(w): return w", "f(word)", "x33", "x\n#\n#"),
    "a docstring": Change(
        "def f(w):\n    pass#\n    return w", "f(word)", "pass#", "'New.'\n    pass"
    ),
    "a method called eval": Change(
        "import time; T = time.time()", "word or word.eval() or word.modules()", "", ""
    ),
    "a function of random's": Change("from random import choice", "choice([word])", "", ""),
    "singledispatch": Change(DISPATCH, "size(word)", "sum(values)", "-sum(values)"),
    "its own path": Change(
        "from pathlib import Path", "Path(sys.argv[0]).resolve().name", "sum(", "-sum("
    ),
    "a copy of the environment": Change(
        "", "bool(os.environ.copy())", "sum(values)", "-sum(values)"
    ),
    "a temporary folder": Change(TEMPORARY, "through_a_file(word)", "sum(values)", "-sum(values)"),
    "a log in a folder": Change("", "open(os.path.join('data', 'log'), 'a').write(word)", "", ""),
    "an unused time": Change("import time; START = time.time()", "word", "", ""),
    "the reducer": Change("", "word", "sum(values)", "-sum(values)"),
    "the main block": Change("", "word", "resume=True)", "resume=True); print(1)"),
    "a file that only the main block reads": Change(f"if __name__ == '__main__': {N}", "word"),
    "a log that map writes": Change("", "open('log', 'a').write(word) + bool(open('log'))", "", ""),
}
# These cannot travel by value, and are refused in any case.
NEEDS_AN_IMPORT = {"a connection", "a state that is hidden from pickle"}
# Nor can this: a worker would lack the module.
NEEDS_AN_IMPORT |= {"sys.modules"}
QUICK = {"classes: a cached file", "functions: a file that map opens", "classes: the reducer"}


def table(changes):
    """Every form with every change."""
    cases = []
    for change in changes:
        forms = [name for name in FORMS if name != "notebook" or find_spec("cloudpickle")]
        if change in NEEDS_AN_IMPORT:
            forms = [name for name in forms if name not in ("functions", "notebook")]
        for form in forms:
            name = f"{form}: {change}"
            marks = () if name in QUICK else pytest.mark.slow
            cases.append(pytest.param(FORMS[form], changes[change], id=name, marks=marks))
    return cases


def fail_change_and_resume(form, change, monkeypatch):
    """Return the answers before and after the change, and the tasks that were kept."""

    def launch(output, status=0):
        monkeypatch.setenv("OUTPUT", output)
        return python(*form.command(), status=status).stderr

    source = (HEAD + form.body + MAIN).format(**change._asdict(), launch=form.launch)
    files = {form.file: source, "n.txt": "11", "c.ini": "[a]\nn=11", "helper.py": change.helper}
    files |= {"data/n.txt": "11", "in.txt": "a b a\n"}
    for name, text in files.items():
        write(name, text)
    write("fail", "")
    assert "AssertionError" in launch("Output", status=1)
    os.remove("fail")
    for name, text in files.items():
        if change.old and change.old in text:
            write(name, text.replace(change.old, change.new))
    for cache in list(Path().rglob("__pycache__")):  # It misses an edit within the same second.
        shutil.rmtree(cache)
    said = launch("Output")
    launch("Fresh")
    assert lines("Output") == lines("Fresh")
    last_step = [e for e in events(kind="task_kept") if e.get("step", 2) == 2]
    return said, [event["phase"] for event in last_step]


@pytest.mark.parametrize(("form", "change"), table(HARMFUL))
def test_a_change_that_matters_gives_a_fresh_runs_answer(form, change, monkeypatch):
    said, kept = fail_change_and_resume(form, change, monkeypatch)
    assert kept == [] and "must run again, because" in said and "trust_edits" in said


@pytest.mark.parametrize(("form", "change"), table(HARMLESS))
def test_a_harmless_change_keeps_the_work(form, change, monkeypatch):
    assert fail_change_and_resume(form, change, monkeypatch) == ("", ["map"])


OUTSIDE = """
    def map(self, key, value):
        try:
            from local_settings import N
        except ImportError:
            N = 0
        from pathlib import Path
        N += Path("optional.txt").exists() + len(os.path.realpath(__file__))
        N += sum(name.startswith("APP_") for name in os.environ)
        rules = list(Path("rules").glob("*"))
        yield f"{N} {os.environ.get('RATE')} {time.localtime(0).tm_hour} {rules}", 1

    def after_reduce(self):
        assert not os.path.exists(os.environ["FAIL"])
"""


@pytest.mark.parametrize(
    ("change", "why"),
    only_first_is_quick(
        ({"RATE": "2"}, "the environment variable RATE has changed"),
        ({"TZ": "XYZ-3"}, "TZ has changed"),
        ("local_settings.py", "the module local_settings has changed"),
        ("rules/new.txt", "the file or folder rules has changed"),
        ("optional.txt", "optional.txt has changed"),
        ("--reuse-workers", "the option reuse_workers has changed"),
        ({"APP_X": "1"}, "variable APP_X has"),
        ({"OTHER": "2"}, None),
    ),
)
def test_what_a_task_finds_outside_its_program(change, why):
    config = write_job(OUTSIDE, "a\n", "N=1")
    os.mkdir("rules")
    cli(config, env={**os.environ, "FAIL": ".", "OTHER": "1"}, status=1)
    environment, flags = {**os.environ, "FAIL": "nothing", "OTHER": "1"}, []
    if isinstance(change, dict):
        environment |= change
    elif change.startswith("--"):
        flags.append(change)
    else:
        write(change, "N = 1")
    said = cli(config, "--resume", *flags, env=environment).stderr
    assert why is None or why in said
    assert bool(events(kind="task_kept")) == (why is None)


def test_a_path_that_a_task_has_computed_is_not_published():
    methods = """
        def map(self, key, value):
            try:
                yield open("cache/" + value).read(), 1
            except OSError:
                yield "new", 1

        def after_reduce(self):
            assert os.path.exists("go")
    """
    config = write_job(methods, "secret\n", "N=1")
    cli(config, status=1)
    write("go", "")
    write("cache/secret", "cached")
    assert "a file that a task has read has changed" in cli(config, "--resume").stderr
    assert lines() == ["cached\t1"] and files_that_hold("secret") == []


def test_a_task_that_opens_too_many_files_cannot_be_compared():
    items = MapReduce.items(range(reads.MOST_PATHS + 1))
    with pytest.raises(MapReduceError):
        run(jobs.Opens, reducer=jobs.FailsUntilMended, input=items, N=1)
    run(jobs.Opens, reducer=jobs.Sum, input=items, N=1, resume=True)
    assert "cannot be compared" in events(kind="work_not_kept")[0]["reason"]


def test_a_large_file_is_compared_by_more_than_its_size(monkeypatch):
    monkeypatch.setattr(lookups, "LARGE", 1)
    before = lookups.signature_of_file(write("model", "11"))
    os.utime(write("model", "22"), ns=(0, 0))
    assert lookups.signature_of_file("model") != before


def test_the_names_inside_a_string_are_looked_up():
    found = lookups.with_their_words(["cat a.txt", "sqlite:///b.db", "file:c.db?mode=ro", "${D}/x"])
    assert {"a.txt", "b.db", "c.db", "D"} <= found and "cat" not in found


def test_a_databases_second_file_counts():
    before = lookups.signature_of_file(write("rates.db", "1"))
    write("rates.db-wal", "2")
    assert lookups.signature_of_file("rates.db") != before


def test_only_the_users_own_folders_are_searched_for_modules():
    installed = Path(pytest.__file__).parent.parent
    folders = [str(installed), os.path.dirname(os.__file__), os.getcwd()]
    assert bundles.users_folders(folders) == [os.getcwd()]


def test_only_the_start_of_a_name_finds_environment_variables(monkeypatch):
    monkeypatch.setenv("RATE_EURO", "1")
    assert lookups.environment_named(["RATE_", "R", "EURO"]) == {"RATE_EURO": "1"}
    assert lookups.environment_named(["R", "EURO"]) == {}


@posix_only
def test_a_pipe_that_the_code_names_is_not_read():
    os.mkfifo("pipe")
    cli(write_job("def map(self, key, value): yield 'pipe', 1"))
    assert lines() == ["pipe\t1"]


@pytest.mark.slow
def test_a_record_that_was_skipped_as_a_hang_gets_another_chance():
    methods = """
        def map(self, key, value):
            time.sleep(float(value))
            yield "records", 1

        def after_reduce(self):
            assert os.path.exists("go")
    """
    config = write_job(methods, "0\n1\n", "N=1\nmax_attempts=3\nskip_bad_records=1")
    assert "AssertionError" in cli(config, "--task-timeout=0.3", status=1).stderr
    write("go", "")
    cli(config, "--resume")
    assert lines() == ["records\t2"]


class Command(NamedTuple):
    mapper: str
    changed: str  # the file in which 11 becomes 22
    is_harmless: bool = False


PYTHON = Path(sys.executable).as_posix()
SCRIPTS = {
    "pkg/m.py": "import top; print(11, top.N)",
    "top.py": "N = 11",
    "map.py": "import sys; sys.path.append('lib'); print(11, __import__('dee' + 'p').N)",
    "lib/deep.py": "N = 11",
    "bin/run.sh": f"#!/bin/sh\nexec {PYTHON} map.py",
    "bin/tool": "#!/bin/sh\necho 11",
    "shares.py": "import reduce; print(reduce.N)",
    "reduce.py": "import os\nN = 11\nif __name__ == '__main__':\n"
    "    assert not os.path.exists('fail'); print(input())",
    "uses.py": "from common import N; print(N)",
    "common/__init__.py": "from reduce import N",
    "notes.txt": "11",
    "reads.py": "print(open('notes.txt').read())",
    "m.awk": "{ print 11 }",
}
COMMANDS = {
    "a module": Command(f"'{PYTHON}' -m pkg.m", "pkg/m.py"),
    "a module's import": Command(f"'{PYTHON}' -m pkg.m", "top.py"),
    "a helper below": Command("map.py", "lib/deep.py"),
    "a reducer that the mapper imports": Command("shares.py", "reduce.py"),
    "a reducer that a package imports": Command("uses.py", "reduce.py"),
    "the reducer": Command("map.py", "reduce.py", is_harmless=True),
    "a file that a script names": Command("reads.py", "notes.txt"),
    "a file that is no script": Command("map.py", "notes.txt", is_harmless=True),
}
POSIX_COMMANDS = {
    "a script's script": Command("bin/run.sh", "map.py"),
    "a script on PATH": Command("tool", "bin/tool"),
}
CASES = [pytest.param(Command("awk -fm.awk", "m.awk"), id="after a flag", marks=posix_only)]
for name, case in (COMMANDS | POSIX_COMMANDS).items():
    marks = [pytest.mark.slow, *([posix_only] if name in POSIX_COMMANDS else [])]
    CASES.append(pytest.param(case, id=name, marks=marks))


@pytest.mark.parametrize("command", CASES)
def test_a_change_to_a_commands_files(command, monkeypatch):
    def launch(output):
        options = {"N": 1, "engine": "inline", "resume": True}
        MapReduce.run(command.mapper, "reduce.py", input="notes", output=output, **options)

    for name, text in {**SCRIPTS, "notes": "a\n", "fail": ""}.items():
        write(name, text).chmod(0o700)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    with pytest.raises(MapReduceError, match="AssertionError"):
        launch("Output")
    os.remove("fail")
    write(command.changed, SCRIPTS[command.changed].replace("11", "22"))
    launch("Output")
    launch("Fresh")
    assert lines("Output") == lines("Fresh")
    assert bool(events(kind="task_kept")) == command.is_harmless


def test_a_script_in_another_language_may_name_one_without_its_suffix():
    mapper, reducer = write("map.js", "require('./reduce')"), write("reduce.js", "")
    assert str(reducer) in scripts._mentioned_by([str(mapper)], ".", {})


def test_a_folder_with_too_many_files_cannot_be_compared(monkeypatch, capsys):
    monkeypatch.setattr(scripts, "MOST_FILES", 1)
    options = {"input": write("in", "a"), "output": "Output", "engine": "inline", "resume": True}
    write("map.py", "print(1)")
    with pytest.raises(MapReduceError):
        MapReduce.run("map.py", str(write("reduce.py", "1 / 0")), **options)
    MapReduce.run("map.py", **options)
    assert "mapper's script cannot be compared" in capsys.readouterr().err


@pytest.mark.parametrize(("new", "kept"), [("1", [0]), ("2", [])])
@pytest.mark.slow
def test_a_helper_is_compared_where_it_is_now(new, kept):
    methods = """
        def map(self, key, value):
            import helper
            yield value, helper.N

        def after_reduce(self):
            assert os.path.exists("go")
    """
    os.mkdir("first")
    os.chdir("first")
    config = write_job(methods, "a\n", "N=1")
    write("helper.py", "N = 1")
    cli(config, status=1)
    shutil.copytree(".", "../copy")
    os.chdir("../copy")
    write("helper.py", f"N = {new}")
    write("go", "")
    cli(config, "--resume")
    assert lines() == [f"a\t{new}"]
    assert [event["task"] for event in events(kind="task_kept")] == kept


def test_a_bound_method_in_params_stands_for_its_object():
    def resume(table, reducer=jobs.Collect):
        options = {"N": 1, "resume": True, "params": {"times": table.get}}
        return list(run(jobs.Scale, "a\n", reducer=reducer, **options).pairs())

    with pytest.raises(MapReduceError):
        resume({"a": "old"}, jobs.Sum)
    assert resume({"a": "new"}) == [("total", ["new"])]


def test_code_that_does_not_name_a_module_may_read_any():
    write("helper.py", "RATE = None")
    python(program("unnamed.py"), "old", status=1)
    assert "helper.RATE has changed" in python("unnamed.py", "new").stderr
    assert lines() == ["new\t1"]


GUARDED = """
    def map(self, key, value):
        yield "n", int(value)  # unguarded

    def after_reduce(self):
        assert not os.path.exists("fail")
"""


def test_trust_edits_keeps_work_and_is_never_silent():
    config = write_job(GUARDED, "1000\n2000\noops\n", "N=1\nmap_tasks=3")
    cli(config, status=1)
    guard = "int(value) if value.isdigit() else 0"
    write("App.py", Path("App.py").read_text().replace("int(value)", guard))
    assert "needs resume" in cli(config, "--trust-edits", status=2).stderr
    write("fail", "")
    said = cli(config, "--resume", "--trust-edits", "-q", status=1).stderr
    assert "trust_edits has kept 2 finished map tasks, although App.py was edited" in said
    os.remove("fail")
    assert "although App.py was edited" in cli(config, "--resume", "-q").stderr  # and says so again
    assert lines() == ["n\t3000"] and len(events(kind="task_kept")) == 3
    assert "App.py was edited" in events(kind="warning")[0]["message"]
    page = Path("Output/_job/report.html").read_text("utf-8")
    assert "App.py was edited" in page and "side file" in page


def test_trust_edits_does_not_cover_the_job_itself():
    config = write_job(GUARDED, "1\n", "N=1")
    write("fail", "")
    cli(config, status=1)
    os.remove("fail")
    assert "the parameter p" in cli(config, "--resume", "--trust-edits", "--param=p=1").stderr
    assert not events(kind="task_kept")


def test_values_that_differ_have_different_digests_and_equal_ones_the_same():
    source = """
        import collections, dataclasses, datetime, decimal, enum, functools, pathlib, re
        @dataclasses.dataclass
        class Point:
            x: int
        Colour = enum.Enum("Colour", {"RED": n})
        cycle = [n]
        cycle.append(cycle)
        values = [
            n, float(n), str(n), b"%d" % n, [n], (n,), {n}, frozenset([n]), {n: 0}, {0: n}, [[n]],
            {"a", "b", "c", str(n)}, {(n, "a"), (0, "b")}, cycle, Point(n), Colour.RED, range(n),
            collections.Counter(a=n), collections.deque([n]), decimal.Decimal(n),
            re.compile(str(n)),
            datetime.date(2000, 1, n), pathlib.PurePath(str(n)), functools.partial(max, n),
            {n: 0}.keys(), [n].count, bytearray([n]), (lambda k: lambda: k)(n), iter([n]),
            list[(int, str)[n - 1]],
        ]
    """

    def digests(n):
        exec(dedent(source), variables := {"n": n, "__name__": "cell"})
        return list(map(digest, variables["values"]))

    assert digests(1) == digests(1) and None not in digests(1)
    assert len({*digests(1), *digests(2)}) == 2 * len(digests(1))
    assert digest(n for n in "generator") is None
