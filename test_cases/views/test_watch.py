"""The live page, over real sockets and in a real browser; and what any report says of a job."""

import os
import re
import shlex
import shutil
import socket
import sys
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit

import pytest

from mapreduce import MapReduce

import jobs
from pages import fetch, report, watched, words_in
from support import (
    COUNT,
    MASTER,
    ROOT,
    TEXT,
    cli,
    command,
    each_storage,
    events,
    lines,
    outcomes,
    read_until,
    run,
    started,
    wait_until,
    write,
    write_job,
    write_source,
)

WAITS = """
    def map(self, key, value):
        while not os.path.exists("go"):
            time.sleep(0.01)
        yield value, 1
"""
MARKUP = "<img/src=x><script>document.title='hit'</script>"


def press_kill(url, button):
    wait_until(lambda: button in (page := fetch(url)) and "line 1 of" in page.split("</form>")[1])
    with suppress(OSError):  # The answer leads back to the page, but the job may be over.
        fetch(url + button, b"")


def test_kill_is_an_ordinary_death_and_the_page_says_who_did_it(storage):
    config = write_job(WAITS, f"{MARKUP}\n")
    with watched(*MASTER, config, "-q", "-N1", "--watch", "--storage", storage) as url:
        wait_until(lambda: MARKUP in words_in(fetch(url)))
        assert "<img" not in fetch(url)
        with pytest.raises(HTTPError, match="404"):  # A GET changes nothing.
            fetch(url + "kill-1-map-0-1")
        press_kill(url, "kill-1-map-0-1")
        wait_until(lambda: "kill-1-map-0-2" in fetch(url))
        fetch(url + "kill-1-map-0-1", b"")  # a late click
    assert lines() == [f"{MARKUP}\t1"]
    assert report().count("with the Kill button") == 1 and "Attempt 3" not in report()


def test_the_button_costs_no_attempt_and_no_record():
    flags = "-N1", "--watch", "--max-attempts=2", "--skip-bad-records=1"
    with watched(*MASTER, write_job(WAITS), *flags) as url:
        for attempt in 1, 2, 3, 4:
            press_kill(url, f"kill-1-map-0-{attempt}")
        wait_until(
            lambda: re.search("killed from this page. Its task was given to pid", fetch(url))
        )
    assert lines() == ["a a\t1"] and report().count("with the Kill button") == 4


@pytest.mark.slow
def test_strangers_are_refused_and_silent_callers_delay_nothing():
    with watched(*MASTER, write_job(WAITS), "-N1", "--watch") as url:
        address = urlsplit(url)
        assert address.hostname == "127.0.0.1"
        wait_until(lambda: "kill-1-map-0-1" in fetch(url))
        for path, data in ("/", None), ("/0/", None), ("/0/kill-1-map-0-1", b""):
            with pytest.raises(HTTPError, match="403"):
                fetch(f"http://{address.netloc}{path}", data)
        silent = [socket.create_connection((address.hostname, address.port)) for _ in range(20)]
        silent[0].sendall(f"GET {address.path}next HTTP/1.0\r\n".encode())
    for connection in silent:
        connection.close()
    assert lines() == ["a a\t1"] and "Failed attempts" not in report()


@pytest.mark.slow
def test_a_pipeline_from_python_is_one_page():
    script = """
        import os, time
        from mapreduce import Mapper, MapReduce
        class First(Mapper):
            def map(self, key, value):
                self.count("firsts")
                yield value, 1
        class Second(Mapper):
            def map(self, key, value):
                while not os.path.exists("go"):
                    time.sleep(0.01)
                yield key, value
        if __name__ == "__main__":
            both = MapReduce.steps(First, Second)
            MapReduce.run(both, input="in", output="Output", N=1, watch=True)
    """
    write("in", "a\n")
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    with watched(sys.executable, write_source("job.py", script), env=environment) as url:
        wait_until(lambda: "kill-2-map-0-1" in fetch(url))
        fetch(url + "kill-2-map-0-1", b"")
        wait_until(lambda: "kill-2-map-0-2" in fetch(url))
    first, second = report().partition("Counters of the whole")[0].split("Step 2 of 2")
    assert "firsts" in first and "firsts" not in second and "Kill button" in second


