"""Finding documents, cutting them into splits and reading their lines."""

import bz2
import gzip
import lzma
import os
import random
import re
import shutil
import sys
from pathlib import Path

import pytest

from mapreduce import MapReduceError
from mrlib.base.options import Options
from mrlib.data import text as reading
from mrlib.data.documents import find_documents, passed_over_warning
from mrlib.data.splits import plan_splits

import jobs
from support import COUNT, ROOT, cli, command, lines, posix_only, run, write, write_job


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
    with pytest.raises(MapReduceError, match=f"menu.txt, line {line}: .* Set encoding"):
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
    for name in "a.txt", "2024/a.txt", "b [1], c.log", "_SUCCESS", ".DS_Store", "_logs/a.txt":
        write(f"in/{name}", "x")
    write("other/a.txt", "x")
    assert [name for name, _ in records(input=location, engine="inline")] == names


def test_compressed_files_are_read_by_suffix(storage):
    for suffix, module in ("gz", gzip), ("bz2", bz2), ("xz", lzma):
        write(f"in/a.{suffix}", module.compress(b"a b\r\na\n"))
    assert dict(run(jobs.Count, input="in", storage=storage).pairs()) == {"a": 6, "b": 3}


def test_a_cut_gzip_file_names_its_place():
    data = gzip.compress(b"".join(b"%d\n" % number for number in range(50_000)))
    with pytest.raises(MapReduceError, match="cut short or corrupt at about line") as caught:
        run(jobs.Count, data[: len(data) // 2], input="numbers.gz", skip_bad_records=9)
    assert 15_000 < int(re.search(r"numbers.gz .* line (\d+)", str(caught.value))[1]) < 30_000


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


def warning_for(*locations, output=""):
    passed_over = []
    find_documents(map(os.path.abspath, locations), output, passed_over)
    return passed_over_warning(passed_over)


@pytest.mark.parametrize("location", ["photos", "photos/*.jpg", "photos/**/*.jpg"])
def test_a_name_that_may_be_data_is_not_left_out_silently(location):
    write("photos/DSC1.jpg", "x")
    write("photos/_DSC2.jpg", "x")
    warning = warning_for(location)
    assert "_DSC2.jpg is left out" in warning
    advised_pattern = warning.rpartition("a pattern like ")[2]
    assert warning_for(location, advised_pattern) is None


@pytest.mark.parametrize("location", ["_in", "_in/*", "_in/**/*"])
def test_markers_and_litter_draw_no_warning(location):
    markers = ["_SUCCESS", "_logs/history", "_job/events.jsonl", "_Output.failed/_job/report.html"]
    for name in ["a", ".a.crc", "Thumbs.db", "__MACOSX/a", "_out/part-00000", *markers]:
        write(f"_in/{name}", "x")
    assert warning_for(location, output=os.path.abspath("_in/_out")) is None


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


@posix_only
@pytest.mark.skipif(not shutil.which("xz"), reason="it needs xz")
def test_the_manuals_test_finds_an_xz_file_that_is_half_read():
    manual = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")
    by_xz = re.search("^xz -dc .*", manual, re.MULTILINE)[0]
    by_python = re.search('^python3 -c "(.*)"', manual, re.MULTILINE)[1]
    cure = re.search("`(xz -dc .*?)`", manual)[1]
    write("data.xz", lzma.compress(b"a\n") + bytes(4) + lzma.compress(b"b\n"))

    is_half_read = len(records(input="data.xz", engine="inline")) < 2
    size_by_xz = int(command("sh", "-c", by_xz).stdout)
    size_by_python = int(command(sys.executable, "-c", by_python).stdout)
    assert (size_by_xz != size_by_python) == is_half_read
    command("sh", "-c", cure)
    assert len(records(input="whole.xz", engine="inline")) == 2


def test_a_job_warns_of_a_file_that_its_glob_passed_over():
    for name in "a.txt", "_DSC2.txt", "_SUCCESS":
        write(f"in/{name}", "a\n")
    said = cli(write_job(COUNT), "-q", "--input=in/*", "--engine=inline").stderr
    assert said.count("Warning") == 1 and "_DSC2.txt" in said and "_SUCCESS" not in said
