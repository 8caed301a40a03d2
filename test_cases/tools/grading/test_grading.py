"""Grading a class, and how strictly an answer is held to the model."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mrlib.base.errors import ApplicationError
from mrlib.job.config import Settings
from mrlib.tools.check.answers import Rules, read_answer
from mrlib.tools.check.credit import Credit
from mrlib.tools.check.differences import first_difference
from mrlib.tools.check.matching import match
from mrlib.tools.grading.handins import application_in, script_in

from support import (
    APPLICATIONS,
    MASTER,
    cli,
    difference,
    lines,
    posix_only,
    python,
    write,
    write_job,
    write_source,
)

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
    assert f"Graded {len(rows)} of {len(rows)}" in done.stderr
    return rows


def test_no_submission_passes_by_exiting_or_ends_the_run(assignment):
    write("class/ann/__MACOSX/src/._hw.py", b"\0Mapper")
    write_source("class/ann/src/hw.py", RIGHT + "        combine = reduce")
    write("class/ann/src/helper.py", "")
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
        "hal.ipynb": ("false", "error", "import"),
    }
    assert "it is a notebook" in rows["hal.ipynb"]["message"]
    figures = [
        rows["ann"][name] for name in ("map_output_records", "shuffled_values", "largest_key_share")
    ]
    assert figures == ["4", "2", "0.75"] and "smu" in rows["raises.py"]["message"]


@pytest.mark.slow
def test_a_file_with_an_odd_name_gets_a_row(assignment):
    names = {"Ann.PY", "bob.py.txt", "__cy.py"}
    for name in names:
        write_source(f"class/{name}", RIGHT)
    assert set(gradebook(*assignment)) == names


@pytest.mark.slow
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
    for flag in "--input=absent", "--expect=absent", "--output-format=pairs":
        assert not cli(*assignment, "--grade=class", flag, status=2).stdout


def test_only_a_run_sh_that_uses_hadoop_is_graded_as_one():
    script = write("ann/run.sh", "python3 mapreduce.py config.properties  # with no hadoop\n")
    assert script_in(Path("ann"), Settings.of({"N": 2})) is None
    assert script_in(Path("ann"), Settings.of({})) == script
    write("ann/steps/first.sh", "hdfs dfs -put input\n")
    assert script_in(Path("ann"), Settings.of({"N": 2})) == script
    assert script_in(Path("ann"), Settings.of({"mapper": "map.py"})) is None


def test_the_named_file_is_found_below_one_that_is_no_application():
    write("bob/plot.py", "")
    named = write("bob/src/wc.py", "")
    assert application_in(Path("bob"), "wc") == named
    write("bob/src/helper.py", "# Mapper helpers")
    write(named, "def mapper(chunk, name): pass")
    assert application_in(Path("bob"), "") == named


@pytest.mark.parametrize(
    ("model", "answer", "output_format"),
    [
        ('{"key": 1000, "value": 1}', '{"key": 1001, "value": 1}', "jsonl"),
        ("a\t1234e567", "a\t9999e888", "text"),
    ],
)
def test_a_tolerance_is_not_for_keys_or_ids(model, answer, output_format):
    rules = Rules(tolerance=0.001)
    texts = write("model", model), write("answer", answer)
    assert first_difference(*(read_answer(path, output_format, rules) for path in texts), rules)


@posix_only
def test_a_verdict_that_nobody_reads_is_no_pass(assignment):
    write("App.py", "raise ValueError")
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as nobody:
        done = subprocess.run([sys.executable, "-u", MASTER[1], *assignment], stdout=nobody)
        buffered = {**os.environ, "PYTHONUNBUFFERED": ""}
        helped = subprocess.run([*MASTER, "--help"], stdout=nobody, env=buffered)
    assert done.returncode == 1
    assert helped.returncode == 0


def test_explain_is_not_dropped_beside_a_check(assignment):
    assert "Run it by itself" in cli(*assignment, "--explain", "a", status=2).stderr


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


@pytest.mark.parametrize(
    "others",
    [
        ["__MACOSX/wc.py", ".ipynb_checkpoints/wc.py"],
        ["setup.py", "tests/test_wc.py"],
        ["env/pyvenv.cfg", "env/site.py"],
        ["src/old/App.py"],
    ],
)
def test_the_application_is_found_in_a_project(others):
    for name in "src/wc.py", *others:
        write(f"ann/{name}", "Mapper")
    assert application_in(Path("ann"), "App") == Path("ann/src/wc.py")


@pytest.mark.parametrize(
    ("files", "submission", "reason"),
    [
        (["ann/hw.ipynb"], "ann", "A notebook cannot be graded"),
        (["ann.zip"], "ann.zip", "Unpack it"),
        (["ann/a/wc.py", "ann/b/wc.py"], "ann", "a/wc.py and b/wc.py could each be"),
    ],
)
def test_a_submission_that_cannot_run_is_told_why(files, submission, reason):
    for name in files:
        write(name, "")
    with pytest.raises(ApplicationError, match=reason):
        application_in(Path(submission), "App")


def read_both(model, answer, output_format="text"):
    files = write("model", model), write("answer", answer)
    return [read_answer(file, output_format, Rules()) for file in files]


@pytest.mark.parametrize(("key", "output_format"), [("a\t", "text"), ("", "values")])
@pytest.mark.parametrize(
    ("model", "answer", "same"),
    [
        ("{'n': 2, 'mean': 1.5}", "{'mean': 1.5, 'n': 2}", True),
        (
            "[Counter({'a,': 1, 'b': {1: 2, 3: 4}})]",
            "[Counter({'b': {3: 4, 1: 2}, 'a,': 1.0})]",
            True,
        ),
        ("{1: 5, 10: 6}", "{1.0: 5, 10.0: 6}", True),
        ("{'n': 2, 'mean': 1.5}", "{'mean': 2, 'n': 1.5}", False),
        ("{'n': [1, 2]}", "{'n': [2, 1]}", False),
        ("{a, b}", "{b, a}", False),
        ("x ({a: 1}", "y ({a: 1}", False),
    ],
)
def test_a_written_dict_may_be_in_any_order(model, answer, same, key, output_format):
    found = first_difference(*read_both(key + model, key + answer, output_format), Rules())
    assert (found is None) == same


def test_a_dicts_keys_count():
    for other in {"y": 1}, {"x": 1, "y": 1}, {}:
        assert difference([("a", {"x": 1})], [("a", other)])


def test_short_floats_may_be_rounded_more():
    numpy = pytest.importorskip("numpy")
    values = [numpy.float32(0.1)] * 3000
    whole, combined = sum(values), sum(values[:1000]) + sum(values[1000:])
    assert whole != combined
    assert not difference([("a", whole)], [("a", combined)])
    assert not difference([("a", numpy.array([whole]))], [("a", numpy.array([combined]))])
    assert difference([("a", whole)], [("a", whole + 1)])
    assert difference([("a", float(whole))], [("a", float(combined))])


def test_a_line_with_no_key_is_shown_as_it_was_written():
    model = "".join(f"order {number} total 5\n" for number in range(9))
    answers = read_both(model, model.replace("7 total 5", "7 total 6"), "bytes")
    own = "'order 7 total 6'"
    assert first_difference(*answers, Rules()) == (own, "'order 7 total 5'", own)
    answers = read_both("order 1\norder 2", "order 2\norder 1", "bytes")
    assert first_difference(*answers, Rules(ordered=True)).key == "'order 2'"


def test_missing_and_extra_lines_are_found_in_any_order():
    answers = read_both("a\t1\nb\t2\nb\t2\nc\t3\n", "d\t04\nc\t3.0\nb\t2\na\t9\n")
    missing, extra = match(*answers, Rules())
    assert Credit.of(*answers, Rules()).score == 2 / max(map(len, answers))
    assert [line.text for line in missing] == ["a\t1", "b\t2"]
    assert [line.text for line in extra] == ["a\t9", "d\t04"]


def test_lines_that_sorting_keeps_apart_still_match():
    answers = read_both("a\t1.001 5\na\t1.002 3", "a\t1.002 5\na\t1.001 3")
    assert match(*answers, Rules(tolerance=0.01)) == ([], [])


FUNCTIONS = """
    def mapper(text, doc_id):
        return [(word, 1) for word in text.split()]
    reducer = sum
