"""The forms of an application, how it is found, and what its mistakes are told."""

import re
import sys
from pathlib import Path

import pytest

from mapreduce import JobResult, MapReduceError

import jobs
from support import (
    MASTER,
    cli,
    command,
    events,
    lines,
    only_first_is_quick,
    parts,
    python,
    run,
    write,
    write_job,
    write_source,
)

COUNT = "def map(self, key, value):\n    for word in value.split():\n        yield word, 1\n"


def test_a_result():
    result = run(jobs.Count, "b a\na\n")
    assert result.output == Path("Output").resolve()
    assert [path.name for path in result.files] == ["part-00000", "part-00001"]
    assert sorted(result.pairs()) == [("a", 2), ("b", 1)]
    assert result.counters == {
        "lines": 2,
        "map_input_records": 2,
        "map_output_records": 3,
        "reduce_input_groups": 2,
        "reduce_output_records": 2,
    }
    assert len(result.attempts) == 4
    assert (result.output / "_SUCCESS").exists()
    again = JobResult("Output")
    assert (again.counters, again.attempts) == (result.counters, result.attempts)


def test_run_is_quiet(capfd):
    run(jobs.Count, "a\n")
    assert capfd.readouterr() == ("", "")


def test_hooks_are_called_once_around_each_task(storage):
    result = run(jobs.Hooks, "a\nb\nc\nd\n", storage=storage)
    assert sorted(result.pairs(), key=str) == [("keys", 0), ("keys", 1), ("records", [2, 2])]


def test_a_mapper_alone_gives_its_pairs_sorted(storage):
    write("in/b", "3\n1\n")
    write("in/a", "2\n")
    result = run(jobs.Echo, input="in", reducers=1, storage=storage)
    assert list(result.pairs()) == [("a", "2"), ("b", "3"), ("b", "1")]


def test_partition_and_reducers():
    run(jobs.ByLength, "a bb ccc d\n", N=1, reducers=3)
    assert list(parts().values()) == [b"ccc\t1\n", b"a\t1\nd\t1\n", b"bb\t1\n"]


def test_the_winners_intermediate_files_are_kept():
    result = run(jobs.Count, "a b\n", N=3, keep_intermediate=True, faults="tear:map:1")
    winners = [a.pid for a in result.attempts if (a.phase, a.outcome) == ("map", "won")]
    assert {path.name for path in Path("Output/_job/intermediate").iterdir()} == {
        f"intermediate_file{pid}_{region}" for pid in winners for region in range(3)
    }


def test_printing_harms_nothing():
    methods = """
        def map(self, key, value):
            print("from print")
            os.system("echo from a child")
            sys.stderr.write("x" * 200_000)
            assert sys.stdin.read() == ""
            for word in value.split():
                yield word, 1
    """
    done = cli(write_job(methods))
    assert lines() == ["a\t2"]
    assert "from print" in done.stderr and "from a child" in done.stderr
    assert done.stderr.count("x") >= 200_000


def test_an_error_teaches(storage):
    config = write_job('def map(self, key, value):\n    yield "n", int(value)', "4\n5\noops\n")
    done = cli(config, "-q", "--storage", storage, status=1)
    assert done.stderr.splitlines()[:5] == [
        "map failed on line 3 of input.txt: 'oops'",
        '  File "App.py", line 5, in map',
        '    yield "n", int(value)',
        "ValueError: invalid literal for int() with base 10: 'oops'",
        "It failed there twice, so the job was stopped. "
        "To debug it in this process, add --engine inline.",
    ]
    log = Path(re.search("The event log is (.*), beside", done.stderr)[1])
    ended = [event["outcome"] for event in events(log.parent.parent, "attempt_ended")]
    assert ended.count("error") == 2
    assert not Path("Output").exists()


MISTAKES = {
    'def map(self, key, value): raise ValueError("\\x1b")': "ValueError: \\x1b",
    "def map(self, key, value): sys.exit(3)": "SystemExit: 3",
    'def map(self, key, value): return "ab", "cd"': "('ab', 'cd') where a list of (key, value)",
    'def map(self, key, value): yield "ab"': "'ab' where a (key, value) pair",
    "def map(self, key, value): yield 1, 2, 3": "(1, 2, 3) where a (key, value) pair",
    "def map(self, key, value): yield 1, (x for x in value)": "does not pickle",
    COUNT + 'def combine(self, key, values): yield "b", 1': "key 'a' and produced the key 'b'",
    COUNT + "def partition(self, key, regions): return 2": "a region is an int from 0 to 1",
    COUNT + "def reduce(self, key, values): yield 1 / 0": "reduce failed on the key 'a'",
    COUNT + "def reduce(self, key, values): return sum(values)": "It returned 2 where",
    COUNT + "def before_map(self): self.params['k']": "before_map failed in mapper",
    "def map(self, key, value): yield self.params['k'], 1": "no parameter k. Set param.k",
}


@pytest.mark.parametrize(("methods", "words"), MISTAKES.items(), ids=range(len(MISTAKES)))
@pytest.mark.slow
def test_a_mistake_is_shown_for_what_it_is(methods, words):
    done = cli(write_job(methods), "-N", 1, "--reducers", 2, status=1)
    assert words in done.stderr
    assert "died" not in done.stderr and "\x1b" not in done.stderr


