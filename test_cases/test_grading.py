"""Grading a class, and how strictly an answer is held to the model."""

import csv
import io
import json
import os
import shutil

import pytest

from mrlib.teaching.answers import Rules, first_difference, read_answer

from support import APPLICATIONS, cli, lines, python, write, write_job, write_source

RIGHT = """
    from mapreduce import Mapper, Reducer
    class Base(Mapper):
        def map(self, key, value):
            for word in value.split():
                yield word, 1
    class Total(Base, Reducer):
        def reduce(self, key, values):
            yield key, sum(values)
"""


@pytest.fixture
def assignment():
    write("model", "a\t3\nb\t1\n")
    return write_job("pass", "a a a b\n", "N=1\nreducers=1"), "--expect", "model"


def gradebook(*arguments):
    done = cli(*arguments, "--grade", "class")
    rows = {row["submission"]: row for row in csv.DictReader(io.StringIO(done.stdout))}
    assert ("hal.ipynb is not graded" in done.stderr) == os.path.exists("class/hal.ipynb")
    assert f"Graded {len(rows)} of {len(rows)}" in done.stderr
    return rows


def test_no_submission_passes_by_exiting_or_ends_the_run(assignment):
    write_source("class/ann/hw.py", RIGHT + "        combine = reduce")
    write("class/ann/helper.py", "")
    write("class/exits.py", "import os; print('{\"passed\": true}', flush=True); os._exit(0)")
    write("class/=1+1.py", "raise SystemExit('=cmd()')")
    write_source("class/raises.py", RIGHT.replace("sum(", "smu("))
    write("class/empty/notes.txt", "")
    write("class/hal.ipynb", "")
    rows = gradebook(*assignment)
    assert {name: (row["passed"], row["cause"], row["detail"]) for name, row in rows.items()} == {
        "ann": ("true", "", ""),
        "exits.py": ("false", "error", "crash"),
        "'=1+1.py": ("false", "error", "import"),
        "raises.py": ("false", "error", "crash"),
        "empty": ("false", "error", "import"),
    }
    figures = [
        rows["ann"][name] for name in ("map_output_records", "shuffled_values", "largest_key_share")
    ]
    assert figures == ["4", "2", "0.75"] and "smu" in rows["raises.py"]["message"]


def test_a_time_limit(assignment):
    write("class/loops.py", "while True:\n try:\n  while True: pass\n except BaseException: pass")
    assert gradebook(*assignment, "--time-limit=1")["loops.py"]["detail"] == "timeout"
    write_source("App.py", RIGHT.replace("yield key", "__import__('time').sleep(600); yield key"))
    verdict = json.loads(cli(*assignment, "--time-limit=1.5", "--json", status=1).stdout)
    assert (verdict["failures"][0]["cause"], verdict["failures"][0]["detail"]) == (
        "error",
        "timeout",
    )


def test_an_instructors_mistake_fails_nobody(assignment):
    write_source("class/ann.py", RIGHT)
    for flag in "--input=absent", "--expect=absent":
        assert not cli(*assignment, "--grade=class", flag, status=2).stdout


def test_the_most_derived_class_is_the_application_and_rivals_are_listed(assignment):
    write_source("App.py", RIGHT)
    cli(assignment[0], "--engine=inline")
    assert lines() == ["a\t3", "b\t1"]
    write_source("App.py", RIGHT + "    class Other(Base): pass")
    assert "Total and Other could each be" in cli(assignment[0], status=2).stderr


@pytest.mark.slow
def test_streaming_pairs_and_pipelines_are_graded(assignment):
    for name in "right", "wrong":
        shutil.copytree(APPLICATIONS / "Streaming", f"class/{name}")
    write("class/wrong/reduce.py", "print('a\\t4')")
    rows = gradebook(*assignment, "--mapper=map.py", "--reducer=reduce.py")
    assert [(row["passed"], row["cause"]) for row in rows.values()] == [
        ("true", ""),
        ("false", "expect"),
    ]
    shutil.rmtree("class")
    steps = "    from mapreduce import MapReduce\n    class Add(Reducer): reduce = Total.reduce\n"
    write_source("class/steps.py", RIGHT + steps + "    Both = MapReduce.steps(Base, Add)")
    assert gradebook(*assignment)["steps.py"]["passed"] == "true"


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--ordered", "--exact", "--tolerance=0"])
def test_the_flags_reach_the_comparison(assignment, flag):
    write_source("App.py", RIGHT)
    write("model", "b\t1\na\t3.0000000000001\n")
    assert "not the model answer" in cli(*assignment, flag, status=1).stdout


@pytest.mark.parametrize(
    ("model", "answer", "lenient", "strict"),
    [
        ("a\t1\nb\t2", "b\t2\na\t1", Rules(), Rules(ordered=True)),
        ("zip\t02139", "zip\t2139", Rules(), Rules(exact=True)),
        ("a\t(3.14, 7)", "a\t(3.1416, 7)", Rules(tolerance=0.01), Rules()),
        ("a\t1\r\nb\t2\r\n", "b\t2\na\t1", Rules(exact=True), Rules(True, exact=True)),
    ],
)
def test_rules(model, answer, lenient, strict):
    def differ(rules):
        texts = write("model", model), write("answer", answer)
        return first_difference(*(read_answer(path, "text", rules) for path in texts), rules)

    assert not differ(lenient) and differ(strict)


@pytest.mark.parametrize("name", ["Mapper.py", "Total.py"])
def test_a_submission_is_never_mistaken_for_a_class_of_the_running_script(assignment, name):
    script = RIGHT.replace("sum(", "max(") + "    __import__('mapreduce').MapReduce.main()"
    submission = write_source(f"class/{name}", RIGHT).absolute()
    flags = assignment[0], "--application", submission, "--engine=inline"
    python(write_source("solution.py", script), *flags)
    assert lines() == ["a\t3", "b\t1"]