"""


@pytest.mark.slow
def test_partial_credit_and_submissions_of_two_functions(assignment):
    write_source("class/plain/hw.py", FUNCTIONS + "    combiner = sum")
    write("class/plain/helper.py", "")
    write_source("class/misses.py", FUNCTIONS.replace("split()", "split() if word != 'b'"))
    write_source("class/guesses.py", FUNCTIONS.replace("split()", "split() + list('cdefgh')"))
    write_source("class/combines.py", FUNCTIONS.replace("sum", "len") + "    combiner = len")
    write_source("class/misspelt.py", FUNCTIONS.replace("reducer", "reduser"))
    rows = gradebook(*assignment)
    columns = "passed", "cause", "score", "missing", "extra"
    assert {name: tuple(map(row.get, columns)) for name, row in rows.items()} == {
        "plain": ("true", "", "1.0", "0", "0"),
        "misses.py": ("false", "expect", "0.5", "1", "0"),
        "guesses.py": ("false", "expect", "0.25", "0", "6"),
        "combines.py": ("false", "combiner", "1.0", "0", "0"),
        "misspelt.py": ("false", "error", "0.0", "2", "0"),
    }
    assert list(rows["plain"])[-4:] == ["seconds", "score", "missing", "extra"]
    assert "missing: 'b\\t1'" in rows["misses.py"]["message"]
    assert "extra: 'e\\t1' extra: and 3 more" in rows["guesses.py"]["message"]
    assert "no reducer(values)" in rows["misspelt.py"]["message"]


def verdict_of(*arguments, status):
    verdict = json.loads(cli(*arguments, "--json", status=status).stdout)
    return verdict["score"], verdict["missing"], verdict["extra"]


@pytest.mark.slow
def test_the_score_of_nothing_and_of_a_pipeline_that_fails_early(assignment):
    write("broken.py", "1 / 0")
    assert verdict_of(*assignment, "--application=broken.py", status=1) == (0, 2, 0)
    assert verdict_of(assignment[0], "--application=broken.py", status=1) == (None, None, None)
    pipeline = """
        from mapreduce import Mapper, MapReduce
        class Count(Mapper):
            def map(self, key, value): return [(word, 1) for word in value.split()]
            def reduce(self, key, values): yield key, len(list(values))
            combine = reduce
        class Copy(Mapper):
            def map(self, key, value): yield key, value
        both = MapReduce.steps(Count, Copy)
    """
    write_source("two.py", pipeline)
    assert verdict_of(*assignment, "--application=two.py", status=1) == (1, 0, 0)
    write("model", "")
    write_job("def map(self, key, value): return []")
    assert verdict_of(*assignment, status=0) == (1, 0, 0)


def test_a_files_functions_get_chunks_and_the_configs_storage():
    write("hw.py", "def mapper(text, doc_id): return [(doc_id, text)]\nreducer = list")
    config = write_job("pass", "a\nb\n", "N=1")
    said = cli(config, "--application=hw.py").stderr
    assert lines() == ["input.txt\t['a\\nb\\n']"] and "key-value store" not in said


def test_a_combiner_that_rounds_is_told_so():
    methods = """
        def map(self, key, value): yield "sum", float(value)
        def reduce(self, key, values):
            yield key, round(sum(values), 3)
        combine = reduce
    """
    said = cli(write_job(methods, "1000.0004\n" * 9), "--check", status=1).stdout
    assert "less than 1 in 10,000" in said and "do not round in it" in said


@pytest.mark.slow
def test_a_wrong_combiner_of_small_numbers_is_not_taken_for_rounding():
    methods = """
        def map(self, key, value): yield "mean", float(value)
        def reduce(self, key, values):
            yield key, sum(values) / len(values)
        combine = reduce
    """
    said = cli(write_job(methods, "0.00001\n" + "0.00009\n" * 3), "--check", status=1).stdout
    assert "combiner" in said and "less than 1 in 10,000" not in said


@pytest.mark.slow
def test_a_trial_that_never_ends_leaves_the_sequential_score(assignment):
    loops = FUNCTIONS + "    combiner = lambda values: __import__('time').sleep(600)"
    path = write_source("class/loops.py", loops)
    row = gradebook(*assignment, "--time-limit=15")["loops.py"]
    assert (row["detail"], row["score"]) == ("timeout", "1.0")
    flags = "--application", path, "--time-limit=15"
    assert verdict_of(*assignment, *flags, status=1) == (1, 0, 0)


@posix_only
def test_a_broken_link_is_passed_over_and_a_test_file_may_be_the_application():
    write("ann/helpers.py", "")
    application = write_source("ann/test_wc.py", RIGHT)
    os.symlink("/nowhere/mapper_server.py", "ann/mapper_server.py")
    assert application_in(Path("ann"), "wc") == application


@pytest.mark.slow
def test_an_empty_verdict_is_no_pass(assignment):
    write("class/empty.py", "import os, sys; open(sys.argv[-1], 'w').write('{}'); os._exit(0)")
    assert gradebook(*assignment)["empty.py"]["passed"] == "false"
