"""Following a refusal's advice gives the right answer.  Each test takes it from the message."""

import gzip
import re
from pathlib import Path

import pytest

from mapreduce import Mapper, MapReduce, MapReduceError

from support import write

TEXT = "thé\ncake\n"


class Keep(Mapper):
    def map(self, key, value):
        yield key, value


def read(source, **options):
    result = MapReduce.run(Keep, input=str(source), engine="inline", N=2, reducers=0, **options)
    return [value for _, value in result.pairs()]


def refusal(source, **options):
    with pytest.raises(MapReduceError) as caught:
        read(source, **options)
    return str(caught.value)


@pytest.mark.parametrize("saved_as", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"])
def test_each_wide_encoding_that_is_named_is_right_or_is_refused(saved_as):
    path = write("in.txt", TEXT.encode(saved_as))
    right = []
    for encoding in set(re.findall(r"utf-(?:16|32)(?:-[lb]e)?", refusal(path))):
        try:
            assert read(path, encoding=encoding) == TEXT.split(), encoding
        except MapReduceError:
            continue
        right.append(encoding)
    assert saved_as in right


def test_nuls_and_compression_are_named_as_causes():
    assert "take out any NULs" in refusal(write("log", b"\0" * 9 + b"up\n"))
    assert "give it the suffix .gz" in refusal(write("data", gzip.compress(TEXT.encode())))
    assert read(Path("data").rename("data.gz")) == TEXT.split()
    assert "Not a gzipped file" in refusal(write("plain.gz", TEXT))
    assert "Not a gzipped file (b'ju')" in refusal(write("long.gz", gzip.compress(b"a") + b"junk"))


@pytest.mark.parametrize(
    "text",
    [
        "id;price\n1;2,5\n2;3\n",
        "id\tprice\r\n1\t2,5\r\n2\t3\r\n",
        '"id";"price"\n"1";"2,5"\n"2";"3"\n',
        "\ufeffsep=;\r\nid;price\r\n1;2,5\r\n2;3\r\n",
        'sep=,\nid,price\n1,"2,5"\n2,3\n',
        "id;price;;\n1;2,5;;\n2;3;;\n",
    ],
)
def test_a_table_is_read_with_the_separator_that_fits(text):
    rows = read(write("t.csv", text), input_format="csv")
    assert rows == [{"id": "1", "price": "2,5"}, {"id": "2", "price": "3"}]


def test_a_separator_that_is_given_or_usual_is_kept():
    assert read(write("t.csv", "a;b\n1;2\n"), input_format="csv", delimiter=",") == [{"a;b": "1;2"}]
    assert read(write("t.csv", "a,b;c\n1,2\n"), input_format="csv") == [{"a": "1", "b;c": "2"}]
    named = read(write("t.csv", "1\t2\n"), input_format="csv", columns="a,b")
    assert named == [{"a": "1", "b": "2"}]


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("a;b,c\n1;2,5\n", [{"a;b": "1;2", "c": "5"}, {"a": "1", "b,c": "2,5"}]),
        ("a;b\n1\n", [None, {"a;b": "1"}]),
    ],
)
def test_two_separators_or_none(text, readings):
    path = write("t.csv", text)
    offered = re.findall(r"delimiter=(\S+)", refusal(path, input_format="csv"))
    for delimiter, row in zip(offered, readings, strict=True):
        assert not row or read(path, input_format="csv", delimiter=delimiter) == [row]


@pytest.mark.parametrize("header", [",,v", "id,name,id", "id;name;id", "7,8,9"])
def test_a_header_that_cannot_name_its_columns(header):
    separator = ";" if ";" in header else ","
    path = write("t.csv", f"{header}\n" + "a,b,c\nd,e,f\n".replace(",", separator))
    said = refusal(path, input_format="csv")
    skip_rows, columns = re.search(r"set skip_rows=(\d+) and columns=(\S+)", said).groups()
    rows = read(path, input_format="csv", skip_rows=skip_rows, columns=columns)
    assert ["".join(row.values()) for row in rows] == ["abc", "def"]


def test_another_programs_marker_is_not_taken_for_our_output():
    write("lake/d1/_SUCCESS", "")
    write("lake/d1/data_0.csv", "one\n")
    write("lake/d2/data_0.csv", "two\n")
    assert read("lake") == read("lake/*/*.csv") == ["one", "two"]
    write("lake/out/_SUCCESS", "")
    write("lake/out/part-00000", "three\n")
    alone, with_the_parts = re.findall(r"input=(\S+)", refusal("lake"))
    assert (read(alone), read(with_the_parts)) == (["one", "two"], ["one", "two", "three"])
