"""The project as a whole: the direction of its imports, and installing it."""

import ast
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import ROOT, command, lines, python

LAYERS = [{"mrlib"}, {"mapper_server", "reducer_server"}, {"mapreduce"}]
EXTRAS = {"cloudpickle", "dask", "distributed"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_imports_run_one_way_and_reach_only_the_standard_library_and_the_extras():
    allowed = sys.stdlib_module_names | EXTRAS | {"mrlib"}
    for layer in LAYERS:
        paths = [path for name in layer for path in ROOT.glob(f"{name}.py")]
        paths += [path for name in layer for path in ROOT.glob(f"{name}/**/*.py")]
        assert paths
        for path in paths:
            assert set(imports(path)) <= allowed, path
        allowed |= layer
    for path in (ROOT / "applications").glob("*.py"):
        assert "mrlib" not in imports(path), path


def test_a_worker_imports_nothing_optional():
    loaded = python("-c", "import sys, mapper_server, mrlib.cluster.serving; print(*sys.modules)")
    optional = EXTRAS | {"sqlite3", "csv", "mrlib.teaching", "mrlib.cli"}
    assert "xmlrpc.server" in loaded.stdout
    assert not optional & set(loaded.stdout.split())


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
