"""What a caller can count on: its own settings, the failed records, and a word for a wrong one."""

import csv
import io
import re
import shutil
import sys
from pathlib import Path

import pytest

from mapreduce import JobResult, MapReduce, MapReduceError, mapreduce

import jobs
from support import COUNT, ROOT, cli, command, lines, posix_only, run, write, write_job


def test_a_job_runs_with_the_tools_deleted():
    for name in "mapreduce.py", "mapper_server.py", "reducer_server.py":
        shutil.copy(ROOT / name, name)
    shutil.copytree(ROOT / "mrlib", "mrlib", ignore=shutil.ignore_patterns("tools"))
    command(sys.executable, "mapreduce.py", write_job(COUNT, "a b a\n"), "--watch", "--kill-random")
    assert sorted(lines()) == ["a\t2", "b\t1"]


def test_the_callers_settings_are_left_as_they_were(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    limit = csv.field_size_limit()
    run(jobs.SumColumn, "n,note\n1,a\n", input_format="csv", engine="inline")
    MapReduce.main(["--new", "Mine"])
    assert (csv.field_size_limit(), sys.stdout.encoding) == (limit, "cp1252")


def test_the_skipped_records_are_in_the_result():
    def mapper(chunk, name):
        return [("sum", int(chunk))]

    master = mapreduce(skip_bad_records=2, engine="inline")
    result = master.run(write("n.txt", "1\nx\n2\ny\n"), mapper, sum, "Output")
    for each in result, JobResult("Output"):
        assert [(bad.document, bad.line) for bad in each.skipped] == [("n.txt", 2), ("n.txt", 4)]
        assert "ValueError" in each.skipped[0].message


@pytest.mark.parametrize(("theirs", "ours"), [("n_jobs", "N"), ("progress", "quiet")])
def test_another_librarys_keyword_leads_to_ours(theirs, ours):
    with pytest.raises(MapReduceError, match=rf"\b{ours}\b"):
        mapreduce(**{theirs: -1})


@pytest.mark.slow
def test_a_function_that_takes_a_chunk_for_a_document_is_told_so():
    def mapper(chunk, name):
        return [(name, len(chunk.split()))]

    verdict = mapreduce().check(str(write("a.txt", "a b\n" * 9)), mapper, max)
    assert 'input_format="file"' in verdict.failures[0].message


@posix_only
def test_cycles_that_map_drops_do_not_pile_up():
    methods = """
        def map(self, key, value):
            cycle = [b"x" * (200_000 + len(value))]
            cycle.append(cycle)
            return []
        def after_map(self):
            import resource
            unit = 1 if sys.platform == "darwin" else 1024
            yield "peak", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    """
    cli(write_job(methods, "x\n" * 5000), "-N1", "--memory-mb=32")  # 1 GB in all
    assert int(lines()[0].split()[1]) < 300e6


def test_a_pasted_command_does_not_run_until_its_value_is_filled_in():
    methods = "def map(self, key, value): yield self.params['word'], 1"
    cli(write_job(methods), "--param", "word=bell", "--engine=inline")
    page = Path("Output/_job/report.html").read_text("utf-8")
    assert "will not run until" in page
    [blank] = re.findall(r"word=(&lt;.*?&gt;)", page)
    blank = blank.replace("&lt;", "<").replace("&gt;", ">")
    assert "Fill in" in cli("App", "--param", f"word={blank}", status=2).stderr
    assert lines() == ["bell\t1"]
