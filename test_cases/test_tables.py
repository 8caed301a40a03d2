"""The csv and jsonl input formats."""

import csv
import gzip
import io
import random

import pytest

from mapreduce import MapReduceError
from mrlib.data import text as reading

import jobs
from support import events, run, write

CLEAN = [{"id": "1", "note": "a, b"}, {"id": "2", "note": ""}]


def rows(text, name="table.csv", **options):
    options = {"input_format": "csv", "engine": "inline", "N": 3, **options}
    return [row for _, row in run(jobs.Echo, text, input=name, reducers=1, **options).pairs()]


def test_headers_are_not_data(storage):
    write("in/a.csv", "n\n2\n")
    write("in/b.csv", "other,n\nx,3\n")
    result = run(jobs.SumColumn, input="in", input_format="csv", storage=storage)
    assert list(result.pairs()) == [("n", 5)]


def test_a_quoted_line_break_stays_in_its_record(storage):
    got = rows('id,note\n1,"x\ny"\n', N=4, engine="xmlrpc", storage=storage)
    assert got == [{"id": "1", "note": "x\ny"}]


def test_a_large_file_is_shared_among_mappers(storage):
    text = "n,note\n" + '1,"two\nlines"\n' * 30_000
    result = run(jobs.SumColumn, text, input_format="csv", N=3, storage=storage)
    assert list(result.pairs()) == [("n", 30_000)]
    ended = [event for event in events(kind="attempt_ended") if event["phase"] == "map"]
    assert all(9_990 < event["counters"]["map_input_records"] < 10_010 for event in ended)


@pytest.mark.parametrize("seed", range(30))
def test_any_table_is_read_back_for_any_n(seed, monkeypatch):
    dice = random.Random(seed)
    monkeypatch.setattr(reading, "BLOCK", dice.choice([1, 16, 4096]))
    table = [
        {"id": str(number), "note": "".join(dice.choices('ab ,"\n\fé', k=dice.randint(0, 8)))}
        for number in range(dice.randint(1, 30))
    ]
    text = io.StringIO()
    quoting = dice.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = dice.choice(["\n", "\r\n"])
    writer = csv.DictWriter(
        text, dice.sample(list(table[0]), 2), quoting=quoting, lineterminator=ending
    )
    writer.writeheader()
    writer.writerows(table)
    assert rows(text.getvalue(), N=dice.randint(1, 12)) == table


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('\ufeff"id",note\r\n1,"a, b"\r\n2,', {}),
        ('\nid,note\n\n1,"a, b"\n,\n2,\n\n', {}),
        ('id,note,,\n1,"a, b",,\n2,,,\n', {}),
        ('id, note\n1, "a, b"\n2,\n', {}),
        ("id;note\n1;a, b\n2;\n", {"delimiter": ";"}),
        ("id\tnote\n1\ta, b\n2\t\n", {"name": "table.tsv"}),
        ('Notes\n\nid,note\n1,"a, b"\n2,\n', {"skip_rows": 2}),
        (gzip.compress(b"id\tnote\n1\ta, b\n2\t\n", mtime=0), {"name": "table.tsv.gz"}),
        ('id,note\n1,"a, b"\n2,\n'.encode("utf-16"), {"encoding": "utf-16"}),
    ],
    ids=range(9),
)
def test_a_table_as_spreadsheets_save_it(text, options):
    assert rows(text, **options) == CLEAN


def test_a_long_field_and_a_stray_quote():
    got = rows(f'id,note\n1,{"x" * 500_000}\n2,5" nail\n3,"a\nb"\n')
    assert [row["note"] for row in got] == ["x" * 500_000, '5" nail', "a\nb"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id;note\n1;a\n", "table.csv, line 1: .*Set delimiter=;"),
        ("sep=;\nid;note\n1;a\n", "table.csv, line 1: .*skip_rows=1 and delimiter=;"),
        ("Notes\nid,note\n1,a\n", "table.csv, line 1: .*skip_rows=1"),
        ("Notes,,\nid,note,n\n1,a,2\n", "table.csv, line 1: .*skip_rows=1"),
        ("id,id\n1,2\n", "table.csv, line 1: the column name 'id' is repeated"),
        ("id,note\n1,a\n2\n", "line 3 of table.csv.*1 field.*skip_bad_records"),
        ("id,note\n1,a\n2,b,c\n", "line 3 of table.csv.*3 fields.*skip_bad_records"),
        ("id,note\n1,a\nid,note\n", "line 3 of table.csv.*repeats the header"),
        ('id,note\n1,a\n2,"b"c\n', "line 3 of table.csv.*quotes are malformed"),
    ],
)
def test_what_is_ambiguous_is_never_misread(text, words):
    with pytest.raises(MapReduceError, match="(?s)" + words):
        rows(text)


@pytest.mark.parametrize("allowed", [0, 1])
@pytest.mark.parametrize("rest", ["3,c\n4,d\n", '3,c\n4,"d"\n5,e\n'])
def test_an_unclosed_quote_never_takes_good_rows_with_it(allowed, rest):
    with pytest.raises(MapReduceError, match="table.csv, line 3: cannot tell where this row ends"):
        rows('id,note\n1,a\n2,"b\n' + rest, skip_bad_records=allowed)


def test_a_malformed_row_is_a_bad_record(capsys):
    assert rows('id,note\n1,"a, b"\nragged\n2,\n', skip_bad_records=1) == CLEAN
    assert "skipped line 3 of table.csv" in capsys.readouterr().err


@pytest.mark.parametrize("block", [5, 64, reading.BLOCK])
@pytest.mark.parametrize(
    "bad, rest", [('2,"b"c', "\n3,d\n"), ('2,"b"c', ""), ('2,"b', "\n"), ('2,"b', "")]
)
def test_a_row_with_malformed_quotes_is_shown(block, bad, rest, capsys, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK", block)
    text = "id,note\n" + "1,a\n" * 50 + bad + rest
    with pytest.raises(MapReduceError, match=f"Cannot read line 52 of table.csv: '{bad}'"):
        rows(text)
    assert len(rows(text, skip_bad_records=1)) == 50 + rest.count(",")
    assert f"skipped line 52 of table.csv: '{bad}'" in capsys.readouterr().err


def test_json_lines(storage):
    text = '\ufeff{"a": [1, "\u2028"]}\r\n\r\n7\nnull'
    got = rows(text, input_format="jsonl", engine="xmlrpc", storage=storage)
    assert got == [{"a": [1, "\u2028"]}, 7, None]


def test_malformed_json_names_its_place_or_is_skipped():
    with pytest.raises(MapReduceError, match="(?s)line 2 of data.jsonl.*column 7"):
        rows('1\n{"a": }\n3\n', "data.jsonl", input_format="jsonl")
    assert rows('1\n{"a": }\n3\n', input_format="jsonl", skip_bad_records=1) == [1, 3]
