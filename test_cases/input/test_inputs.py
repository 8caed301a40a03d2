"""Finding documents, cutting them into splits and reading their lines."""

import bz2
import gzip
import inspect
import lzma
import os
import random
import re
import sys
from pathlib import Path

import pytest

from mapreduce import MapReduceError
from mrlib.base.options import Options
from mrlib.input import text as reading
from mrlib.input.documents import find_documents
from mrlib.input.splits import plan_splits

import jobs
from support import lines, only_first_is_quick, posix_only, run, write


def records(**options):
    return list(run(jobs.Echo, reducers=1, **options).pairs())


@pytest.mark.parametrize("seed", range(30))
def test_splits_hold_each_line_once_for_any_n(seed, monkeypatch):
    dice = random.Random(seed)
    monkeypatch.setattr(reading, "BLOCK", dice.choice([1, 7, 64, 4096]))
    expected = []
    for name in "abcd"[: dice.randint(1, 4)]:
        pieces = dice.choices(
            ["x", "éé", "\n", "\r", "\r\n", "\f", "\u2028"], k=dice.randint(0, 90)
        )
        write(f"in/{name}", "".join(pieces))
        with open(f"in/{name}", encoding="utf-8") as file:
            expected += [(name, line.removesuffix("\n")) for line in file]
    n = dice.randint(1, 12)

    splits = plan_splits(find_documents([os.path.abspath("in")], ""), Options(N=n))
    assert len(splits) == n
    sizes = [sum(piece.end - piece.start for piece in split) for split in splits]
    longest = max((len(line.encode()) + 2 for _, line in expected), default=0)
    assert all(abs(size - sum(sizes) / n) <= longest for size in sizes)
    for piece in sum(splits, []):
        data = Path(piece.document.path).read_bytes()
        assert len(data[: piece.start].splitlines()) == piece.start_line
        assert len(data[: piece.end].splitlines()) == piece.end_line
    assert records(input="in", N=n, engine="inline") == expected


@pytest.mark.parametrize(
    "data", [b"\xef\xbb\xbfa b\nc\n", b"a b\r\nc\r\n", b"a b\rc\r", b"a b\nc"], ids=repr
)
@pytest.mark.slow
def test_a_file_as_it_is_really_saved(data, storage):
    write("in/empty.txt", "")
    write("in/text.txt", data)
    assert records(input="in", N=3, storage=storage) == [("text.txt", "a b"), ("text.txt", "c")]


def test_an_empty_input(storage):
    result = run(jobs.Count, "", storage=storage)
    assert lines() == [] and result.counters["map_input_records"] == 0


@pytest.mark.parametrize(
    ("encoding", "word", "line"),
    [("latin-1", "café", 2), ("utf-16", "café", 1), ("utf-16-le", "tea", 1)],
)
@pytest.mark.slow
def test_another_encoding_is_named_and_then_read(encoding, word, line, storage):
    write("menu.txt", f"tea\n{word}\n".encode(encoding))
    with pytest.raises(MapReduceError, match=f"menu.txt, line {line}: .* in another encoding"):
        records(input="menu.txt", storage=storage)
    got = records(input="menu.txt", storage=storage, encoding=encoding)
    assert got == [("menu.txt", "tea"), ("menu.txt", word)]


@pytest.mark.parametrize(
    ("location", "names"),
    [
        ("in", ["2024/a.txt", "a.txt", "b [1], c.log"]),
        ("in/2024/a.txt", ["a.txt"]),
        ("in/b [1], c.log", ["b [1], c.log"]),
        ("in/**/*.txt", ["2024/a.txt", "a.txt"]),
        ("in/2024, other", ["in/2024/a.txt", "other/a.txt"]),
        (["in/a.txt", Path("in/a.txt"), "in/2024"], ["2024/a.txt", "a.txt"]),
    ],
    ids=str,
)
def test_documents_names(location, names):
    for name in "a.txt", "2024/a.txt", "b [1], c.log", ".DS_Store", "_logs/a.txt":
        write(f"in/{name}", "x")
    write("other/a.txt", "x")
    assert [name for name, _ in records(input=location, engine="inline")] == names


def test_compressed_files_are_read_by_suffix(storage):
    for suffix, module in ("gz", gzip), ("bz2", bz2), ("xz", lzma):
        write(f"in/a.{suffix}", module.compress(b"a b\r\na\n"))
    assert dict(run(jobs.Count, input="in", storage=storage).pairs()) == {"a": 6, "b": 3}


def test_the_file_format(storage):
    write("in/a", "\ufeffone\r\ntwo")
    write("in/b", "")
    got = records(input="in", input_format="file", N=3, storage=storage)
    assert got == [("a", "one\ntwo"), ("b", "")]


def test_a_line_past_the_limit_is_refused():
    with open("long.txt", "wb") as file:
        file.write(b"short line\n")
        file.truncate(257 * 2**20)
    with pytest.raises(MapReduceError, match="Line 2 of long.txt is over 256 MiB"):
        records(input="long.txt")


