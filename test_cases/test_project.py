"""The project as a whole: the direction of its imports, and installing it."""

import ast
import graphlib
import os
import re
import runpy
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from support import ROOT, command, lines, posix_only, python, read_until, started, with_hook, write

# Each may import only those before it.
LAYERS = ["base", "shuffle", "output", "input", "application", "shipping", "streaming", "rpc"]
LAYERS += ["engines", "scheduling", "history", "storage", "worker", "resume", "views", "job"]
LAYERS += ["tools", "cli"]
SERVERS = ["mapper_server", "reducer_server"]
EXTRAS = {"cloudpickle", "dask", "distributed"}

MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in [*ROOT.glob("mrlib/**/*.py"), *(ROOT / f"{n}.py" for n in (*SERVERS, "mapreduce"))]
}


def imports(path):
    """Yield what a file imports anywhere: in a function too, or only for its types."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, path
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def rank(module):
    top, _, rest = module.partition(".")
    if top == "mrlib":
        return LAYERS.index(rest.partition(".")[0]) if rest else -1
    return len(LAYERS) + (top == "mapreduce")


def test_imports_run_one_way_and_reach_only_the_standard_library_and_the_extras():
    graph = {name: set(imports(path)) - {name} for name, path in MODULES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > len(MODULES) > 50
    for module, imported in graph.items():
        for other in imported:
            if other in MODULES:
                assert rank(other) <= rank(module) and {module, other} != set(SERVERS), module
            else:
                assert other.partition(".")[0] in sys.stdlib_module_names | EXTRAS, module
    for path in (ROOT / "applications").rglob("*.py"):
        assert not any(name.startswith("mrlib") for name in imports(path)), path


def test_a_worker_imports_nothing_optional():
    source = "import sys, mapper_server, mapreduce, mrlib.rpc.server; print(*sys.modules)"
    loaded = python("-c", source).stdout.split()
    assert "xmlrpc.server" in loaded
    assert not (EXTRAS | {"sqlite3", "csv", "numpy", "mrlib.tools"}) & set(loaded)


def test_no_two_names_differ_by_case_alone():
    names = [path.name.lower() for path in (ROOT / "applications").glob("*.py")]
    for page in ROOT / "README.md", ROOT / "docs" / "tutorial.md":
        names += {name.lower() for name in re.findall(r"`([A-Z]\w+\.py)`", page.read_text("utf-8"))}
    assert "words.py" in names and names.count("words.py") == 1


def test_an_old_python_is_told_so_in_one_line():
    source = "import sys; sys.version_info = 3, 9, 0; import mapreduce"
    done = python("-c", source, status=1)
    assert done.stderr == "Python 3.10 or later is needed, and this is 3.9.\n"
    for name in "mapreduce", "mrlib", *SERVERS:  # which it must be able to read that far
        ast.parse(MODULES[name].read_bytes(), feature_version=(3, 9))


@pytest.mark.parametrize("name", ["queue", "random"])
def test_a_file_that_hides_a_module_of_pythons_is_named(name):
    write(f"{name}.py", "")
    done = python(write("script.py", "import mapreduce"), status=1)
    assert re.fullmatch(rf".*{name}\.py hides Python's own module .* Rename it.\n", done.stderr)


def test_the_stub_for_editors_is_current():
    writer = runpy.run_path(ROOT / "test_scripts" / "write_stubs.py")
    assert writer["STUB"].read_text("utf-8") == writer["stub"](), "run test_scripts/write_stubs.py"


TYPED_JOB = """\
from collections.abc import Iterator
from mapreduce import Mapper, MapReduce

class Echo(Mapper):
    def map(self, key: str, value: str) -> Iterator[tuple[str, int]]:
        yield value, 1

