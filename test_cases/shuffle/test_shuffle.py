"""Copying, grouping and merging, against plain dicts and sorted(), and within their memory."""

import copy
import os
import pickle
import random
import struct
import tempfile
import tracemalloc
import weakref
import zlib
from contextlib import ExitStack
from itertools import chain

import pytest

from mapreduce import MapReduce
from mrlib.application.contracts import combining
from mrlib.base.kinds import OutputFormat
from mrlib.base.progress import Progress
from mrlib.output.parts import render
from mrlib.shuffle import batches, keys
from mrlib.shuffle.grouping import group
from mrlib.shuffle.merging import Merge, Source
from mrlib.shuffle.values import capture

import jobs
from support import run


def nested(dice, depth):
    """Return a random value, whose leaves are mostly atoms."""
    if not depth or dice.random() < 0.3:
        leaves = [1, "a", None, 2.5, b"b"]
        if dice.random() < 0.4:
            leaves += [set(), bytearray(1), bytearray(3000), jobs.Point(1, 2)]
        return dice.choice(leaves)
    items = [nested(dice, depth - 1) for _ in range(dice.randint(0, 3))]
    by_number = dict(enumerate(items))
    by_name = {str(number): item for number, item in by_number.items()}
    return dice.choice([items, tuple(items), by_number, by_name])


def spoil(value):
    """Change everything in a value that can be changed."""
    if isinstance(value, dict):
        spoil(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            spoil(item)
    if isinstance(value, list | dict | bytearray):
        value.clear()
    elif isinstance(value, set):
        value.add(1)
    elif isinstance(value, jobs.Point):
        value.x = 99


@pytest.mark.parametrize("seed", range(3))
def test_a_value_is_taken_as_it_is_however_deep(seed):
    dice = random.Random(seed)
    expected = [nested(dice, 6) for _ in range(300)]

    def pairs():
        for value in copy.deepcopy(expected):
            yield "k", value
            spoil(value)

    assert [dict(spill.groups)["k"] for spill in group(pairs(), 2**30)] == [expected]
    for output_format in OutputFormat.PAIRS, OutputFormat.TEXT:
        output = []
        for block in render(pairs(), output_format):
            output += batches.decode(block.typed)
        assert [value for _, value in output] == expected


def test_a_batch_is_as_the_manual_says():
    batch = batches.encode(["a", "b"])
    data = batch[20:]
    assert struct.unpack("<4sQII", batch[:20]) == (b"MRB1", len(data), 2, zlib.crc32(data, 2))
    assert pickle.loads(data) == ["a", "b"]


def test_a_value_that_holds_itself():
    value = []
    value.append(value)
    kept, _ = capture(value)
    assert kept is not value and kept[0] is kept


@pytest.fixture
def merge_of():
    def make(pairs, memory):
        scratch = stack.enter_context(tempfile.TemporaryFile(dir="."))  # noqa: SIM115
        sources, plain = [], True
        for spill in group(iter(pairs), memory):
            run = batches.pack(keys.take_sorted(spill.groups, spill.plain_keys))
            sources.append(Source.written_to(scratch, run, "file"))
            plain &= spill.plain_keys
        return Merge(sources, plain, memory, lambda: scratch)

    with ExitStack() as stack:
        yield make


@pytest.mark.parametrize("seed", range(20))
def test_any_merge_is_a_dict_of_lists_sorted(seed, merge_of, monkeypatch):
    dice = random.Random(seed)
    monkeypatch.setattr(batches, "BATCH_MEMORY", dice.choice([200, 2000, 2**17]))
    spread = dice.choice([1, 30, 3000])
    # With words after the numbers, `<` fails only when the merge is well under way.
    kinds = dice.choice([[int], [int, str]])
    pairs = [(dice.choice(kinds)(int(spread * dice.random() ** 3)), n) for n in range(4000)]
    expected = {}
    for key, value in pairs:
        expected.setdefault(key, []).append(value)
    memory = dice.choice([9000, 10**5, 10**8])
    merged = [(key, list(values)) for key, values in merge_of(pairs, memory)]
    assert merged == sorted(expected.items(), key=lambda item: (type(item[0]) is str, item[0]))


@pytest.mark.parametrize(
    "make",
    [lambda n: {n}, lambda n: {"n": 1}, lambda n: n, lambda n: [[], [n]], lambda n: f"{n:200}"],
    ids=["sets", "dicts", "numbers", "lists", "text"],
)
@pytest.mark.slow
def test_one_keys_values_stay_within_the_memory(make, merge_of):
    memory, count = 2**21, 40_000
    merge = merge_of((("k", make(n)) for n in range(count)), memory)
    tracemalloc.start()
    try:
        assert [sum(1 for _ in values) for _, values in merge] == [count]
        assert tracemalloc.get_traced_memory()[1] < 1.25 * memory
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("distinct_keys", [1, 300])
@pytest.mark.parametrize("small_values", [0, 3000])
def test_large_values_stay_within_the_memory(distinct_keys, small_values, merge_of):
    """Small values come first, so that a batch expects to hold thousands."""

    def pairs():
        for number in range(small_values):
            yield -1, number
        for number in range(300):
            yield number % distinct_keys, bytes(50_000)

    memory = 2**22
    tracemalloc.start()
    try:
        count = 0
        for _, values in merge_of(pairs(), memory):
            count += sum(1 for _ in values)
        assert count == small_values + 300
        assert tracemalloc.get_traced_memory()[1] < 1.25 * memory
    finally:
        tracemalloc.stop()


def test_a_merge_before_the_last_stays_within_the_memory(merge_of):
    memory = 2**20  # so little that the runs cannot all be merged at once
    merge = merge_of(((number % 7, bytes(20_000)) for number in range(400)), memory)
    tracemalloc.start()
    try:
        assert sum(len(values) for _, values in merge) == 400
        assert tracemalloc.get_traced_memory()[1] < 1.25 * memory
    finally:
        tracemalloc.stop()


def test_being_asked_for_its_status_does_not_make_a_worker_keep_a_keys_values():
    progress = Progress()
    progress.begin_task("mapper 0")
    for _, values in progress.each("writing", ((key, [set()]) for key in "a")):
        assert progress.status()["where"] == "writing on the key 'a'"
        value = weakref.ref(values[0])
    del values
    assert value() is None


def test_values_on_disk_can_be_sorted_with_a_warning(capsys):
    result = run(jobs.Sorts, input=MapReduce.items(range(20_000)), memory_mb=0.05, engine="inline")
    assert list(result.pairs()) == [("k", (-19_999, 0, 19_999))]
    assert capsys.readouterr().err.count("values.sort() loads all 20,000") == 1


def test_a_combiner_may_go_on_changing_what_it_has_yielded():
    def combine(key, values):
        reused[:] = values
        yield key, reused

    reused = []
    combined = combining(combine, Progress())([("a", [1]), ("b", [2])])
    assert list(combined) == [("a", [[1]]), ("b", [[2]])]


def test_a_batch_does_not_keep_the_values_of_its_merged_keys_alive(merge_of):
    pairs = chain(
        ((key, 0) for key in range(3000)), ((key // 40, os.urandom(5000)) for key in range(4000))
    )
    merge = merge_of(pairs, 2**22)
    tracemalloc.start()
    try:
        assert sum(len(values) for _, values in merge) == 7000
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()