@pytest.mark.slow
def test_a_worker_on_dask_can_be_killed():
    pytest.importorskip("distributed")
    with watched(*MASTER, write_job(WAITS), "-N1", "--watch", "--engine=dask") as url:
        press_kill(url, "kill-1-map-0-1")
        wait_until(lambda: "kill-1-map-0-2" in fetch(url))
    assert lines() == ["a a\t1"]


@pytest.mark.slow
@pytest.mark.parametrize("has_scripts", [True, False])
def test_in_a_browser_the_page_advances_kills_and_stays(has_scripts, monkeypatch):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    monkeypatch.delenv("TMPDIR")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        size = {"width": 1280, "height": 400}
        page = browser.new_page(viewport=size, java_script_enabled=has_scripts)
        config = write_job(WAITS, f"{MARKUP}\n")
        with watched(*MASTER, config, "-N1", "--watch", has_a_browser=True) as url:
            page.goto(url)
            page.locator(".where", has_text=MARKUP).wait_for()
            page.get_by_role("button", name="Kill").click()
            page.locator(".worker", has_text="attempt 2").wait_for()
            if has_scripts:
                page.evaluate("scrollTo(0, 150)")
        page.locator("h1", has_text="finished in").wait_for()
        assert "with the Kill button" in page.inner_text("body")
        assert page.locator("button, img").count() == 0 and page.title() != "hit"
        assert not has_scripts or page.evaluate("scrollY") > 0
        farewell = page.locator("#farewell")
        assert "report.html" in farewell.inner_text() and farewell.bounding_box()["y"] < 400
    assert lines() == [f"{MARKUP}\t1"]


def test_pace_slows_each_record_and_key_and_is_no_hang():
    result = run(jobs.Count, "a b\n" * 4, N=1, pace=0.1)
    mapper, reducer = [attempt.ended - attempt.started for attempt in result.attempts]
    assert mapper >= 0.4 and reducer >= 0.2 and dict(result.pairs()) == {"a": 4, "b": 4}


def test_the_page_follows_a_record_to_its_line_of_output(storage):
    write("poem.txt", "fig pear\nplum\nfig\nfig plum\n")
    run(jobs.Count, input="poem.txt", N=2, reducers=3, storage=storage, engine="inline", watch=True)
    (part,) = [path.name for path in Path("Output").glob("part-*") if "fig" in path.read_text()]
    page = report()
    assert re.search(r"mapper 0lines? 1\S* of poem.txt", page)
    assert "line 1 of poem.txt: 'fig pear'" in page and "('fig', 1)\n('pear', 1)" in page
    assert f"went to reducer {int(part[5:])}" in page and "3 values:1\n1\n1" in page
    assert f"wrote to {part}:fig\t3" in page and "--explain" in page
    assert ("each mapper sent" in page) == (storage == "files")


def test_the_page_stays_small_whatever_the_records():
    run(jobs.Echo, "x" * 1_000_000 + "\n", N=1, engine="inline")
    assert Path("Output/_job/report.html").stat().st_size < 20_000


def test_a_map_only_job_shows_nothing_of_reducers():
    run(jobs.Echo, "a\n", N=1, reducers=0, engine="inline", watch=True)
    assert "There is no shuffle" in report() and "reduce_" not in report()


@pytest.mark.parametrize("phase", ["map", "reduce"])
def test_a_dropped_reply_makes_a_call_run_twice(phase, storage):
    config = write_job(COUNT, "a b a\n")
    said = cli(config, "-N1", "--faults", f"drop:{phase}:0", "--storage", storage).stderr
    assert lines() == ["a\t2", "b\t1"]
    assert "run twice" in said and "run twice" in report() and "no reply" in report()