steps = MapReduce.steps(Echo).then(Echo, reducers=1)
print(dict(MapReduce.run(steps, input=["a", MapReduce.items([1])], N=2).pairs()))
"""


@pytest.mark.skipif(not find_spec("build"), reason="the dev extra is missing")
@pytest.mark.parametrize("how", ["wheel", "git"])
@pytest.mark.slow
def test_an_installed_toolkit_runs_a_job_from_an_unrelated_directory(how, tmp_path):
    source, venv = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    if how == "wheel":
        command(sys.executable, "-m", "build", "--wheel", source)
        (package,) = source.glob("dist/*.whl")
    else:
        git = "git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"
        for arguments in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]:
            command(*git, *arguments)
        package = f"git+{source.as_uri()}"
    command(sys.executable, "-m", "venv", "--without-pip", venv)
    scripts = venv / ("Scripts" if sys.platform == "win32" else "bin")
    command(sys.executable, "-m", "pip", "--python", venv, "install", "--no-cache-dir", package)
    source.rename(tmp_path / "gone")

    command(scripts / "mapreduce", "--new", "Mine")
    assert "sys.path" not in Path("Mine.py").read_text()
    command(scripts / "python", "Mine.py")
    assert "the\t4" in lines("Mine/Output")
    command(scripts / "python", "-m", "mapreduce", "Mine/config.properties", "--storage", "store")
    assert "the\t4" in lines("Mine/Output")

    shutil.copytree(ROOT / "applications" / "Streaming", "course")
    line = "jar hadoop-streaming.jar -files map.py,reduce.py -input input.txt -output ../out "
    line += "-mapper map.py -reducer reduce.py --watch --pace 0.02"
    with started(scripts / "mapreduce", *line.split(), cwd="course") as master:
        url = re.search(r"http://\S+", read_until(master, "Watch"))[0]
        with build_opener(ProxyHandler({})).open(url + "live.js") as script:
            assert b"function" in script.read()
        assert master.wait() == 0 and "ferry\t2" in lines("out")

    if os.name == "posix":
        command(scripts / "mapreduce", "--hadoop", "my cluster")
        handout = "hdfs dfs -put input.txt in; hadoop jar streaming.jar -files map.py,reduce.py "
        handout += "-input in -output out -mapper map.py -reducer reduce.py; hdfs dfs -cat 'out/p*'"
        path = f'PATH="{os.path.abspath("my cluster/bin")}:$PATH"; '
        assert "ferry\t2" in command("sh", "-ec", path + handout, cwd="course").stdout

    command(scripts / "mapreduce", "--lab", "lab")
    assert "PYTHONPATH" not in Path("lab/master.py").read_text()
    skeleton = "master.py", "Count.py", "input.txt", "Output", 2  # which starts a server by hand
    assert "regions" in command(scripts / "python", *skeleton, cwd="lab").stdout
    solution = ROOT / "test_cases" / "programs" / "masters" / "threads.py"
    command(scripts / "mapreduce", "--lab-check", solution, "--stage", "answer")

    command(scripts / "mapreduce", "--lab", "lab2", "--role", "worker")
    assert "def map_task" in Path("lab2/worker.py").read_text()
    solution = ROOT / "test_cases" / "programs" / "workers" / "simple.py"
    command(scripts / "mapreduce", "--lab-check", solution, "--role", "worker")

    mypy = sys.executable, "-m", "mypy", "--strict", "--python-executable", scripts / "python"
    write("right.py", TYPED_JOB)
    write("wrong.py", TYPED_JOB.replace("N=2", "N=[2]").replace("reducers=", "reducres="))
    errors = command(*mypy, "right.py", "wrong.py", status=1).stdout
    assert re.findall(r'(\w+)\.py:\d+: error: .*?"(\w+)"', errors) == [
        ("wrong", "reducres"),
        ("wrong", "N"),
    ]


@posix_only
def test_the_test_command_tells_an_old_python_so_in_one_line():
    hook = with_hook("import sys; sys.version_info = 3, 9, 0")
    done = command("bash", ROOT / "test.sh", env={**hook, "PYTHON": sys.executable}, status=1)
    assert done.stderr == "Python 3.10 or later is needed, and this is 3.9.\n"


def test_every_module_opens_by_telling_what_it_is():
    assert [name for name, path in MODULES.items() if not ast.get_docstring(parsed(path))] == []


def parsed(path):
    return ast.parse(path.read_bytes())
