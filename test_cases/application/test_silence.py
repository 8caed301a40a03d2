"""Ordinary mistakes give the right answer or name their cause, and right programs hear nothing."""

import gzip
import json
import os
import re
from pathlib import Path

import pytest

from mapreduce import MapReduceError, mapreduce

import jobs
from support import cli, lines, run, write, write_job, write_source

# With one mapper at a time, the first task changes something before the second starts.
MEDDLES = """
    def map(self, key, value):
        if not os.path.exists("meddled"):
            os.mkdir("meddled")
            {}
        yield str(value), 1
"""
IN_TURN = "-N1", "--map-tasks=2"


@pytest.mark.parametrize("text", ["newer\\n", "new\\n", "n\\n"])
def test_an_input_that_is_replaced_is_an_error(text):
    change = f"open('App/input.txt', 'wb').write(b'{text}' * 100)"
    config = write_job(MEDDLES.format(change), "old\n" * 100)
    done = cli(config, *IN_TURN, "--engine=inline", status=1)
    assert "input.txt changed while the job ran" in done.stderr


@pytest.mark.parametrize("input_format", ["lines", "file", "path"])
def test_a_whole_document_that_changes_is_an_error(input_format):
    change = "import gzip; open('in/b.gz', 'wb').write(gzip.compress(b'new', mtime=0))"
    for name in "ab":
        write(f"in/{name}.gz", gzip.compress(b"old", mtime=0))
    flags = "--input=in", "--input-format", input_format, "--engine=inline"
    assert "b.gz changed" in cli(write_job(MEDDLES.format(change)), *flags, status=1).stderr


def test_an_input_that_only_grows_gives_the_answer_for_its_start(storage):
    config = write_job(
        MEDDLES.format("open('App/input.txt', 'a').write('er\\nnew')"), "old\n" * 9 + "old"
    )
    cli(config, *IN_TURN, "--engine=inline", "--storage", storage)
    assert lines() == ["old\t10"]


def test_one_version_of_the_code_runs_throughout():
    source = """
        import importlib, pathlib
        from mapreduce import Mapper, Reducer
        SCALE = 1
        class App(Mapper, Reducer):
            def map(self, key, value):
                yield value, SCALE * importlib.import_module("helper").SCALE
                for path in map(pathlib.Path, ["App.py", "helper.py"]):
                    path.write_text(path.read_text().replace("SCALE = 1\\n", "SCALE = 1000\\n"))
            def reduce(self, key, values):
                import helper
                yield key, sum(values) * SCALE * helper.SCALE
    """
    config = write_job("pass", "a\na\n")
    write_source("App.py", source)
    write("helper.py", "SCALE = 1\n")
    assert cli(config, *IN_TURN, "-q").stderr == ""
    assert lines() == ["a\t2"] and "1000" in Path("helper.py").read_text()


def test_the_check_fails_a_global_that_map_sets_for_reduce():
    methods = """
        def map(self, key, value):
            App.total += 1
            yield "lines", 1

        def reduce(self, key, values):
            yield key, App.total

        total = 0
    """
    (failure,) = json.loads(cli(write_job(methods), "--json", status=1).stdout)["failures"]
    assert (failure["cause"], failure["expected"], failure["got"]) == ("state", "0", "1")


@pytest.mark.slow
def test_the_check_mentions_a_seed():
    methods = "random.seed(1)\ndef map(self, key, value): yield value, random.randrange(10**9)"
    assert "seed" in cli(write_job(methods, "a\nb\n"), "--check", status=1).stdout


def inline(methods, text="a\nb\n", status=0):
    return cli(write_job(methods, text), "--engine=inline", "-q", status=status).stderr


def test_pairs_that_are_returned_beside_a_yield_count():
    methods = """
        def logged(method):
            return lambda *arguments: method(*arguments)

        def map(self, key, value):
            if value == "a":
                return [("first", 1)]
            if value != "b":
                return {"c": None, "d": [], "e": False, "f": 0}[value]
            yield value, 1

        @logged
        def reduce(self, key, values):
            yield key, sum(values)
            return [(key + "!", 0)]

        def after_map(self):
            return "an early exit"
            yield
    """
    assert inline(methods, "a\nb\nc\nd\ne\nf\n") == ""
    assert sorted(lines()) == ["b\t1", "b!\t0", "first\t1", "first!\t0"]
    assert "also returned 2, which is no pair" in inline(
        "def map(s, k, v): yield v, 1; return len(v) + 1", status=1
    )
    one_pair = "def map(self, key, value):\n    yield value, 1\n    return value, 2"
    assert "It returned ('a', 2) where a list" in inline(one_pair, status=1)


def test_what_may_be_two_pairs_or_one_is_refused_with_a_way_to_say_either():
    error = inline("def map(self, key, value): return (value, 7), (1, 2)", "a", status=1)
    as_one, as_two = re.findall("`(.*?)`", error)
    inline(f"def map(self, key, value): {as_two}", "a")
    assert sorted(lines()) == ["1\t2", "a\t7"]
    inline(f"def map(self, key, value): {as_one}\ndef reduce(self, k, v): yield k, len(v)", "a")
    assert lines() == ["('a', 7)\t1"]


def test_a_reducer_function_with_no_return():
    def forgets(values):
        sum(values)

    def means_it(values):
        return None

    master = mapreduce(engine="inline", storage="files")
    for reducer in means_it, lambda values: None, sum:
        result = master.run(write("in.txt", "a"), lambda chunk, _: [(chunk, 1)], reducer)
        assert list(dict(result.pairs())) == ["a"]
    with pytest.raises(MapReduceError, match="forgets has no `return`"):
        master.run("in.txt", lambda text, _: [(text, 1)], forgets)


@pytest.mark.slow
def test_counting_from_threads():
    assert run(jobs.Threaded, "a\n", N=1, reducers=0).counters["n"] == 1_000_000


def test_counting_on_a_copy_is_not_lost_in_silence():
    methods = "def map(self, key, value): __import__('copy').deepcopy(self).count('n'); yield 1, 1"
    assert "self.count('n') was called on a copy" in inline(methods, status=1)


def test_a_python_caller_is_advised_keywords_and_not_flags():
    with pytest.raises(MapReduceError) as caught:
        run(jobs.Given, "0\n", N=1)
    advice = str(caught.value).replace(os.getcwd(), "")
    assert 'add engine="inline"' in advice and "params={...}" in advice and "--" not in advice
    assert "mrlib" not in "".join(caught.value._render_traceback_())
