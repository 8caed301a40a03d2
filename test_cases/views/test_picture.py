"""The picture of a watched job, and that whatever the page says of its data is true."""

import re
import shutil
from pathlib import Path

import pytest

from mapreduce import MapReduce
from mrlib.base.kinds import Outcome, Phase
from mrlib.base.records import Attempt
from mrlib.history.events import AttemptEnded, AttemptStarted, PhaseStarted
from mrlib.history.state import JobState
from mrlib.views.markup import attribute, text
from mrlib.views.news import news

import jobs
from pages import assert_true_to_the_part, claims, fetch, report, watched, words_in
from support import (
    APPLICATIONS,
    COUNT,
    MASTER,
    cli,
    events,
    lines,
    parts,
    read_until,
    run,
    started,
    wait_until,
    write,
    write_job,
)

PAUSES = """
    def map(self, key, value):
        yield from ((word, 1) for word in value.split())
        while not os.path.exists(value[0]) and not os.path.exists("go"):
            time.sleep(0.01)
"""


def stage(page, name):
    """Return the words in each box of one of the picture's columns."""
    column = page.partition(f'class="stage {name}"')[2].partition('<div class="stage ')[0]
    boxes = column.partition("</section>")[0].split('<div class="box')[1:]
    return [words_in("<body><" + box) for box in boxes]


def test_a_pair_is_shown_going_to_the_reducer_that_gets_it():
    with watched(*MASTER, write_job(PAUSES, "a fig kiwi\nb fig plum\n"), "--watch") as url:
        wait_until(lambda: "".join(stage(fetch(url), "Shuffle")).count("('") == 6)
        page = fetch(url)
    assert "'a fig kiwi'" in stage(page, "Mappers")[0] and "line 2" in stage(page, "Input")[1]
    for box, part in zip(stage(page, "Shuffle"), parts().values(), strict=True):
        assert set(re.findall(r"\('(\w+)'", box)) == set(re.findall(r"[a-z]+", part.decode()))


def test_with_the_store_no_pair_is_given_a_region_yet():
    with watched(*MASTER, write_job(PAUSES, "a fig\n"), "--watch", "--storage=store") as url:
        wait_until(lambda: "('fig', 1)" in "".join(stage(fetch(url), "Mappers")))
        assert 'class="pair coloured"' not in fetch(url)


@pytest.mark.slow
def test_a_commands_pairs_are_not_shown_under_its_last_line():
    cli(APPLICATIONS / "Streaming", "--watch", "--pace=0.01", "--output=Output", "-N1")
    [mapper] = stage(Path("Output/_job/report.html").read_text("utf-8"), "Mappers")
    assert "all of input.txtThe\t1" in mapper


@pytest.mark.slow
def test_a_worker_keeps_its_place_and_a_hang_is_counted_down():
    config = write_job(PAUSES, "a\nb\nc\nd\n", "map_tasks=4\ntask_timeout=60")
    with watched(*MASTER, config, "--watch") as url:
        wait_until(lambda: "'b'" in stage(fetch(url), "Mappers")[1])
        write("a", "")
        wait_until(lambda: "mapper 2" in stage(fetch(url), "Mappers")[0])
        second = wait_until(
            lambda: re.search("mapper 1.*of the 60", stage(fetch(url), "Mappers")[1])
        )
    assert "no progress for" in second[0]


def test_watching_changes_no_counter():
    methods = f"{COUNT}\ndef partition(self, key, regions): return self.count('asked') or 0"
    said = cli(write_job(methods, "a b\n"), "-N1", "--watch", "--engine=inline").stderr
    assert "counter asked: 2" in said


CONFIGS = [
    pytest.param(
        path, id=path.parent.name, marks=() if path.parent.name == "TopK" else pytest.mark.slow
    )
    for path in sorted(APPLICATIONS.glob("*/config.properties"))
]


@pytest.mark.parametrize("config", CONFIGS)
def test_what_the_page_says_was_written_is_in_the_part(config):
    cli(config, "--watch", "--output", "Output")
    assert_true_to_the_part()
    assert ("after_reduce" in report()) == (config.parent.name == "TopK")


