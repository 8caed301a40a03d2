"""The csv and jsonl input formats."""

import csv
import gzip
import io
import random
import re

import pytest

from mapreduce import MapReduceError
from mrlib.input import quotes
from mrlib.input import text as reading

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


@pytest.mark.slow
def test_a_large_file_is_shared_among_mappers(storage):
    text = "n,note\n" + '1,"two\nlines"\n' * 30_000
    result = run(jobs.SumColumn, text, input_format="csv", N=3, storage=storage)
    assert list(result.pairs()) == [("n", 30_000)]
    ended = [event for event in events(kind="attempt_ended") if event["phase"] == "map"]
    assert all(9_990 < event["counters"]["map_input_records"] < 10_010 for event in ended)


@pytest.mark.parametrize("seed", range(30))
def test_any_table_is_read_back_for_any_n(seed, monkeypatch):
    dice = random.Random(seed)
    monkeypatch.setattr(reading, "BLOCK", dice.choice([1, 16, 64, 4096]))
    monkeypatch.setattr(quotes, "LAST_FEW", dice.choice([2, 9]))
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


def test_a_quoted_crlf_arrives_as_a_line_feed():
    assert rows('id,note\r\n1,"x\r\ny"\r\n') == [{"id": "1", "note": "x\ny"}]


@pytest.mark.parametrize(
    "text",
    [
        'id,note\n1,"two\nlines"\n',
        'id,note\n1,"Dear Ann\nYes, please"\n2,"two\nlines"\n',
        'note\n"two\nlines"\n',
    ],
)
def test_real_line_breaks_in_quotes_draw_no_warning(text, capsys):
    assert all("\n" in row["note"] for row in rows(text))
    assert not capsys.readouterr().err


@pytest.mark.parametrize("note", ['"Jaws" is long', '"Jaws is long'])
def test_a_refused_quote_is_read_without_quoting(note):
    text = f"id\tnote\n1\t{note}\n2\tb\n"
    with pytest.raises(MapReduceError, match="(?s)line 2.*quoting=false"):
        rows(text, "table.tsv")
    got = rows(text, "table.tsv", quoting=False, engine="xmlrpc", N=2)
    assert [row["note"] for row in got] == [note, "b"]


def test_without_quoting_a_table_is_cut_after_a_quote():
    text = 'n,note\n1,"a\n' + "1,b\n" * 99
    run(jobs.SumColumn, text, input_format="csv", quoting=False, engine="inline")
    ended = [event for event in events(kind="attempt_ended") if event["phase"] == "map"]
    assert all(event["counters"]["map_input_records"] > 40 for event in ended)


def test_data_that_holds_a_columns_name_draws_no_warning(capsys):
    assert len(rows("word,5\n", columns="word,count")) == 1
    assert not capsys.readouterr().err


def advised(text, name="table.csv", **options):
    """Return the options that a refusal names.  If it names one twice, the later counts."""
    with pytest.raises(MapReduceError, match=rf"{name}, line \d") as caught:
        rows(text, name, **options)
    return dict(re.findall(r"(\w+)=([\w,]+)", str(caught.value)))


@pytest.mark.parametrize("name", ["table.tsv", "table.tsv.gz"])
@pytest.mark.parametrize("start", ["", "1\t"])
def test_stray_quotes_that_join_rows_are_refused_unless_quoting_is_given(name, start):
    notes = ["x" * 1000] * 200 + ['"Jaws is long', "Alien is short", 'a reel of 12"']
    data = "".join(f"{start}{note}\n" for note in ["note", *notes]).encode()
    if name.endswith(".gz"):
        data = gzip.compress(data)
    with pytest.raises(MapReduceError, match=f"{name}, line 202: .*quoting=false.*quoting=true"):
        rows(data, name, skip_bad_records=9)
    assert [row["note"] for row in rows(data, name, quoting=False)] == notes
    assert len(rows(data, name, quoting=True)) == 201


def test_ordinary_tables_run_in_silence(capsys):
    assert rows("country,2019,2020\nuk,1,2\n") == [{"country": "uk", "2019": "1", "2020": "2"}]
    assert rows('id,note\n1,"a\n2,b"\n') == [{"id": "1", "note": "a\n2,b"}]
    assert rows('id\tnote\n1\t"a\nb"\n', "table.tsv") == [{"id": "1", "note": "a\nb"}]
    write("in/a.csv", "user,film\nann,Jaws\n")
    write("in/b.csv", "town,river\nLeeds,Aire\n")
    assert len(rows(None, "in")) == 2
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("header", ["User,Film", "film,user", "USER_, film!"])
def test_a_first_row_with_the_names_of_columns_is_refused(header):
    text = f"{header}\nann,Jaws\n"
    advice = advised(text, columns="user,film")
    assert rows(text, columns="user,film", **advice) == [{"user": "ann", "film": "Jaws"}]
    assert len(rows(text, columns="a,b")) == 2


def test_a_header_of_numbers_is_refused_and_can_be_said_either_way():
    text = "\n2019,2020\n3,4\n"
    assert rows(text, **advised(text)) == [{"2019": "3", "2020": "4"}]
    assert len(rows(text, columns="a,b")) == 2


def test_the_advice_on_a_header_from_r_loses_no_row():
    text = '"x","y"\n"a",1,2\n"b",3,4\n'
    assert [row["y"] for row in rows(text, **advised(text))] == ["2", "4"]


@pytest.mark.parametrize("text", ['id,note\n1,"a \\"b\\", c"\n', 'id,"a \\"b\\", c"\n1,2\n'])
def test_the_advice_on_an_escaped_quote_is_to_double_it(text):
    with pytest.raises(MapReduceError, match='replace each \\\\" with ""') as caught:
        rows(text)
    assert "skip_rows" not in str(caught.value) and "quoting" not in str(caught.value)
    assert 'a "b", c' in str(rows(text.replace('\\"', '""')))


def test_a_quoted_empty_field_is_a_row_and_a_blank_line_is_not():
    assert [row["email"] for row in rows('email\na@x\n""\n\nb@x\n')] == ["a@x", "", "b@x"]
    assert rows('a,b\n"",""\n,\n') == [{"a": "", "b": ""}]


def test_a_second_header_is_not_hidden_by_its_byte_order_mark():
    with pytest.raises(MapReduceError, match="repeats the header"):
        rows('\ufeff"id",note\n1,a\n' * 2)


def test_a_missing_column_shows_the_header_that_was_taken():
    with pytest.raises(MapReduceError, match=r"header of t.csv is \['ann', '3'\].*columns="):
        run(jobs.SumColumn, "ann,3\nbob,4\n", input="t.csv", input_format="csv", engine="inline")
