"""Python values stay Python values, with both storages."""

import datetime as dt
import json
import random
import sys
import zlib
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pytest

from mapreduce import Mapper, MapReduceError, Reducer
from mrlib.base.kinds import OutputFormat
from mrlib.output.parts import render
from mrlib.shuffle import keys
from mrlib.shuffle.grouping import group

import jobs
from support import STORED, cli, events, lines, only_first_is_quick, parts, run, write


def run_pairs(pairs, reducer=jobs.Collect, **options):
    text = "".join(f"{number}\n" for number in range(len(pairs)))
    return run(jobs.Given, text, reducer=reducer, params={"pairs": pairs}, **options)


def random_key(dice, depth=0):
    small = dice.randint(-3, 12)
    zone = dt.timezone(dt.timedelta(hours=dice.randint(-1, 1)))
    choices = [
        *(None, small, float(small), small / 4, small > 4, Fraction(small, 2), Decimal(small)),
        *(2**70 + small, float("inf"), complex(small, small % 2)),
        *(dice.choice("aAé\ud800\0") * (small % 3), bytes([small % 3]) * (small % 2)),
        *(dt.date(2020, 1, small + 4), dt.timedelta(small), dt.time(small + 5, tzinfo=zone)),
        *(dt.datetime(2020, 1, 1, small + 3), dt.datetime(2020, 1, 1, small + 3, tzinfo=zone)),
    ]
    if depth < 2 and dice.random() < 0.3:
        members = [random_key(dice, depth + 1) for _ in range(dice.randint(0, 2))]
        return dice.choice([tuple, frozenset])(members)
    return dice.choice(choices)


@pytest.mark.parametrize("seed", range(5))
def test_keys_sort_and_hash_alike_exactly_when_they_are_equal(seed):
    dice = random.Random(seed)
    some = [random_key(dice) for _ in range(200)]
    ranked = sorted(some, key=keys.sort_key)  # which no two types may make fail
    for index, first in enumerate(ranked):
        for second in ranked[index:]:
            assert (keys.sort_key(first) == keys.sort_key(second)) == (first == second)
            if first == second:
                assert keys.stable_hash(first) == keys.stable_hash(second)
            elif keys.admit(first, {})[2] and keys.admit(second, {})[2]:
                with suppress(TypeError):
                    assert first < second and not second < first


@pytest.mark.parametrize("step", [1, 2, 4, 10])
def test_small_integers_spread(step):
    assert {keys.stable_hash(step * number) % 2 for number in range(100)} == {0, 1}
    assert [keys.stable_hash(number) % 2 for number in range(4)].count(0) == 2


@pytest.mark.skipif(sys.maxsize < 2**32, reason="hash() of a number differs on 32 bits")
def test_each_key_has_the_hash_that_the_first_release_gave_it():
    dice = random.Random(11)
    hashes = [keys.stable_hash(random_key(dice)) for _ in range(5000)]
    assert zlib.crc32(repr(hashes).encode()) == 3804367001


@pytest.mark.parametrize(("seed", "memory_mb"), [(0, 256), (1, 0.002)])
@pytest.mark.slow
def test_mixed_keys_group_as_a_dict_groups_them(seed, memory_mb, storage):
    dice = random.Random(seed)
    pairs = [(random_key(dice), number) for number in range(1500)]
    expected = {}
    for key, value in pairs:
        expected.setdefault(key, []).append(value)
    got = list(run_pairs(pairs, N=3, storage=storage, memory_mb=memory_mb).pairs())
    assert len(got) == len(expected)
    assert dict(got) == expected
    # Of keys that are equal, the first in the input stands for them all.
    first = {key: key for key in expected}
    assert all(type(key) is type(first[key]) for key, _ in got)


def test_a_region_is_plain_only_if_all_its_runs_are(storage):
    # `<` on frozensets means "is a subset of", and raises nothing.  So a merge that trusted it
    # would misplace these keys.  A run holds only a few pairs, so the last run is plain.
    sets = [frozenset({number % 3}) for number in range(9)]
    plain = [((1, number), 1) for number in range(9)]
    pairs = [((0, members), 1) for members in sets] + plain
    result = run_pairs(pairs, jobs.Sum, N=1, reducers=1, memory_mb=0.001, storage=storage)
    assert list(result.pairs()) == [((0, members), 3) for members in sets[:3]] + plain


@pytest.mark.parametrize("output_format", ["text", "jsonl", "pairs"])
def test_a_numpy_key_is_output_as_a_plain_number(output_format):
    numpy = pytest.importorskip("numpy")
    spill = next(group(iter([((numpy.int64(3), numpy.float64(0.5)), 1)]), 2**20))
    [(key, _)] = spill.groups
    (block,) = render([(key, {key[0]: [key[1]]})], OutputFormat(output_format))
    (plain,) = render([((3, 0.5), {3: [0.5]})], OutputFormat(output_format))
    assert block == plain


