"""The picture of a watched job, and that whatever the page says of its data is true."""

import re
import shutil
from pathlib import Path

import pytest

from mapreduce import MapReduce

import jobs
from pages import assert_true_to_the_part, claims, fetch, report, watched, words_in
from support import (
    APPLICATIONS,
    COUNT,
    MASTER,
    cli,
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
    column = page.partition(f'class="stage {name}"')[2].partition('class="stage ')[0]
    boxes = column.partition("</section>")[0].split('<div class="box')[1:]
    return [words_in("<body><" + box) for box in boxes]


def test_a_pair_is_shown_going_to_the_reducer_that_gets_it():
    with watched(*MASTER, write_job(PAUSES, "a fig kiwi\nb fig plum\n"), "--watch") as url:
        wait_until(lambda: "".join(stage(fetch(url), "Regions")).count("('") == 6)
        page = fetch(url)
    assert "'a fig kiwi'" in stage(page, "Mappers")[0] and "line 2" in stage(page, "Input")[1]
    for box, part in zip(stage(page, "Regions"), parts().values(), strict=True):
        assert set(re.findall(r"\('(\w+)'", box)) == set(re.findall(r"[a-z]+", part.decode()))
    assert "through its reducer" not in page


def test_with_the_store_no_pair_is_given_a_region_yet():
    with watched(*MASTER, write_job(PAUSES, "a fig\n"), "--watch", "--storage=store") as url:
        wait_until(lambda: "('fig', 1)" in "".join(stage(fetch(url), "Mappers")))
        assert 'class="pair coloured"' not in fetch(url)


@pytest.mark.slow
def test_a_commands_pairs_are_not_shown_under_its_last_line():
    cli(APPLICATIONS / "Streaming", "--watch", "--pace=0.01", "--output=Output", "-N1")
    [mapper] = stage(Path("Output/_job/report.html").read_text("utf-8"), "Mappers")
    assert "all of input.txtThe\t1" in mapper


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


def test_a_combiner_is_said_to_have_evened_the_load():
    run(jobs.CombinedCount, "a b c d e f g h\n" * 4, N=2, reducers=1, engine="inline")
    assert "the combiner has evened the load: no key has over 2 values" in report()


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
