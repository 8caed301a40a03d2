"""The files that people really have, and values written whole.  Advice is followed too."""

import datetime as dt
import gzip
import json
import tracemalloc
from collections import deque
from decimal import Decimal
from pathlib import Path

import pytest

from mapreduce import MapReduce, MapReduceError, mapreduce
from mrlib.base.options import Options
from mrlib.input.documents import find_documents
from mrlib.input.splits import plan_splits

import jobs
from support import cli, lines, python, run, write, write_job, write_source


def records(text, name="input.txt", **options):
    options = {"engine": "inline", "N": 3, "reducers": 0, **options}
    return [value for _, value in run(jobs.Echo, text, input=name, **options).pairs()]


def written(*pairs, reducer=None, **options):
    options = {"engine": "inline", "reducers": 1, **options}
    run(jobs.Identity, reducer=reducer, input=MapReduce.items(pairs), **options)
    return lines()


@pytest.mark.parametrize(
    "name", ["a.tar.gz", "a.tgz", "a.TAR", "a.zip", "a.parquet", "a.xlsx", "a.pdf"]
)
def test_an_archive_or_a_binary_file_is_refused_by_its_suffix(name):
    data = gzip.compress(b"text") if name.endswith(".gz") else b"text"
    for input_format in "lines", "file":
        with pytest.raises(MapReduceError, match=f"{name} is (an archive|not text).*format=path"):
            records(data, name, encoding="latin-1", input_format=input_format)
    assert records(data, name, input_format="path") == [Path(name).absolute()]


def test_paths_and_json_with_plain_functions(storage):
    write("in/a.json.gz", gzip.compress(b'\xef\xbb\xbf[\r\n{"n": 1},\r\n{"n": 2}]'))
    write("in/b.json", '{"n": 4}')
    for input_format, mapper, total in [
        ("json", lambda row, _: [("n", row["n"])], 7),
        ("path", lambda path, name: [("n", path.name == name and path.exists())], 2),
    ]:
        master = mapreduce(2, 1, input_format=input_format, storage=storage, engine="inline")
        assert list(master.run("in", mapper, sum).pairs()) == [("n", total)]


def test_json_errors_name_their_place(capsys):
    with pytest.raises(MapReduceError, match="(?s)line 3 of a.json: ' oops]'.*whole file counts"):
        records("[\n 1,\n oops]", "a.json", input_format="json")
    assert records("[\n 1,\n oops]", "a.json", input_format="json", skip_bad_records=1) == []
    with pytest.raises(MapReduceError, match="a.json, line 2: .*input_format=jsonl"):
        records("1\n2\n", "a.json", input_format="json", skip_bad_records=9)
    options = {
        "input": write("a.json", '[{"n": 1}, 7]'),
        "input_format": "json",
        "engine": "inline",
    }
    assert list(run(jobs.SumColumn, skip_bad_records=1, **options).pairs()) == [("n", 1)]
    assert "skipped element 2 of a.json: 7" in capsys.readouterr().err
    assert "element 1 of a.json" in MapReduce.explain(
        "n", jobs.SumColumn, skip_bad_records=1, **options
    )


@pytest.mark.parametrize("skip", [0, 99])
def test_a_json_document_is_never_read_as_json_lines(skip):
    text = json.dumps([{"a": 1}, 2], indent=1)
    with pytest.raises(MapReduceError, match="on many lines. Use input_format=json "):
        records(text, input_format="jsonl", skip_bad_records=skip)
    assert records(text, input_format="json") == [{"a": 1}, 2]


@pytest.mark.parametrize("text", ['{\n"a": 1\n}\n{\n"a": 2\n}\n', "1\n[\n2\n]\n", "{}{}\n"])
def test_advice_about_several_json_values_does_not_go_in_a_circle(text):
    with pytest.raises(MapReduceError, match="several values of many lines each, `jq -c"):
        records(text, input_format="json", skip_bad_records=9)


@pytest.mark.parametrize("skip", [0, 99])
def test_several_long_json_values_are_never_read_as_json_lines(skip):
    with pytest.raises(MapReduceError, match="several values of many lines each, `jq -c"):
        records("[\n1\n]\n[\n2\n]\n", input_format="jsonl", skip_bad_records=skip)


