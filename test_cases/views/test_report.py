"""The report, as a real browser lays it out, and the progress line, on a real terminal."""

import io
import json
import os
import re
import shlex
import shutil
import sys
from contextlib import suppress
from html import unescape
from pathlib import Path

import pytest

from mapreduce import MapReduce, MapReduceError
from mrlib.base.kinds import Phase
from mrlib.base.records import Attempt
from mrlib.history.events import AttemptStarted, PhaseStarted, Progressed
from mrlib.history.state import JobState
from mrlib.views.progress_line import ProgressLine

import jobs
from support import MASTER, cli, command, events, run, started, write, write_job

MARKUP = "<img/src=x><script>document.title='hit'</script>"

# The report allows no script, so a page around it does the looking.
VIEWER = """<!DOCTYPE html><iframe width=%d height=720 src="%s" onload="
    const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
    document.body.textContent = JSON.stringify({
        text: page.body.innerText,
        strays: all('img, script, link, [src], [href]').length,
        overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
        bars: all('#timeline .bar').map(bar => [bar.innerText, bar.offsetWidth]),
        shuffle: all('#shuffle td').map(cell => Number(cell.title.replace(',', ''))),
        meters: all('.meter').map(meter => meter.offsetWidth),
        keys: all('.keys code').map(key => key.getBoundingClientRect().left),
        skew: all('#skew').map(note => note.innerText).join(),
    })"></iframe>"""