@each_storage
def test_a_lost_file_makes_a_finished_mapper_run_again(storage):
    result = run(jobs.Count, TEXT, N=2, faults="lose:map:1", storage=storage)
    assert outcomes(result, "map", 1) == ["discarded", "won"]
    assert outcomes(result, "map", 0) == ["won"] and "though it had finished" in report()
    assert sum(count for _, count in result.pairs()) == result.counters["map_output_records"] == 200


def test_a_failed_runs_command_resumes_and_its_queue_is_shown():
    methods = "def map(self, key, value): yield value, int(value) if os.path.exists('ok') else 1\n"
    methods += "def reduce(self, key, values): yield key, os.stat('mended').st_size"
    cli(write_job(methods, "1\n2\n"), "-N1", "--map-tasks=2", status=1)
    page = report("_Output.failed")
    assert "2 finished tasks is kept" in page
    write("mended", "")
    _, *arguments = shlex.split(page.partition("To go on from the kept work")[2].strip())
    command(sys.executable, *arguments)
    assert len(events(kind="task_kept")) == 2

    cli(write_job("def map(self, k, v): 1 / 0", TEXT), "-N1", "--map-tasks=9", status=1)
    assert re.search(r"In the queue: \d map tasks \(.*8\)", report("_Output.failed"))


def test_a_pipelines_failures_and_bars_have_one_clock():
    write("in", "a\n")
    both = MapReduce.steps(jobs.Count, jobs.Double)
    result = MapReduce.run(both, input="in", output="Output", N=1, kill_random=True)
    starts = [float(time) for time in re.findall(r"from ([\d.]+) s to", report())]
    assert len(starts) == sum(attempt.outcome == "died" for attempt in result.attempts) > 1
    assert starts == sorted(starts)


@pytest.mark.slow
def test_a_job_that_reloads_in_every_task_is_told_of_reuse_workers():
    methods = f"def before_map(self): time.sleep(0.3)\n{COUNT}"
    cli(write_job(methods, TEXT), "-N1", "--map-tasks=2")
    assert "With reuse_workers" in report()
    assert float(re.search(r"before_ hooks ([\d.]+) s", report())[1]) >= 0.6
    cli(write_job(methods, TEXT), "-N2")
    assert "reuse_workers" not in report()


def test_unequal_keys_look_unequal():
    urls = [f"https://example.org/{'a' * 200}/{end}" for end in "xy"]
    for keys in urls, ["a  b", "a b"]:
        run(jobs.Identity, input=MapReduce.items((key, 1) for key in keys), N=1, engine="inline")
        page = Path("Output/_job/report.html").read_text("utf-8").partition("class=keys")[2]
        first, second = re.findall("<code.*?</code>", page)[:2]
        assert re.sub("<.*?>", "", first) != re.sub("<.*?>", "", second)


def test_a_trace_fits_a_projector_and_has_private_fields_only_when_asked():
    config = write_job(COUNT)
    trace = cli(config, "-q", "-N1", "--trace-rpc").stderr
    assert max(map(len, trace.splitlines())) <= 100 and "code:" not in trace
    assert len(re.findall(r"-> mapper 0 +map\(", trace)) == 1
    assert "code:" in cli(config, "-v", "-N1", "--trace-rpc").stderr


def test_lose_passes_over_a_map_only_step():
    both = MapReduce.steps(jobs.Count, reducers=0).then(jobs.Double)
    result = MapReduce.run(both, input=write("in", "a a\n"), N=1, faults="lose:map:0")
    assert outcomes(result, "map") == ["won", "discarded", "won"]


def test_the_page_does_not_call_a_job_finished_whose_output_was_refused():
    with started(*MASTER, write_job(WAITS), "-N1", "--watch") as master:
        url = re.search(r"http://\S+", read_until(master, "Watch the job"))[0]
        wait_until(lambda: "Kill" in fetch(url))
        write("Output/mine.txt", "")
        write("go", "")
        while "<script" in (page := fetch(url + "next")):
            pass
        assert "cannot replace its output" in page and master.wait() == 1