def test_a_table_with_no_header(capsys, storage):
    text, options = "196\t242\t3\n186\t302\t3\n", {"input_format": "csv", "delimiter": "tab"}
    with pytest.raises(MapReduceError, match="line 1: .* all numbers.* columns=a,b,c"):
        records(text, **options)
    got = records(text, columns=" user, film ,stars", storage=storage, **options)
    assert [row["user"] + row["film"] + row["stars"] for row in got] == ["1962423", "1863023"]
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("3,3,x\n1,2,y\n", {}, "repeated. If the file has no header, name its columns"),
        ("1::1193::5\n", {"delimiter": "::"}, r'input_format=lines.*value.split\("::"\)'),
        ("a,b\n1,2\n", {"columns": "a,b"}, "leave columns out"),
        ("1:2\n", {"columns": "a,b"}, "check delimiter"),
        ("1,2,3\n", {"columns": "a,b"}, "Name every column"),
        ("1,2\n", {"columns": "a,a"}, "a different name for each"),
    ],
)
def test_advice_about_tables(text, options, words):
    with pytest.raises(MapReduceError, match=words) as caught:
        records(text, input_format="csv", **options)
    assert "skip_bad_records" not in str(caught.value) and "title" not in str(caught.value)


def test_columns_below_a_title():
    got = records("Title\n\n1,2\n3,4", input_format="csv", columns=["a", "b"], skip_rows=1)
    assert got == [{"a": "1", "b": "2"}, {"a": "3", "b": "4"}]


@pytest.mark.parametrize(
    ("data", "input_format", "good"),
    [
        (b"ok\n\xff\nok", "lines", "ok"),
        (b'"ok"\n"\xff"\n"ok"', "jsonl", "ok"),
        (b"a\n\xff\nok\nok", "csv", {"a": "ok"}),
    ],
)
@pytest.mark.parametrize("name", ["log", "log.gz"])
def test_a_junk_byte(data, input_format, good, name, capsys):
    data = gzip.compress(data) if name.endswith(".gz") else data
    with pytest.raises(MapReduceError, match="line 2: .*encoding_errors=replace or skip_bad_rec"):
        records(data, name, input_format=input_format)
    assert records(data, name, input_format=input_format, skip_bad_records=1) == [good] * 2
    assert f"skipped line 2 of {name}" in capsys.readouterr().err
    replaced = records(data, name, input_format=input_format, encoding_errors="replace")
    assert str(replaced).count("\ufffd") == 1 and len(replaced) == 3


@pytest.mark.parametrize("cure", [{"skip_bad_records": 99}, {"encoding_errors": "replace"}])
def test_utf_16_is_not_taken_for_junk(cure):
    with pytest.raises(MapReduceError, match="starts with NUL bytes.*utf-16"):
        records("tea\ncake\n".encode("utf-16"), **cure)


def test_windows_litter_is_passed_over_unless_it_is_named():
    config = write_job("def map(self, key, value): yield key, 1")
    for name in "apple", "Zebra", "desktop.ini", "Thumbs.db":
        write(f"in/{name}", "x")
    for location in "in", "in/*":
        said = cli(config, "--input", location, "-v", "--engine=inline", "--reducers=0").stderr
        assert lines() == ["Zebra\t1", "apple\t1"] and said.count("Passed over in") == 2
    assert records(None, "in/desktop.ini") == ["x"]


def test_a_glob_that_the_shell_has_expanded_to_two_files():
    flags = "--application=App", "--output=Output", "--input", write("d/a.txt", "x")
    assert "quotes around a glob" in cli(*flags, write("d/b.txt", "x"), status=2).stderr
    cli("--input", "d/a.txt", write_job("def map(self, k, v): yield 1, 1"), "--engine=inline")


def test_arrays_are_written_in_full():
    numpy, pandas = pytest.importorskip("numpy"), pytest.importorskip("pandas")
    array = numpy.arange(1200) / 7
    full = [number / 7 for number in range(1200)]
    values = array, pandas.Series(array), {"a": (array, numpy.int64(1))}, deque([array])
    values += pandas.Series([1, 2], ["x", "y"]), pandas.DataFrame({"a": array})
    got = [line.partition("\t")[2] for line in written(*enumerate(values))]
    assert got[:3] == [str(full), str(full), str({"a": (full, 1)})]
    assert all(repr(number)[:-1] in got[3] for number in full) and "..." not in got[3]
    assert got[4:] == ["{'x': 1, 'y': 2}", str({"a": full})]