@pytest.mark.parametrize(
    ("methods", "words"),
    [
        ("def mapper(self, key, value): yield 1, 1", "Name it map."),
        (COUNT + "def reducer(self, key, values): yield 1, 1", "Name it reduce."),
        (COUNT + "def combiner(self, key, values): yield 1, 1", "Name it combine."),
        ("def map(k, v): yield 1, 1", "App.map(k, v) is called as map(self, key, value)."),
        (COUNT + "def reduce(self, values): yield 1, 1", "called as reduce(self, key, values)."),
        ("import no_such_module", "No module named 'no_such_module'"),
        ("def map(:", "SyntaxError"),
    ],
)
def test_a_wrong_application_is_refused_before_launch(methods, words):
    done = cli(write_job(methods), status=2)
    assert words in done.stderr and "pid" not in done.stderr


@pytest.mark.parametrize("name", ["ann.lee.py", "Ann Lee-hw1.v2.py", "10:30.py"])
@pytest.mark.slow
def test_any_file_name_beside_files_named_like_pythons_modules(name):
    config = write_job(COUNT)
    write(f"handed/{name}", "import statistics, string\n" + Path("App.py").read_text())
    for neighbour in "string", "statistics", "email", "math", "select":
        write(f"handed/{neighbour}.py", "raise SystemExit('not the standard module')")
    cli(config, "--application", f"handed/{name}")
    assert lines() == ["a\t2"]


@pytest.mark.parametrize("name", ["random.py", "mapreduce.py"])
def test_a_file_that_would_hide_a_module_is_refused(name):
    config = write_job(COUNT)
    path = write(f"handed/{name}", Path("App.py").read_text())
    assert "Rename it." in cli(config, "--application", path, status=2).stderr


def test_running_a_config_again_adds_nothing_to_the_import_path():
    source = f"""
        import sys
        from mapreduce import MapReduce

        for _ in range(2):
            MapReduce.main([{write_job(COUNT)!r}])
            print(sys.path)
    """
    first, second = python(write_source("twice.py", source)).stdout.splitlines()
    assert first == second


def test_an_unknown_application():
    done = cli(write_job(COUNT), "--application", "Ap", status=2)
    assert "There is no application Ap" in done.stderr and "App.py?" in done.stderr


def test_an_empty_output_is_explained():
    done = cli(write_job("def map(self, key, value): value.split()"), "-q")
    assert parts() == {"part-00000": b"", "part-00001": b""}
    assert "map produced no pairs from 1 record" in done.stderr


def test_an_output_that_only_a_hook_fills_is_not_called_empty(capfd):
    class Summary(jobs.Count):
        def map(self, key, value):
            return []

        def after_reduce(self):
            yield "errors", 0

    assert list(run(Summary, "a", N=1, engine="inline").pairs()) == [("errors", 0)]
    assert capfd.readouterr().err == ""


SCRIPT = """
    import config, events, words
    from mapreduce import Mapper, MapReduce, Reducer

    class Split(Mapper):
        def map(self, key, value):
            yield config.NAME + events.NAME + words.NAME + self.params["end"], 1

    class Add(Reducer):
        def reduce(self, key, values):
            yield key, sum(values)

    {launch}
    print("ran")
"""


@pytest.mark.parametrize(
    "launch",
    only_first_is_quick(
        'MapReduce.main(["Job/config.properties"])',
        'MapReduce.run(Split, Add, config="Job/config.properties")',
    ),
)
def test_an_unguarded_script_runs_once_and_imports_its_own_neighbours(launch):
    for name in "config", "events", "words":
        write(f"course/{name}.py", f"NAME = {name[0]!r}")
    write_source("course/Job.py", SCRIPT.format(launch=launch))
    write("course/Job/config.properties", "application=Job\ninput=in\noutput=out\nN=2\nparam.end=!")
    write("course/Job/in", "1\n2\n")
    assert python("course/Job.py").stdout == "ran\n"
    assert lines("course/Job/out") == ["cew!\t2"]
    assert cli("course/Job/config.properties", "--param", "end=?").stdout == ""
    assert lines("course/Job/out") == ["cew?\t2"]


def test_module_and_class():
    config = write_job(COUNT)
    write("course/__init__.py", "")
    Path("App.py").rename("course/week1.py")
    python("-m", "mapreduce", config, "--application", "course.week1:App")
    assert lines() == ["a\t2"]


def test_breakpoint_works_inline():
    config = write_job("def map(self, key, value):\n    breakpoint()\n    yield value, 1")
    done = command(*MASTER, config, "--engine", "inline", input="p value.upper()\ncontinue\n")
    assert "'A A'" in done.stdout
    assert lines() == ["a a\t1"]


def test_inline_keeps_the_users_exception_as_the_cause():
    with pytest.raises(MapReduceError, match="line 2 of input.txt") as caught:
        run(jobs.Total, "1\noops\n", engine="inline")
    assert isinstance(caught.value.__cause__, ValueError)


def test_a_new_application_runs_as_it_is():
    cli("--new", "Mine")
    command(sys.executable, "Mine.py")
    assert "the\t4" in lines("Mine/Output")
    assert "overwrites nothing" in cli("--new", "Mine", status=2).stderr


def test_help_and_version():
    assert "--max-attempts" in cli("--help").stdout
    assert re.fullmatch(r"mapreduce \d+\.\d+\.\d+\n", cli("--version").stdout)
    assert "--kill-random?" in cli("x", "--kill-randm", status=2).stderr