def test_a_commands_lines_are_shown_as_they_were_printed():
    write("in", "café\t1\ncafés\t2\ncafé\t1\ncafé au\t3\n")
    write("cat.py", "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())")
    MapReduce.run("cat.py", "cat.py", input="in", output="Output", N=1, engine="inline", watch=True)
    _, shown, journey = claims()
    assert "café\t1\ncafés\t2\ncafé\t1" in journey and "\\x" not in report()
    assert shown == ["café\t1"] * 2 and "cannot be known" in journey


def test_a_mapper_that_gives_its_first_pair_late_or_never():
    methods = "def map(self, key, value): return [(value, 1)] * (value == 'hit')"
    cli(write_job(methods, "x\n" * 3000 + "hit\n"), "-N1", "--watch", "--engine=inline")
    assert "took line 3001" in report() and lines() == ["hit\t1"]
    cli(write_job(methods, "x\n"), "-N1", "--watch", "--engine=inline")
    assert "map gave no pair to follow" in report()


def test_words_from_right_to_left_are_kept_in_order():
    methods = "def map(self, key, value): raise KeyError((*value.split(), 5))"
    cli(write_job(methods, "مرحبا بالعالم\n"), "-N1", "--engine=inline", status=1)
    html = Path("_Output.failed/_job/report.html").read_text("utf-8")
    assert "(&#x27;<bdi>مرحبا</bdi>&#x27;, &#x27;<bdi>بالعالم</bdi>&#x27;, 5)" in html
    assert "Failed: map task 0" in words_in(html)


def test_after_a_combiner_only_the_heaviest_load_is_told():
    run(jobs.CombinedCount, "a b c d e f g h\n" * 4, N=2, reducers=1, engine="inline")
    assert "after the combiner, no key has over 2 values" in report()