class KeyTypes(Reducer):
    def reduce(self, key, values):
        fields = key if isinstance(key, tuple) else [key]
        yield key, " ".join(type(field).__name__ for field in fields)


def test_numpys_numbers_become_pythons_as_keys(storage):
    numpy = pytest.importorskip("numpy")
    mixed = numpy.uint8(1), numpy.float64(0.5), numpy.True_, 7, numpy.str_("a")
    pairs = [(key, 1) for key in (numpy.int64(3), 3, numpy.float64(2.5), mixed)]
    result = run_pairs(pairs, KeyTypes, reducers=2, storage=storage)
    expected = {3: "int", 2.5: "float", (1, 0.5, True, 7, "a"): "int float bool int str"}
    assert dict(result.pairs()) == expected and len(lines()) == 3


def test_numpy_keys_in_a_shuffle_that_version_3_kept_are_shown():
    kept = STORED / "numpy-keys"
    assert cli("--show", kept).stdout.splitlines() == ["2.5\t[1]", "3\t[1]", "(1, 'a')\t[1]"]


class Caseless(str):
    def __eq__(self, other):
        return self.lower() == other.lower()

    def __hash__(self):
        return hash(self.lower())


def test_a_key_with_its_own_idea_of_equality_is_refused():
    with pytest.raises(MapReduceError, match="Caseless.*__eq__"):
        run_pairs([(Caseless("A"), 1)], engine="inline")


class ReadsTwice(Reducer):
    def reduce(self, key, values):
        for value in values:
            value.extend(self.params["added"])
        yield key, sum(map(len, values))


class Lists(Mapper):
    def map(self, key, value):
        return [("k", [number]) for number in range(20_000)]


def test_values_on_disk_may_be_read_again_unless_they_were_changed():
    options = {"reducer": ReadsTwice, "memory_mb": 0.2, "engine": "inline"}
    assert dict(run(Lists, "a", params={"added": []}, **options).pairs()) == {"k": 20_000}
    with pytest.raises(MapReduceError, match="changed its values in place"):
        run(Lists, "a", params={"added": [0]}, **options)


def close_keys():
    """Return lists of keys that differ very little, each in increasing order."""
    numpy, pandas = pytest.importorskip("numpy"), pytest.importorskip("pandas")
    moment = dt.datetime(2024, 1, 1)
    nanoseconds = [pandas.Timedelta(count) for count in (-1, 100, 900)]
    before, soon, later = [pandas.Timestamp(moment) + delta for delta in nanoseconds]
    one, tiny = numpy.longdouble(1), numpy.finfo(numpy.longdouble).eps
    return [
        [before, moment, soon, later],
        [(1, soon.tz_localize("UTC")), (1, later.tz_localize("UTC"))],
        [nanoseconds[0], dt.timedelta(0), *nanoseconds[1:]],
        [one - tiny, 1, one + tiny, one + 2 * tiny],
        [numpy.clongdouble(1j), numpy.clongdouble(1j) * (one + tiny)],
        [numpy.timedelta64(1, "M"), numpy.timedelta64(1, "ns")],
    ]


def test_close_keys_rank_apart_and_in_order():
    for increasing in close_keys():
        for smaller, larger in pairwise(increasing):
            assert keys.sort_key(smaller) < keys.sort_key(larger)


@pytest.mark.slow
def test_close_keys_are_not_merged(storage):
    moments = close_keys()[0]
    result = run_pairs([(key, 1) for key in moments * 2], jobs.Sum, reducers=1, storage=storage)
    assert list(result.pairs()) == [(key, 2) for key in moments]


def test_times_rank_alike_only_if_equal_when_the_clocks_change():
    pandas = pytest.importorskip("pandas")
    try:
        zone = ZoneInfo("America/New_York")
    except ZoneInfoNotFoundError:
        pytest.skip("this system has no time zones")
    skipped, after = [dt.datetime(2024, 3, 10, hour, 30, tzinfo=zone) for hour in (2, 3)]
    repeated = dt.datetime(2024, 11, 3, 1, 30, tzinfo=zone)
    summer, winter = [pandas.Timestamp(f"2024-11-03 0{h}:30Z").tz_convert(zone) for h in (5, 6)]
    for first, second in (
        (skipped, after),
        (repeated, repeated.replace(fold=1)),
        (summer, winter),
        (winter, winter.tz_convert("UTC")),
    ):
        assert (keys.sort_key(first) == keys.sort_key(second)) == (first == second)


@pytest.mark.parametrize(
    ("kind", "arguments", "way_out"),
    [("datetime64", ["2024-01-01"], "Timestamp"), ("timedelta64", [1, "D"], "Timedelta")],
)
def test_numpys_times_are_refused_with_a_way_out(kind, arguments, way_out):
    key = getattr(pytest.importorskip("numpy"), kind)(*arguments)
    with pytest.raises(MapReduceError, match=f"a type of their own.*pandas.{way_out}"):
        keys.admit((1, key), {})