@pytest.fixture
def browse(tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on PATH")

    def look_at(folder, width=1280):
        viewer = write("viewer.html", VIEWER % (width, f"{folder}/_job/report.html"))
        flags = ["--headless", "--dump-dom", "--allow-file-access-from-files", "--no-first-run"]
        unwanted = "gpu", "quic", "sync", "background-networking", "component-update"
        flags += [f"--disable-{feature}" for feature in unwanted]
        flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        profile = f"--user-data-dir={tmp_path / 'profile'}"
        environment = {name: value for name, value in os.environ.items() if name != "TMPDIR"}
        done = command(chromium, *flags, profile, viewer.resolve().as_uri(), env=environment)
        return json.loads(unescape(re.search("<body>(.*)</body>", done.stdout, re.DOTALL)[1]))

    return look_at


@pytest.mark.slow
def test_faults_and_skew_are_told_in_words_and_keys_stay_text(browse):
    text = f"{MARKUP} " * 200 + "\na b c d e f\n"
    run(jobs.Count, text, N=3, faults="kill:map:0,hang:reduce:1", task_timeout=1)
    page = browse("Output")
    labels = [label for label, width in page["bars"] if width > 0]
    assert len(labels) == 8
    counts = [sum(word in label for label in labels) for word in ("killed", "hung", "relaunch")]
    assert counts == [1, 1, 2]
    assert (len(page["shuffle"]), sum(page["shuffle"])) == (9, 206)
    assert MARKUP in page["skew"] and "has 200 of its" in page["skew"]
    assert page["strays"] == page["overflow"] == 0


@pytest.mark.slow
def test_thirty_of_each_fit_a_projector_and_an_even_load_is_not_called_skewed(browse):
    run(jobs.Count, "".join(f"{number}\n" for number in range(3000)), N=30)
    page = browse("Output")
    assert (len(page["bars"]), len(page["shuffle"]), sum(page["shuffle"])) == (60, 900, 3000)
    assert (page["overflow"], page["skew"]) == (0, "")


@pytest.mark.slow
def test_the_page_fits_a_phone_and_a_right_to_left_key_keeps_its_place(browse):
    pairs = [(n, 1) for n in range(100, 300) for _ in range(n % 9)]
    run(jobs.Identity, input=MapReduce.items(pairs), N=30, engine="inline")
    page = browse("Output", 390)
    assert page["overflow"] == 0 and len(set(page["meters"])) > 5
    pairs = [(1, 1)] * 3 + [("كلمة", 1)] * 2 + [(2, 1)]
    run(jobs.Identity, input=MapReduce.items(pairs), N=1, engine="inline")
    first, second, third = browse("Output")["keys"]
    assert first < second < third


def words_on(folder="Output"):
    page = Path(folder, "_job/report.html").read_text("utf-8").partition("<body>")[2]
    return unescape(re.sub("<.*?>", "", page))


def load_of(application, text, reducers, mappers=8):
    run(application, text, N=mappers, reducers=reducers, engine="inline")
    return words_on()


def test_the_load_is_diagnosed_rightly():
    words = "".join(f"w{number} " for number in range(1600))
    tied = load_of(jobs.CombinedCount, f"{words}{words}\n" * 8, 2)
    assert re.search(r"The busiest, reducer \d.*, got 1.\d\d times the average", tied)
    assert (
        "The combiner saved 50% of" in tied
        and "after the combiner, no key has over 8 values" in tied
    )
    assert "'w" not in tied.partition("Load per reducer")[2]

    blamed = load_of(jobs.Count, words + "the " * 90, 16)
    assert "'the', has 90 of its" in blamed and "That key explains it" in blamed

    few = load_of(jobs.CombinedCount, "a b c\n" * 30, 30, mappers=30)
    assert "more reducers than keys" in few and "A combiner would" not in few
    assert "your partitioner" in load_of(jobs.ByLength, words, 4)


def test_failed_attempts_are_listed_as_text_and_a_page_has_its_time():
    methods = """
        def map(self, key, value):
            for name, fail in ("raised", lambda: 1 / 0), ("exited", lambda: os._exit(3)):
                if not os.path.exists(name):
                    os.mkdir(name), fail()
            yield value, int(key == "input.txt") or 1 / 0
    """
    config = write_job(methods)
    assert os.path.join("Output", "_job", "report.html") in cli(config, "-N1").stderr
    times = r"pid \d+, from [\d.]+ s to [\d.]+ s"
    assert re.search(rf"(?s)attempt 1, {times}: ! error.*ZeroDivisionError", words_on())
    assert re.search(rf"attempt 2, {times}: ✕ exited.*status 3", words_on())
    assert re.search(r"Started at \d{4}-\d\d-\d\d \d\d:", words_on())
    said = cli(config, "--engine=inline", "--input", write("other", "a"), status=1).stderr
    assert os.path.join("_Output.failed", "_job", "report.html") in said
    assert "! error" in words_on("_Output.failed")


def test_a_failed_run_has_a_report_too(browse):
    with pytest.raises(MapReduceError):
        run(jobs.Total, f"1\n{MARKUP}\n", input="<img src=y>.txt", N=1)
    page = browse("_Output.failed")
    assert f'line 2 of <img src=y>.txt: "{MARKUP}"' in page["text"]
    assert page["strays"] == 0


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no < in a name")
def test_skipped_records_and_a_notebooks_summary_stay_text():
    result = run(jobs.Total, f"1\n{MARKUP}\n", N=1, skip_bad_records=1, output="<img>")
    page, summary = Path("<img>/_job/report.html").read_text("utf-8"), result._repr_html_()
    assert MARKUP in unescape(page.partition("Skipped records")[2])
    assert "map_input_records" in summary and "<img>" in unescape(summary)
    assert "<img" not in page + summary


@pytest.mark.slow
def test_the_reports_command_repeats_the_faults():
    def struck():
        return [(e["phase"], e["task"]) for e in events(kind="attempt_started") if e["fault"]]

    cli(write_job("def map(self, key, value): yield value, 1"), "-N", 4, "--kill-random")
    first, seed = struck(), events()[0]["options"]["seed"]
    page = Path("Output/_job/report.html").read_text("utf-8")
    _, *arguments = shlex.split(unescape(re.search("repeat this run</h2><pre>(.*)</pre>", page)[1]))
    command(sys.executable, *arguments)
    assert (struck(), events()[0]["options"]["seed"]) == (first, seed)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_progress_on_a_terminal(no_color):
    pty = pytest.importorskip("pty")
    config = write_job("def map(self, key, value): yield value, 1")
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    with started(*MASTER, config, stderr=theirs, env=environment), open(ours, "rb", 0) as screen:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # Linux's way of saying that the other end has closed
            while data := screen.read(4096):
                shown += data
    for phase in b"map", b"reduce":
        assert re.search(phase + rb" +\[#{20}\] 100%  2/2 tasks  [\d.]+ k?B/s  took", shown)
    assert (b"\x1b" in shown) == (not no_color)


def test_progress_in_a_log_is_plain_lines_with_percent_rate_and_time_left():
    progress, job = ProgressLine(log := io.StringIO()), JobState()
    attempt = Attempt(Phase.MAP, 0, 1)
    story = [(PhaseStarted(Phase.MAP, [40e6], [""], []), 0), (AttemptStarted(attempt, "", 0, 0), 0)]
    story += [(Progressed(attempt, {"bytes": second * 2e6}), second) for second in range(1, 11)]
    for event, time in story:
        job.apply(event, time)
        progress(event, job)
    assert log.getvalue() == (
        "map     25%  0/1 tasks  2.0 MB/s  15 s left\nmap     50%  0/1 tasks  2.0 MB/s  10 s left\n"
    )
