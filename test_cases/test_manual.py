"""The manual is true: its commands run as shown, its links lead somewhere, and it omits nothing."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from support import MASTER, ROOT, command, lines, posix_only, python, started, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.fixture
def clone():
    """Make the working directory the top of a clone."""
    for name in "mapreduce.py", "mapper_server.py", "reducer_server.py":
        shutil.copy(ROOT / name, name)
    shutil.copytree(ROOT / "mrlib", "mrlib")


def shell(line):
    line = line.replace("python3", shlex.quote(sys.executable))
    done = subprocess.run(
        ["bash", "-c", line], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    return done.stdout


def steady(text):
    """Blank out what differs from run to run."""
    return re.sub(r"(pid |port |intermediate_file|Done in )\d[\d.]*", r"\1_", text)


@pytest.mark.skipif(sys.platform == "win32", reason="the tutorial shows POSIX's output")
@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(clone):
    page = read("docs/tutorial.md")
    commands = 0
    for block in FENCE.finditer(page):
        language, text = block.groups()
        if language in ("sh", "pycon"):
            continue
        if language == "python":
            write(re.findall(r"Save\s+this\s+as\s+`(.+?)`", page[: block.start()])[-1], text)
            continue
        for session in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            line, *shown = session.splitlines()
            printed = steady(shell(line)).splitlines()
            shown = list(map(steady, shown))
            if "..." not in shown:
                assert sorted(printed) == sorted(shown), line
            for expected in shown:
                start = expected.removesuffix("...")
                assert any(got.startswith(start) for got in printed), (line, expected, printed)
            commands += 1
    assert commands == page.count("\n$ ")


def test_the_tutorials_calls_by_hand(clone):
    command(sys.executable, "mapreduce.py", "--new", "Tally")
    blocks = FENCE.findall(read("docs/tutorial.md"))
    session = "".join(text for language, text in blocks if language == "pycon")
    [servers] = (text for language, text in blocks if language == "sh")
    with ExitStack() as stack:
        for name, line in zip(["MAPPER_URL", "REDUCER_URL"], servers.splitlines(), strict=True):
            server = started(sys.executable, *line.split()[1:], stdout=subprocess.PIPE)
            session = session.replace(name, stack.enter_context(server).stdout.readline().strip())
        # With -I, the student's Python cannot import the toolkit.
        doctest = sys.executable, "-I", "-m", "doctest", "-v", "-o", "ELLIPSIS"
        assert "13 passed" in command(*doctest, write("session.txt", session)).stdout


RECIPES = dict(
    re.findall(r"^## (.+?)\n.*?```python\n(.*?)```", read("docs/recipes.md"), re.S | re.M)
)


@pytest.mark.slow
@pytest.mark.parametrize("source", RECIPES.values(), ids=RECIPES)
def test_a_recipe_runs(source):
    for library in re.findall(r"^import (pandas|pyarrow)", source, re.MULTILINE):
        pytest.importorskip(library)
    said = python(write("recipe.py", source)).stderr
    assert "assert " in source and bool(said) == ("quiet=False" in source)


def test_the_readmes_programs_run(clone):
    blocks = FENCE.findall(read("README.md"))
    classes, functions = (text for language, text in blocks if language == "python")
    [config] = (text for language, text in blocks if language == "properties")
    write("Tally/config.properties", config)
    write("Tally/input.txt", "to be or not to be\n")
    assert "died" in command(sys.executable, write("Tally.py", classes), "--kill-random").stderr
    command(sys.executable, write("count.py", functions))
    assert sorted(lines("Tally/Output")) == lines("Counts") == ["be\t2", "not\t1", "or\t1", "to\t2"]


SERVICES = dict(FENCE.findall(read("docs/services.md")))  # by language
HOMEWORK = "def mapper(chunk, doc_id): return [(w, 1) for w in chunk.split()]\nreducer = sum\n"


def set_homework(folder):
    write(f"{folder}/config.properties", "input=input.txt\nN=1\n")
    write(f"{folder}/input.txt", "a a b\n")
    write(f"{folder}/model", "a\t2\nb\t1\n")


@pytest.mark.slow
@pytest.mark.parametrize(("change", "scores"), [("", [8, 2]), (" if w == 'a'", [4, 0])])
def test_the_recipe_for_gradescope(change, scores):
    set_homework("source/hw1")
    write("submission/hw1.py", HOMEWORK.replace("split()", f"split(){change}"))
    results = write("results/results.json", "")
    python(write("run_autograder", SERVICES["python"]))
    graded = json.loads(results.read_text())
    assert [test["score"] for test in graded["tests"]] == scores
    assert graded["output_format"] == "text"


@posix_only
@pytest.mark.slow
@pytest.mark.parametrize(("source", "status"), [(HOMEWORK, 0), ("import os; os._exit(0)", 1)])
def test_the_recipe_for_github_actions(source, status):
    set_homework("hw1")
    write("student/hw1.py", source)
    *_, line = re.findall(r" run: (.*)", SERVICES["yaml"])
    command("sh", "-c", line.replace(".venv/bin/mapreduce", shlex.join(MASTER)), status=status)


@pytest.mark.slow
def test_the_recipe_for_colab():
    pytest.importorskip("IPython")
    install, _, cell = SERVICES["ipython"].partition("\n")
    name = re.search(r'^name = "(.+)"', read("pyproject.toml"), re.MULTILINE)[1]
    assert install.endswith(f" {name.replace('-', '_')}-*.whl")
    python("-m", "IPython", "--ipython-dir=.", "-c", cell)
    assert lines("Counts") == ["be\t2", "not\t1", "or\t1", "to\t2"]


@posix_only
def test_the_test_command_shows_the_lesson_and_runs_a_line_that_is_added():
    write("test.sh", read("test.sh") + "echo mine ran\n")
    tests = ROOT / "test_cases" / "test_scenarios.py"
    environment = {**os.environ, "PYTHON": sys.executable, "PYTHONPATH": str(ROOT)}
    only = f"{tests}::test_one_process[WordCount]", "--basetemp=inner", "-pno:cacheprovider"
    said = command("bash", "test.sh", *only, env=environment).stdout
    assert re.search("\n  WordCount +one mapper and one reducer +passed", said)
    assert said.endswith("mine ran\n")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", FENCE.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in *PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md":
        for link in re.findall(r"\]\((.+?)\)", FENCE.sub("", read(page))):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), (page, link)
            assert not anchor or anchor in anchors(target), (page, link)


def test_every_flag_and_page_is_listed():
    usage = command(sys.executable, ROOT / "mapreduce.py", "--help").stdout
    manual = read("docs/options.md").replace("_", "-")
    for flag in re.findall(r"(?<!\S)--(?!no-)([\w-]+)", usage):
        assert re.search(rf"`(--)?{flag}\b", manual), flag
    for page in PAGES[1:]:
        assert f"(docs/{page.name})" in read("README.md")