@pytest.mark.slow
@pytest.mark.parametrize("workers", [3, 30])
def test_in_a_browser_it_fits_the_screen_and_tells_of_a_killed_master(workers, monkeypatch):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    monkeypatch.delenv("TMPDIR")
    config = write_job(PAUSES, "a fig\n" * workers)
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        with started(*MASTER, config, "--watch", "-N", workers) as master:
            page.goto(re.search(r"http://\S+", read_until(master, "Watch the job"))[0])
            wait_until(lambda: page.locator("button").count() == workers)
            lowest = "Math.max(...[...document.querySelectorAll('button, .box')].map("
            assert page.evaluate(lowest + "each => each.getBoundingClientRect().bottom))") <= 720
            page.set_viewport_size({"width": 390, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") == 390
            page.evaluate("scrollTo(0, 500)")
        page.locator("#farewell", has_text="no longer answers").wait_for()
        assert "running" not in page.title() and not page.locator("button").count()
    write("go", "")
    cli(config)


def saved(folder="Output"):
    return Path(folder, "_job/report.html").read_text("utf-8")


def test_each_region_shows_its_own_size_and_a_combiner_its_work():
    methods = f"""{COUNT}
def combine(self, key, values): yield key, sum(values)
def partition(self, key, regions): return int(key != "the")"""
    words = "the the the " + " ".join(f"w{number}" for number in range(40))
    cli(write_job(methods, words), "-N1", "--reducers=2", "--watch", "--engine=inline")
    [sizes] = [end["notes"]["wrote"] for end in events(kind="attempt_ended")[:1]]
    for box, size in zip(stage(saved(), "Shuffle"), sizes, strict=True):
        assert f"1 file, {size:.0f} B" in box
    assert sizes[0] < sizes[1]
    assert "combine 'the': 1, 1, 1 → 3" in stage(saved(), "Mappers")[0]
    assert "evened" not in report()


def test_a_region_says_what_waits_during_the_reduce():
    methods = f"""{COUNT}
def reduce(self, key, values):
    while not os.path.exists("go"): time.sleep(0.01)
    yield key, 1"""
    with watched(*MASTER, write_job(methods, "fig kiwi\n"), "--watch", "-N1") as url:
        wait_until(lambda: "The keys after 'fig' wait here" in stage(fetch(url), "Shuffle")[0])


def test_many_boxes_are_counted_and_a_busy_one_is_first():
    methods = f"{COUNT}\ndef partition(self, key, regions): return 11"
    cli(write_job(methods), "--reducers=12", "--watch", "--engine=inline")
    assert re.match("reducer 11.*key 'a'", stage(saved(), "Reducers")[0])
    assert stage(saved(), "Output")[-1] == "and 4 more parts"


def test_a_failed_reducers_box_names_the_key_that_failed():
    methods = f"{COUNT}\ndef reduce(self, key, values): yield key, 1 / (key != 'ferry')"
    cli(write_job(methods, "boat ferry\n"), "-N1", "--watch", "--engine=inline", status=1)
    [box] = stage(saved("_Output.failed"), "Reducers")
    assert "'ferry'" in box and "boat" not in box


def test_mappers_that_were_kept_are_not_said_to_have_given_nothing():
    methods = f"{COUNT}\ndef reduce(self, key, values): yield key, 1 / values[0]"
    config = write_job(methods.replace("1 /", "undefined /"), "a\nb\n")
    cli(config, status=1)
    assert "shows none" not in report("_Output.failed")
    cli(write_job(methods, "a\nb\n"), "--resume", "--watch")
    assert "were not watched" in report() and "gave no pair" not in report()
    assert stage(saved(), "Input") == ["line 1 of input.txt", "line 2 of input.txt"]


@pytest.mark.slow
def test_a_hang_is_not_counted_as_working():
    cli(write_job(COUNT), "-N1", "--faults=hang:map:0", "--task-timeout=1.5")
    still = re.search(r"with no progress ([\d.]+) s", report())
    assert float(still[1]) >= 1


@pytest.mark.slow
def test_a_backup_has_a_box_of_its_own():
    cli(write_job(COUNT, "a\nb\nc\n"), "-N3", "--watch", "--backups", "--faults=hang:map:1")
    names = [box.partition("pid")[0] for box in stage(saved(), "Mappers")]
    assert names == ["mapper 0", "mapper 1", "mapper 2", "mapper 1 backup"]


def test_the_headline_moves_on_from_a_kill():
    job = JobState()
    first, second = Attempt(Phase.MAP, 0, 1), Attempt(Phase.MAP, 0, 2)
    job.apply(PhaseStarted(Phase.MAP, [1, 1], ["a", "b"], []), 0)
    job.apply(AttemptStarted(first, "a", False, None), 0)
    job.apply(AttemptEnded(first, Outcome.DIED, message="It died."), 1)
    job.apply(AttemptStarted(second, "a", False, None), 20)
    assert "mapper 0" in news(job)
    job.apply(AttemptEnded(second, Outcome.WON), 21)
    assert "1 of 2 tasks done" in news(job)


def test_a_pipeline_says_whose_picture_and_input_it_shows():
    steps = MapReduce.steps(jobs.Count, jobs.Double)
    run(steps, "a b\n", N=1, engine="inline", watch=True)
    assert "The picture shows step 2 of 2" in report()
    assert stage(saved(), "Input")[0].endswith("from step 1")


def test_one_function_keeps_all_text_in_order():
    assert text("s/مرحبا/سلام/") == "s/<bdi>مرحبا</bdi>/<bdi>سلام</bdi>/"
    assert text("می\u200cخواهم") == "<bdi>می\u200cخواهم</bdi>"
    assert text("a\u202eb<") == "a\\u202eb&lt;"
    assert attribute("يناير-2024") == "\u2068يناير\u2069-2024"
    write("يناير-2024.txt", "a\n")
    cli(write_job(COUNT), "--input", "يناير-2024.txt", "--engine=inline")
    assert "<bdi>يناير</bdi>-2024.txt" in saved().partition("To repeat this run")[2]