def test_numpys_scalars_are_keys_like_pythons():
    numpy = pytest.importorskip("numpy")
    keys = numpy.int64(1), (1,), 1, numpy.True_, (numpy.uint8(1),), numpy.float32(2), (2,)
    got = written(*((key, 1) for key in keys), reducer=jobs.Sum, memory_mb=0.001)
    assert got == ["1\t3", "2.0\t1", "(1,)\t2", "(2,)\t1"]
    keys = Decimal(1), Decimal(1), numpy.int64(1)  # which cannot even be compared
    assert written(*((key, 1) for key in keys), reducer=jobs.Sum, N=1) == ["1\t3"]
    value = {numpy.int64(1): [numpy.arange(2), numpy.float32(0.5), numpy.True_]}
    assert written((1, value), output_format="jsonl")[0].endswith('{"1": [[0, 1], 0.5, true]}}')


def test_json_lines_hold_dates_sets_and_decimals():
    value = {dt.date(2024, 1, 2): [{3, 1, 2}, Decimal("0.10000000000000000001"), dt.time(9)]}
    assert written((dt.datetime(2024, 1, 2, 3), value), output_format="jsonl") == [
        '{"key": "2024-01-02T03:00:00", "value": '
        '{"2024-01-02": [[1, 2, 3], 0.10000000000000000001, "09:00:00"]}}'
    ]


@pytest.mark.parametrize("output_format", ["text", "jsonl"])
def test_an_iterator_may_be_shuffled_but_not_written(output_format):
    pair = "k", [map(str.upper, "ab")]
    with pytest.raises(MapReduceError, match=r"iterator \(map\).*Put list\(\) around it"):
        written(pair, output_format=output_format)
    master = mapreduce(engine="inline", storage="files")
    result = master.run(MapReduce.items([pair]), lambda pair, _: [pair], lambda v: list(v[0][0]))
    assert list(result.pairs()) == [("k", ["A", "B"])]


def test_pairs_of_a_class_that_is_not_known_here():
    source = """
        from dataclasses import dataclass
        from mapreduce import MapReduce, mapreduce

        @dataclass
        class Score:
            n: int

        if __name__ == "__main__":
            master = mapreduce(1, 1, storage="files")
            master.run(MapReduce.items([1]), lambda n, _: [(n, Score(n))], None)
    """
    python(write_source("job.py", source))
    read = "from mapreduce import JobResult; print(*JobResult('Output').pairs())"
    assert "Import that class first" in python("-c", read, status=1).stderr
    assert python("-c", f"from job import Score; {read}").stdout == "(1, Score(n=1))\n"


def test_a_notebook_shows_the_first_pairs():
    result = MapReduce.run(jobs.Echo, input=MapReduce.items(["<b>"] * 25), engine="inline")
    assert result._repr_html_().count("&lt;b&gt;") == 10 and "15 more" in result._repr_html_()


def test_what_tools_print_survives_any_terminal_encoding(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    config = write_job("def map(self, key, value): yield 'a', len(value)", "łódź\n")
    assert "łódź" in cli(config, "--explain", "a", "-N1").stdout


def splits(**options):
    return plan_splits(find_documents([str(Path("in").absolute())], ""), Options(**options))


def test_the_master_holds_no_record():
    write("in/long", b"x" * 20_000_000 + b"\nshort\n")
    tracemalloc.start()
    try:
        pieces = sum(splits(N=3), [])
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
    assert [str(piece) for piece in pieces] == ["line 1 of long", "line 2 of long"]


def test_no_mapper_idles_while_another_has_two_documents():
    for name, thousands in zip("abcd", [3, 2, 2, 9], strict=True):
        write(
            f"in/{name}.gz", gzip.compress(b"".join(b"%d\n" % n for n in range(1000 * thousands)))
        )
    assert [[piece.document.name[0] for piece in split] for split in splits(N=4)] == [
        *map(list, "abcd")
    ]
