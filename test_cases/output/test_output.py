"""Output appears whole or not at all, and can be the next job's input."""

import os
import shutil
from pathlib import Path

import pytest

from mapreduce import JobResult, MapReduceError
from mrlib.output import disk

import jobs
from support import (
    COUNT,
    MASTER,
    STORED,
    cli,
    events,
    files_that_hold,
    lines,
    parts,
    posix_only,
    run,
    started,
    write,
    write_job,
)


@pytest.mark.parametrize("can_swap", [True, False])
def test_a_new_run_replaces_the_old(can_swap, monkeypatch):
    if not can_swap:  # as on macOS and Windows
        monkeypatch.setattr(disk, "exchange", lambda first, second: False)
    run(jobs.Count, "a b c d e f\n", N=3)
    write("Output/.DS_Store", "")
    run(jobs.Count, "z\n", N=1)
    assert sorted(os.listdir("Output")) == ["_SUCCESS", "_job", "part-00000"]
    assert lines() == ["z\t1"]


def test_a_failed_run_leaves_the_old_and_the_next_success_clears_its_log(storage):
    run(jobs.Total, "1\n", storage=storage)
    before = parts(), events()
    with pytest.raises(MapReduceError, match="_Output.failed"):
        run(jobs.Total, "oops\n", storage=storage)
    assert (parts(), events()) == before
    assert events("_Output.failed")[-1]["event"] == "job_failed"
    run(jobs.Total, "2\n", storage=storage)
    assert sorted(os.listdir()) == ["Output", "input.txt"]


@pytest.mark.parametrize("output", ["App", "notes", "parts", "notes/notes.txt", "."])
def test_the_users_own_files_are_never_replaced(output):
    config = write_job(COUNT)
    write("notes/notes.txt", "mine")
    write("parts/part-00000", "from another tool")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    cli(config, "--output", output, status=2)
    assert all(path.read_bytes() == data for path, data in before.items())


def test_the_output_may_be_inside_the_input(storage):
    write("in/a.txt", "a a\n")
    for _ in range(2):
        run(jobs.Count, input="in", output="in/out", storage=storage)
        assert lines("in/out") == ["a\t2"]


def test_two_jobs_at_once_both_finish_and_never_mix():
    config = write_job(COUNT)
    write("other.txt", "b c d e f g\n")
    with (
        started(*MASTER, config, "-q", "-N", 3) as first,
        started(*MASTER, config, "-q", "-N", 2, "--input", "other.txt") as second,
    ):
        assert (first.wait(), second.wait()) == (0, 0)
    keys = "".join(sorted(key for key, _ in JobResult("Output").pairs()))
    assert (len(parts()), len(lines()), keys) in [(3, 1, "a"), (2, 6, "bcdefg")]


def test_a_full_disk(storage):
    resource = pytest.importorskip("resource")
    config = write_job(COUNT)
    cli(config)
    write("App/input.txt", "".join(f"{number}\n" for number in range(30_000)))

    def limit():  # past it, a write fails as it does on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = cli(config, "-q", "-N1", "--storage", storage, preexec_fn=limit, status=1)
    assert "File too large" in done.stderr
    assert lines() == ["a\t2"]


@pytest.mark.slow
def test_a_loop_replaces_the_output_that_it_read_until_a_counter_stops_it(storage):
    result = run(jobs.Count, "a b b\n", storage=storage)
    rounds = 0
    while not rounds or result.counters["small"]:
        result = run(jobs.Double, input=result, N=rounds % 3 + 1, storage=storage)
        rounds += 1
    assert (rounds, dict(result.pairs())) == (4, {"a": 16, "b": 32})


@pytest.mark.slow
def test_a_result_keeps_its_types_and_is_shared_among_any_number_of_mappers(storage):
    pairs = [((number, "k"), {number: b"v"}) for number in range(5000)]
    text = "".join(f"{number}\n" for number in range(5000))
    first = run(jobs.Given, text, params={"pairs": pairs}, N=1, output="first")
    second = run(jobs.Echo, input=first, N=4, storage=storage)
    assert sorted(second.pairs()) == pairs
    ended = [event for event in events(kind="attempt_ended") if event["phase"] == "map"]
    assert all(1000 < event["counters"]["map_input_records"] < 1500 for event in ended)


def test_several_results_and_an_empty_one_are_an_input():
    results = [run(jobs.Count, text, output=f"out{len(text)}", N=1) for text in ("", "a", "a b")]
    assert dict(run(jobs.Double, input=results).pairs()) == {"a": 4, "b": 2}


def test_a_result_that_was_replaced_or_damaged_is_never_a_shorter_answer():
    old = run(jobs.Count, "a\n", N=1)
    new = run(jobs.Count, "b\n", N=1)
    with pytest.raises(MapReduceError, match="A later job has replaced"):
        list(old.pairs())
    write("Output/_job/pairs/part-00000", "")
    with pytest.raises(MapReduceError, match="cut short"):
        run(jobs.Echo, input=new, output="next")


@pytest.mark.parametrize("name", ["files", "store"])
def test_output_of_format_1_opens(name):
    shutil.copytree(STORED / "format-1" / name, "Old")
    old = JobResult("Old")
    assert dict(old.pairs()) == {"a": 2, "b": 1}
    assert old.counters["lines"] == 2
    assert [attempt.outcome for attempt in old.attempts].count("died") == 1
    kept = [path for path in Path("Old/_job/intermediate").iterdir() if path.is_file()]
    assert "b'\t[1]" in "".join(cli("--show", path).stdout for path in kept)
    assert dict(run(jobs.Double, input=old, output="Old").pairs()) == {"a": 4, "b": 2}


def test_the_output_holds_no_record_and_no_parameter(storage):
    methods = "def map(self, key, value): yield 'total', int(value.split(',')[2])"
    config = write_job(methods, "ann,123-45-6789,10\n", "param.salt=hush")
    cli(config, "--param", "token=hush", "--param=key=hush", "--storage", storage)
    assert lines() == ["total\t10"]
    assert not files_that_hold("123-45") and not files_that_hold("hush")
    blanks = ["--param", "token=<fill-this-in>", "--param=key=<fill-this-in>"]
    assert events()[0]["command"][-5:-2] == blanks
    assert "--watch" in Path("Output/_job/report.html").read_text("utf-8")


@posix_only
def test_private_folders_stay_private():
    run(jobs.Total, "1\n", engine="inline")
    os.chmod("Output", 0o700)
    run(jobs.Total, "1\n", engine="inline")
    with pytest.raises(MapReduceError):
        run(jobs.Total, "1\noops\n", engine="inline")
    for folder in "Output", "_Output.failed", "_Output.failed/_job/work":
        assert os.stat(folder).st_mode & 0o777 == 0o700, folder
