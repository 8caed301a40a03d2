"""--explain tells one key's journey, and --show prints the shuffle's data."""

import re
from pathlib import Path

import pytest

from mapreduce import MapReduce, mapreduce

import jobs
from support import cli, each_storage, parts, run, write, write_job


def test_the_journey_agrees_with_a_real_run():
    text = "fig fig\nplum\npear\nthe fig\n"
    run(jobs.CombinedCount, text, reducers=3)
    (part,) = [name for name, data in parts().items() if b"fig\t3" in data]
    story = MapReduce.explain("fig", jobs.CombinedCount, input="input.txt", N=2, reducers=3)
    for fact in (
        "input.txt:1: 'fig fig'",
        "input.txt:4: 'the fig'",
        "mapper 0: 2 values: [1, 1] became 1 value: [2]",
        f"It went to region {part[-1]}: its hash is",
        "called reduce with 2 values: [2, 1]",
        f"1 line to {part}.\n   fig\t3",
    ):
        assert fact in story
    assert "plum" not in story


@pytest.mark.parametrize("typed, line", [("7", 1), ("'7'", 2), ("('a', 7)", 3)])
@pytest.mark.slow
def test_numbers_and_tuples_can_be_typed(typed, line):
    config = write_job("def map(self, key, value): yield eval(value), 1", "7\n'7'\n'a', 7\n")
    assert re.findall(r"input.txt:(\d)", cli(config, "--explain", typed).stdout) == [str(line)]
    assert not Path("Output").exists()


def test_an_absent_key_gets_the_nearest():
    story = MapReduce.explain("aple", jobs.Count, input=write("in.txt", "zoo apple b"), N=1)
    assert "No record emitted the key 'aple'. The nearest keys: 'apple'," in story


def test_plain_functions_are_traced_to_the_line_and_long_lists_are_cut():
    write("in.txt", "x\n" + "fig\n" * 1000)
    count = lambda text, _: [(word, 1) for word in text.split()]  # noqa: E731
    story = mapreduce(1, 2).explain("fig", "in.txt", count, sum)
    assert "in.txt:2: 'fig'" in story
    assert "... and 992 more" in story
    assert "it is key 0 of the store's 2" in story
    assert len(story) < 1000


@each_storage
def test_show_needs_none_of_the_applications_classes(storage):
    run(jobs.Points, "1 2\n3 4\n", N=1, keep_intermediate=True, storage=storage)
    (kept,) = filter(Path.is_file, Path("Output/_job/intermediate").iterdir())
    shown = cli("--show", kept).stdout
    assert "'points'\t[Point({'x': 1, 'y': 2}), Point({'x': 3, 'y': 4})]" in shown


def test_show_refuses_any_other_file():
    done = cli("--show", write("notes.txt", "these are not batches of pairs"), status=2)
    assert "notes.txt is not a whole intermediate file" in done.stderr
