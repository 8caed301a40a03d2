"""--check finds jobs that are wrong only when distributed, and names the cause."""

import json
from pathlib import Path

import pytest

from mapreduce import MapReduce, mapreduce

import jobs
from support import cli, difference, write, write_job, write_source

MEAN = """
    def map(self, key, value):
        yield "mean", int(value)

    def reduce(self, key, values):
        yield key, sum(values) / len(values)
"""
MISTAKES = {
    "combiner": MEAN + "\n    combine = reduce",
    "state": """
        seen = 0

        def map(self, key, value):
            self.seen += 1
            yield self.seen, int(value)
    """,
    "randomness": "def map(self, key, value): yield 'mean', random.random()",
    "partitioner": """
        def map(self, key, value):
            return [(letter, 1) for letter in "abcdefghijklmnopqrstuvwxyz"]

        def partition(self, key, regions):
            return hash(key) % regions
    """,
}
NUMBERS = "1\n2\n3\n10\n"


def verdict(*arguments, status):
    return json.loads(cli(*arguments, "--json", status=status).stdout)


@pytest.mark.parametrize("cause", MISTAKES)
@pytest.mark.slow
def test_the_cause_is_named_with_the_smallest_key(cause):
    found = verdict(write_job(MISTAKES[cause], NUMBERS), status=1)
    (failure,) = found["failures"]
    assert (found["passed"], failure["cause"]) == (False, cause)
    assert failure["expected"] != failure["got"]
    if cause in ("combiner", "state"):
        assert failure["key"] == {"combiner": "'mean'", "state": "1"}[cause]
    assert not Path("Output").exists()


@pytest.mark.slow
def test_order_is_only_a_warning_and_a_model_answer_may_have_any_parts():
    methods = """
        def map(self, key, value):
            yield int(value) % 2, int(value) / 10

        def reduce(self, key, values):
            yield key, (values[0], sum(values))
    """
    config = write_job(methods, NUMBERS)
    write("model/part-00007", "\ufeff1\t(0.1, 0.40000000000001)\r\n")
    write("model/part-00009", "0\t(0.2, 1.2)")
    write("Output/notes.txt", "untouched")
    printed = cli(config, "--check", "--expect", "model").stdout
    assert "WARN  The answer depends on the order" in printed
    assert "ok    the model answer" in printed
    assert [path.name for path in Path("Output").iterdir()] == ["notes.txt"]


@pytest.mark.slow
def test_plain_functions_against_a_wrong_model_answer():
    write("in.txt", "a b b\n")
    write("model.txt", "a\t1\nb\t3\n")
    count = lambda text, _: [(word, 1) for word in text.split()]  # noqa: E731
    found = mapreduce(2, 1).check("in.txt", count, sum, expect="model.txt")
    assert not found
    (failure,) = found.failures
    assert (failure.cause, failure.key) == ("expect", "'b'")
    assert (failure.expected, failure.got) == ("'3'", "'2'")


def test_a_missing_model_answer_is_not_the_submissions_fault():
    done = cli(write_job(MEAN, NUMBERS), "--expect", "model", "--json", status=2)
    assert (done.stdout, done.stderr) == ("", "The model answer model does not exist.\n")


def test_a_job_that_fails_gets_a_verdict():
    found = MapReduce.check(jobs.Total, input=write("in.txt", "oops\n"), N=2)
    assert found.failures[0].cause == "error"
    assert "line 1 of in.txt" in str(found)


@pytest.mark.parametrize("at_import", [False, True])
@pytest.mark.slow
def test_a_submission_that_loops_for_ever(at_import):
    config = write_job("def map(self, key, value):\n    while True: pass")
    if at_import:
        write_source("App.py", "while True: pass")
    (failure,) = verdict(config, "--task-timeout", 0.5, status=1)["failures"]
    assert "task_timeout" in failure["message"]


def test_floats_are_compared_with_a_tolerance_and_integers_exactly():
    assert not difference([("a", {"x": [0.1 + 0.2]})], [("a", {"x": [0.3]})])
    assert difference([("a", 0.3)], [("a", 0.3001)])
    assert difference([("a", 10**20)], [("a", 10**20 + 1)])
    assert difference([(10, 1), (9, 1)], []) == ("9", "1", "nothing")


@pytest.mark.parametrize("line", ["we made no progress for a week", "loading the application"])
def test_words_in_the_input_do_not_change_what_a_failure_is_called(line):
    config = write_job("def map(self, key, value): raise ValueError(value)", line)
    assert verdict(config, status=1)["failures"][0]["detail"] == "crash"
