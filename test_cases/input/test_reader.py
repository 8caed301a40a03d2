"""What a mapper's Reader tells about the record that is being mapped."""

import bz2
import gzip
import lzma
import random

import pytest

from mrlib.base.kinds import InputFormat
from mrlib.base.names import ITEMS
from mrlib.base.options import Options
from mrlib.base.progress import Progress
from mrlib.input.documents import Document
from mrlib.input.reader import Reader, open_in_place
from mrlib.input.splits import map_task, plan_splits
from mrlib.shuffle import batches

from support import write


def document(name, data, is_typed=False):
    path = write(name, data)
    return Document(name, str(path.absolute()), path.stat().st_size, is_typed)


def items(count):
    pairs = [(index, f"{index:06}") for index in range(count)]
    data = b"".join(batches.encode(pairs[start : start + 100]) for start in range(0, count, 100))
    return document(ITEMS, data, is_typed=True)


def numbers(count):
    dice = random.Random(0)
    return [dice.randrange(10**8, 10**9) for _ in range(count)]


def as_lines(values):
    return "".join(f"{value}\n" for value in values).encode()


def start(documents, input_format, tasks=1):
    """Return the last task's reader, its records, and the size of its split."""
    options = Options(N=tasks, input_format=InputFormat(input_format))
    task = map_task(0, plan_splits(documents, options)[-1])
    reader = Reader(options, Progress())
    return reader, reader.records(task.input, open_in_place), task.size


def assert_progress_follows_records(documents, input_format, tasks=1, error=0.1):
    reader, records, size = start(documents, input_format, tasks)
    assert reader.bytes_done() == 0
    estimates = []
    for record in records:
        reader.describe(record)
        estimates.append(reader.bytes_done())
    assert len(estimates) > 1
    for index, estimate in enumerate(estimates):
        assert abs(estimate / size - index / len(estimates)) <= error


@pytest.mark.parametrize("input_format", ["lines", "csv", "jsonl"])
@pytest.mark.parametrize(("count", "tasks"), [(300, 1), (300, 3), (30_000, 2)])
def test_progress_through_lines(input_format, count, tasks):
    header = b"n\n" if input_format == "csv" else b""
    documents = [document("a", header + as_lines(numbers(count)))]
    assert_progress_follows_records(documents, input_format, tasks)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
@pytest.mark.slow
def test_progress_through_a_compressed_file_is_its_position(suffix, module):
    small_blocks = [1] if module is bz2 else []
    data = module.compress(as_lines(numbers(150_000)), *small_blocks)
    assert_progress_follows_records([document(f"a.{suffix}", data)], "lines", error=0.25)


@pytest.mark.parametrize("input_format", ["lines", "chunks", "file", "path", "json", "bytes"])
def test_progress_through_many_documents(input_format):
    documents = [document(name, "12\n") for name in "abcd"]
    assert_progress_follows_records(documents, input_format, error=0.25)


@pytest.mark.parametrize("tasks", [1, 2])
def test_progress_through_items(tasks):
    assert_progress_follows_records([items(1100)], "lines", tasks)


def test_a_commands_progress_is_what_it_has_been_given():
    reader, records, size = start([document("a", as_lines(numbers(30_000)))], "bytes")
    for record in records:
        _, _, blocks = record
        given = 0
        for block in blocks:
            assert reader.bytes_done() == given
            given += len(block)
        assert reader.bytes_done() == size


def test_records_of_one_name_are_told_apart():
    reader, records, _ = start([items(2), items(2)], "lines")
    seen = [(reader.name(record), reader.identify(record)) for record in records]
    assert seen == [("item 0", "0:1"), ("item 1", "0:2"), ("item 0", "1:1"), ("item 1", "1:2")]