def test_numbers_sort_as_numbers(storage):
    run_pairs([(10, None), (9, None), (100, None), (-1, None)], None, reducers=1, storage=storage)
    assert lines() == ["-1", "9", "10", "100"]


def test_both_storages_give_the_same_bytes():
    dice = random.Random(7)
    pairs = [(random_key(dice), {dice.choice("abc"), "d"}) for _ in range(300)]
    run_pairs(pairs, N=3, reducers=1, output="files")
    run_pairs(pairs, N=2, reducers=3, output="store", storage="store")
    assert parts("files") == parts("store")


def test_types_survive(storage):
    pairs = [(("a", 1), {1: (2, 3)}), (b"\0", 2**80), ("\r\x1b\ud800", [None, 1.5])]
    result = run_pairs(pairs, storage=storage)
    assert dict(result.pairs()) == {key: [value] for key, value in pairs}


def test_a_value_may_be_of_the_users_class(storage):
    result = run(jobs.Points, "1 2\n3 4\n", storage=storage)
    assert list(result.pairs()) == [("points", [jobs.Point(1, 2), jobs.Point(3, 4)])]


def test_a_value_is_taken_as_it_is_when_it_is_yielded():
    assert dict(run(jobs.ReusedList, "a\nb\n", N=1).pairs()) == {
        "seen": [["a"], ["a", "b"]],
        "nested": [(["a"],), (["a", "b"],)],
    }


@pytest.mark.parametrize(
    ("pair", "words"),
    only_first_is_quick(
        (([1], 1), "Use a tuple"),
        ((float("nan"), 1), "NaN"),
        (((1, float("nan")), 1), "NaN"),
        ((jobs.Point, 1), "A key cannot be or hold a type"),
    ),
)
def test_a_key_of_another_kind_is_refused(pair, words):
    with pytest.raises(MapReduceError, match=f"(?s)line 1 of input.txt.*{words}"):
        run_pairs([pair], N=1)


@pytest.mark.parametrize(
    ("count", "memory_mb", "kind"), [(3, 256, "list"), (60_000, 0.05, "DiskValues")]
)
def test_values_is_a_sequence_in_input_order(count, memory_mb, kind, storage):
    text = "".join(f"{number}\n" for number in range(1, count + 1))
    result = run(jobs.Sequences, text, N=3, reducers=1, memory_mb=memory_mb, storage=storage)
    assert dict(result.pairs()) == {
        "sum, len": (count * (count + 1) // 2, count),
        "ends": (1, count, [2, 3]),
        "in order": True,
        "type": kind,
    }


@pytest.mark.parametrize("application", [jobs.Count, jobs.CombinedCount])
@pytest.mark.slow
def test_spills_change_nothing(application, storage):
    dice = random.Random(3)
    text = "".join(f"w{int(dice.paretovariate(0.4))} x\n" for _ in range(8000))
    roomy = run(application, text, output="roomy", storage=storage)
    tight = run(application, text, storage=storage, memory_mb=0.01, keep_intermediate=True)
    assert parts() == parts("roomy")
    assert tight.counters == roomy.counters
    assert dict(tight.pairs())["x"] == 8000
    if storage == "files":
        assert len(list(Path("Output/_job/intermediate").iterdir())) == 2 * 2
    if application is jobs.CombinedCount:  # it combined each spill, and there were many
        ends = events(kind="attempt_ended")
        heaviest = []
        for end in ends:
            heaviest += [count for count, _ in end["notes"].get("heaviest", ())]
        assert 20 < max(heaviest) < 1000


def test_text_output_keeps_a_pair_on_one_line():
    run_pairs([("a\tb\nc", "d\te\r\nf"), ("g", None), ("h", {"z", "y", "x"})], None, reducers=1)
    assert lines() == ["a\\tb\\nc\td\te\\r\\nf", "g", "h\t{'x', 'y', 'z'}"]


def test_jsonl_output(storage):
    pairs = [(("é", 1), {"a": [1.5, None]}), (2, "x\ny")]
    run_pairs(pairs, None, reducers=1, output_format="jsonl", storage=storage)
    assert list(map(json.loads, lines())) == [
        {"key": 2, "value": "x\ny"},
        {"key": ["é", 1], "value": {"a": [1.5, None]}},
    ]


@pytest.mark.parametrize("value", [1j, float("nan"), b"x"])
def test_what_json_cannot_hold_is_an_error_that_names_its_key(value):
    with pytest.raises(MapReduceError, match="the key 'fig' cannot be written as JSON"):
        run_pairs([("fig", value)], None, N=1, output_format="jsonl")


def test_one_key_from_six_files_makes_one_line(storage):
    for number in range(6):
        write(f"in/{number}.txt", "fig")
    run(jobs.Count, input="in", N=3, storage=storage)
    assert lines() == ["fig\t6"]
