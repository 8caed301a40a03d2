"""The three scenarios, each over the three counting applications."""

import sys

import pytest

import oracle
from support import APPLICATIONS, alive, cli, command, events, lines, parts, pids_in

each_application = pytest.mark.parametrize("name", oracle.KEYS)


def run_and_compare(name, *flags):
    done = cli(APPLICATIONS / name / "config.properties", "--output", "Output", *flags)
    expected = oracle.answer(name, APPLICATIONS / name / "input.txt")
    assert len(expected) > 3
    assert sorted(lines()) == sorted(expected)
    for part in parts().values():
        keys = [expected.index(line) for line in part.decode().splitlines()]
        assert keys == sorted(keys)
    assert not alive(pids_in(done.stderr))
    return done.stderr


@each_application
def test_one_process(name):
    narration = run_and_compare(name, "-N", 1)
    assert list(parts()) == ["part-00000"]
    assert len(pids_in(narration)) == 2


@each_application
def test_several_processes(name):
    narration = run_and_compare(name, "-N", 4)
    assert len(parts()) == 4
    assert len(pids_in(narration)) == 8
    phases = [event["phase"] for event in events() if "attempt" in event]
    assert phases == sorted(phases), "a reducer started before the last mapper ended"


@each_application
def test_kill_switch(name):
    narration = run_and_compare(name, "-N", 3, "--kill-random")
    for phase in "map", "reduce":
        ended = [event for event in events(kind="attempt_ended") if event["phase"] == phase]
        assert sorted(event["outcome"] for event in ended) == ["died", "won", "won", "won"]
    death = "died: the master killed it" if sys.platform == "win32" else "died: signal 9"
    assert narration.count(death) == narration.count("is relaunched") == 2
    assert len(pids_in(narration)) == 8


def test_a_script_runs_from_any_directory_with_nothing_installed():
    command(sys.executable, "-S", APPLICATIONS / "WordCount.py", "--output", "Output")
    assert sorted(lines()) == sorted(
        oracle.answer("WordCount", APPLICATIONS / "WordCount" / "input.txt")
    )


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param(flags, marks=[pytest.mark.slow] if flags else [])
        for flags in ["", "--kill-random", "--engine=dask", "--engine=dask --kill-random"]
    ],
)
def test_the_books(reference_data, storage, flags):
    if "dask" in flags:
        pytest.importorskip("distributed")
    config = APPLICATIONS / "WordCount" / "config.properties"
    flags = [*flags.split(), "--output", "Output", "--storage", storage]
    cli(config, "--input", reference_data / "books", *flags)
    expected = (reference_data / "expected" / "books_word_count.tsv").read_text()
    assert sorted(lines()) == expected.splitlines()