@pytest.mark.skipif(os.name != "posix", reason="it needs a named pipe and a symbolic link")
def test_what_cannot_be_read_is_refused():
    os.mkfifo("pipe")
    with pytest.raises(MapReduceError, match="is a pipe or a device"):
        records(input="pipe")
    Path("in").mkdir()
    Path("in/link").symlink_to("nowhere")
    with pytest.raises(MapReduceError, match="Cannot read the input .*link"):
        records(input="in")


@posix_only
def test_the_output_is_known_under_another_spelling(monkeypatch):
    write("data/a.txt", "x")
    write("data/out/part-00000", "old")
    # As on a disk that ignores case: two spellings are one folder, and realpath keeps both.
    if not os.path.exists("Data"):
        os.symlink("data", "Data")
    monkeypatch.setattr(os.path, "realpath", lambda path, **_: os.path.abspath(path))
    output = os.path.abspath("Data/out")
    for location in "data", "data/**/*":
        documents = find_documents([os.path.abspath(location)], output)
        assert [document.name for document in documents] == ["a.txt"]
    with pytest.raises(MapReduceError, match="is in the output folder"):
        find_documents([os.path.abspath("data/out/part-00000")], output)


PACKERS = {"gz": gzip, "bgz": gzip, "bz2": bz2, "xz": lzma}


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("padding", only_first_is_quick(bytes(4), b"", bytes(20_000)), ids=len)
def test_every_stream_of_a_compressed_file_is_read(suffix, padding):
    first, second = (PACKERS[suffix].compress(text) for text in (b"a\n" * 50_000, b"b\n"))
    data = first + padding + second + padding
    counts = run(jobs.Count, data, input=f"x.{suffix}", engine="inline")
    assert dict(counts.pairs()) == {"a": 50_000, "b": 1}


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("damage", ["empty", "cut", "first byte", "middle byte"])
def test_a_damaged_compressed_file_is_refused(suffix, damage):
    stream = PACKERS[suffix].compress(b"".join(b"%d\n" % number for number in range(999)))
    half = len(stream) // 2
    data = {
        "empty": b"",
        "cut": stream + stream[:half],
        "first byte": stream + b"?" + stream[1:],
        "middle byte": stream + stream[:half] + b"????" + stream[half + 4 :],
    }[damage]
    with pytest.raises(MapReduceError, match=f"x.{suffix} (cannot be decompressed|has 0 bytes)"):
        run(jobs.Count, data, input=f"x.{suffix}", skip_bad_records=999, engine="inline")


@pytest.mark.parametrize("application", [jobs.Count, "cat"])
@pytest.mark.parametrize("name", ["part-0.deflate", "part-0.snappy", "a.ZST"])
def test_another_compression_is_refused(application, name):
    with pytest.raises(MapReduceError, match=f"{name} is an archive, or is compressed"):
        run(application, "x", input=name)


@pytest.mark.parametrize("location", ["_in", "_in/*", "_in/**/*"])
def test_litter_is_passed_over_and_data_is_not(location, capsys):
    data = ["_DSC2.txt", "__init__.py", "a.txt"]
    litter = ["a.txt~", "#a.txt#", ".a.crc", "Thumbs.db", "__MACOSX/a", "_logs/history"]
    for name in *data, *litter, "_SUCCESS", "_Output.failed/_job/report.html":
        write(f"_in/{name}", "x")
    assert [name for name, _ in records(input=location, engine="inline")] == data
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("location", ["data", "data/*"])
def test_an_earlier_output_among_the_files_is_refused_with_a_glob_for_each_meaning(location):
    write("data/a.txt", "x\n")
    write("data/more/README", "y\n")
    run(jobs.Count, input="data", output="data/out1", engine="inline")
    with pytest.raises(MapReduceError, match="out1, which a job wrote") as caught:
        records(input=location)
    without, with_it = re.findall("input=(.*)", str(caught.value))
    assert sorted(line for _, line in records(input=without, engine="inline")) == ["x", "y"]
    everything = sorted(line for _, line in records(input=with_it, engine="inline"))
    assert everything == ["x", "x\t1", "y", "y\t1"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_that_were_joined_with_their_byte_order_marks(encoding):
    data = b"".join(text.encode(encoding) for text in ("a\n", "", "a\n"))
    assert dict(run(jobs.Count, data, encoding=encoding, engine="inline").pairs()) == {"a": 2}


@posix_only
@pytest.mark.parametrize("location", ["d", "d/**/*.txt"])
def test_folders_that_are_nested_too_deeply_are_refused(location):
    write("d/" * 150 + "a.txt", "x")
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 100)
    try:
        with pytest.raises(MapReduceError, match="nested too deeply"):
            records(input=location)
    finally:
        sys.setrecursionlimit(limit)
