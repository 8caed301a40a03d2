"""--resume keeps finished work, and never work that is stale."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from mapreduce import MapReduce, MapReduceError, mapreduce
from mrlib.base.wording import format_size
from mrlib.output import disk, workspace
from mrlib.output.workspace import Workspace
from mrlib.resume.journal import Journal
from mrlib.shipping.lookups import listing_of

import jobs
from support import (
    MASTER,
    ROOT,
    STORED,
    cli,
    events,
    lines,
    only_first_is_quick,
    parts,
    posix_only,
    program,
    python,
    read_until,
    run,
    started,
    write,
    write_job,
    write_source,
)

TEXT = "".join(f"w{number:02} w{number % 7}\n" for number in range(40))
WORK = Path("_Output.failed/_job/work")

# It stops where a file of that name says so.  The source stays the same.
STOPS = """
    def map(self, key, value):
        self.count("lines")
        if os.path.exists("hang-" + value[:3]):
            os.write(2, b"hanging\\n")
            time.sleep(600)
        return [(word, 1) for word in value.split()]

    def reduce(self, key, values):
        while os.path.exists("wait-" + key) and not self.has_another_won():
            time.sleep(0.01)
        assert not os.path.exists("fail-" + key)
        yield key, sum(values)

    def has_another_won(self):
        from pathlib import Path
        return '"phase": "reduce"' in next(Path().glob(".*/journal.jsonl")).read_text()
"""


def kept(phase="map"):
    return [event["task"] for event in events(kind="task_kept") if event["phase"] == phase]


def assert_as_undisturbed(config, *flags):
    cli(config, "--output=calm", "--engine=inline", *flags)
    assert parts() == parts("calm")
    assert events()[-1]["counters"] == events("calm")[-1]["counters"]
    assert not Path("_Output.failed").exists()


@pytest.mark.parametrize(
    "how", ["kill", pytest.param("terminate", marks=[posix_only, pytest.mark.slow])]
)
def test_a_master_that_is_ended_loses_only_running_attempts(how, storage):
    config = write_job(STOPS, TEXT, f"N=1\nmap_tasks=4\nstorage={storage}")
    write("hang-w25", "")
    with started(*MASTER, config) as master:
        read_until(master, "hanging")
        getattr(master, how)()
        said = master.stderr.read()
    if how == "terminate":
        assert re.search(r"2 finished tasks \([\d.]+ k?B\) is kept in .*work.* add --resume", said)
        kept = [path for path in Path("_Output.failed/_job/work").rglob("*") if path.is_file()]
        assert f"({format_size(sum(path.stat().st_size for path in kept))})" in said
        assert "interrupted after" in Path("_Output.failed/_job/report.html").read_text("utf-8")
    os.remove("hang-w25")
    assert "Kept 2 of 4 map tasks from before: 0-1" in cli(config, "--resume").stderr
    assert [e["task"] for e in events(kind="attempt_started") if e["phase"] == "map"] == [2, 3]
    assert "2 tasks: mapper 0, mapper 1." in Path("Output/_job/report.html").read_text("utf-8")
    assert_as_undisturbed(config)


@posix_only
@pytest.mark.parametrize("how", only_first_is_quick("two Ctrl-Cs", "sys.exit", "a bug"))
def test_no_way_of_ending_removes_finished_work(how):
    config = write_job(STOPS, TEXT, "N=1\nmap_tasks=4")
    write("hang-w25", "")
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    with started(sys.executable, program("ends.py"), config, how, env=environment) as master:
        read_until(master, "hanging")
        master.send_signal(signal.SIGINT if "Ctrl-C" in how else signal.SIGTERM)
        assert master.wait() != 0
    os.remove("hang-w25")
    cli(config, "--resume")
    assert kept() == [0, 1]


def test_half_a_work_folder_is_never_resumed_from(failed, monkeypatch):
    def killed(folder, lock):
        assert not list(folder.glob("journal.jsonl"))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(disk, "remove_locked", killed)
        workspace.Workspace(Path("Output").absolute()).clear_earlier_work()
    cli(failed, "--resume")
    assert kept() == []


def test_a_pin_that_has_lost_a_file_costs_the_work_and_no_more(failed):
    (WORK / "code/App/source").unlink()
    assert "the copy of its source is missing" in cli(failed, "--resume").stderr
    assert_as_undisturbed(failed)


@pytest.fixture
def failed():
    """A config whose run has failed in its last reducer, and would now succeed."""
    config = write_job(STOPS, TEXT, "param.p=1\nfile.side=side.txt")
    write("App/side.txt", "1")
    write("wait-w4", "")
    write("fail-w4", "")
    cli(config, status=1)
    os.remove("wait-w4")
    os.remove("fail-w4")
    assert [len(winners) for winners in Journal(WORK).winners.values()] == [2, 1]
    return config


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    write(path, text.replace(old, new))


def first_reply(phase):
    """Task 0's reply names its files.  Their pids do not tell, as workers start in any order."""
    return Journal(WORK.absolute()).reply(phase, 0)


def damage(location):
    path = Path(location["file"])
    data = path.read_bytes()
    assert b"w0" in data
    path.write_bytes(data.replace(b"w0", b"w9"))


def tear_the_journal():
    write(WORK / "journal.jsonl", (WORK / "journal.jsonl").read_bytes()[:-9])


def edit_the_input():
    before = os.stat("App/input.txt")
    edit("App/input.txt", "w39", "new")
    os.utime("App/input.txt", ns=(before.st_atime_ns, before.st_mtime_ns))


# A change, the mappers and reducers that are then kept, and the reason for the rest.
CHANGES = {
    "nothing": (lambda: None, [0, 1], [0], ""),
    "a comment": (lambda: edit("App.py", "class App", "# New.\nclass App"), [0, 1], [0], ""),
    "max_attempts": (
        lambda: edit("App/config.properties", "N=2", "N=2\nmax_attempts=9"),
        [0, 1],
        [0],
        "",
    ),
    "a torn record": (tear_the_journal, [0, 1], [], ""),
    "a wrong record": (
        lambda: edit(WORK / "journal.jsonl", '"lines": 20', '"lines": 21'),
        [],
        [],
        "not all",
    ),
    "reduce": (
        lambda: edit("App.py", "sum(values)", "-sum(values)"),
        [0, 1],
        [],
        "App.py was edited",
    ),
    "a new hook": (
        lambda: edit(
            "App.py", "    def reduce", "    def after_reduce(self): yield 0, 0\n    def reduce"
        ),
        [0, 1],
        [],
        "edited",
    ),
    "map": (lambda: edit("App.py", "(word, 1)", "(word, 2)"), [], [], "App.py was edited"),
    "the input": (edit_the_input, [0], [], "the input has changed"),
    "a parameter": (lambda: edit("App/config.properties", "p=1", "p=2"), [], [], "the parameter p"),
    "a side file": (lambda: write("App/side.txt", "2"), [], [], "the side file side"),
    "N": (lambda: edit("App/config.properties", "N=2", "N=3"), [], [], "the option"),
    "encoding": (
        lambda: edit("App/config.properties", "N=2", "N=2\nencoding=latin-1"),
        [],
        [],
        "the option encoding",
    ),
    "the format": (
        lambda: edit("App/config.properties", "N=2", "N=2\noutput_format=jsonl"),
        [0, 1],
        [],
        "output_format",
    ),
    "map output": (lambda: damage(first_reply("map")["regions"][0]), [1], [], "missing or damaged"),
    "a part": (lambda: damage(first_reply("reduce")), [0, 1], [], "missing or damaged"),
}


@pytest.mark.parametrize(("change", "mappers", "reducers", "why"), CHANGES.values(), ids=CHANGES)
@pytest.mark.slow
def test_what_is_kept_after_a_change(failed, change, mappers, reducers, why):
    change()
    said = cli(failed, "--resume", "-q").stderr
    assert (kept("map"), kept("reduce")) == (mappers, reducers)
    assert why in said if why else not said
    assert_as_undisturbed(failed)


def test_a_damaged_part_is_not_kept(failed):
    part = Path(first_reply("reduce")["file"])
    write(part, part.read_bytes().replace(b"1", b"7"))
    cli(failed, "--resume")
    assert (kept("map"), kept("reduce")) == ([0, 1], [])
    assert_as_undisturbed(failed)


@pytest.mark.parametrize(
    ("combiner", "mappers"), only_first_is_quick(("    combine = App_sum", []), ("", [0]))
)
def test_memory_mb_counts_only_beside_a_combiner(combiner, mappers):
    methods = f"\n    def App_sum(self, key, values): yield key, sum(values){STOPS}{combiner}"
    config = write_job(methods, TEXT, "N=1")
    write("fail-w4", "")
    cli(config, status=1)
    os.remove("fail-w4")
    cli(config, "--resume", "--memory-mb=9")
    assert kept() == mappers


@pytest.mark.slow
def test_an_edit_to_reduce_counts_if_it_is_the_combiner_or_in_a_helper():
    methods = (
        STOPS.replace("sum(values)", "__import__('helper').add(values)") + "\n    combine = reduce"
    )
    config = write_job(methods + "\n    def after_reduce(self): assert os.path.exists('go')", TEXT)
    write("helper.py", "add = sum")
    cli(config, "-N1", status=1)
    edit("helper.py", "sum", "max")
    assert "helper.py was edited" in cli(config, "-N1", "--resume", status=1).stderr
    edit("App.py", "add(values)", "add(values) + 1")
    write("go", "")
    assert "App.combine has changed" in cli(config, "-N1", "--resume").stderr
    assert kept() == []
    assert_as_undisturbed(config, "-N1")


@pytest.mark.slow
def test_work_outlasts_a_mistaken_command_and_a_check_but_not_a_plain_run(failed):
    cli(failed, "--resume", "--input=absent", status=2)
    cli(failed, "--input=absent", status=2)
    cli(failed, "--explain", "w1")
    assert len(Journal(WORK).winners["map"]) == 2
    cli(failed)
    assert kept() == [] and not Path("_Output.failed").exists()
    assert "no unfinished work" in cli(failed, "--resume").stderr


def test_a_live_jobs_folder_is_not_taken():
    config = write_job(STOPS, TEXT, "N=1\nmap_tasks=2")
    write("hang-w25", "")
    with started(*MASTER, config) as live:
        read_until(live, "hanging")
        os.remove("hang-w25")
        cli(config, "--resume", "--engine=inline")
        assert kept() == []
    cli(config, "--resume", "--engine=inline")
    assert kept() == [0]


def test_a_bad_last_line_is_skipped_without_mapping_the_rest_again():
    options = {"map_tasks": 3, "N": 1}
    with pytest.raises(MapReduceError, match="To go on from there, add resume=True"):
        run(jobs.Total, "1000\n2000\noops\n", **options)
    result = run(jobs.Total, input="input.txt", resume=True, skip_bad_records=1, **options)
    assert (kept(), list(result.pairs())) == ([0, 1], [("total", 3000)])


FUNCTIONS = """
    from mapreduce import mapreduce

    def reducer(values):
        {}

    stop = {{"w1", "w2", {!r}}}
    def mapper(text, doc_id):
        return [(word, 1) for word in text.split() if word not in stop]

    mapreduce(2, 1, resume=True).run("input.txt", mapper, reducer)
"""


def test_plain_functions_on_the_store():
    write("input.txt", TEXT)
    python(write_source("script.py", FUNCTIONS.format("return smu(values)", "w3")), status=1)
    done = python(write_source("script.py", FUNCTIONS.format("return smu(values)", "w4")), status=1)
    assert "because stop has changed" in done.stderr
    python(write_source("script.py", FUNCTIONS.format("pass\n        return sum(values)", "w4")))
    assert kept() == [0, 1] and "w3\t6" in lines() and "w4\t6" not in lines()


@pytest.mark.parametrize(
    "harm", only_first_is_quick(lambda data: data.replace(b"w00", b"w99"), lambda data: b"x" * 999)
)
def test_a_damaged_store_is_filled_again(harm):
    master = mapreduce(1, 1, resume=True)
    count = lambda text, _: [(word, 1) for word in text.split()]  # noqa: E731
    with pytest.raises(MapReduceError):
        master.run(write("input.txt", TEXT), count, lambda values: 1 / 0)
    (database,) = WORK.rglob("*.sqlite3")
    database.write_bytes(harm(database.read_bytes()))
    assert dict(master.run("input.txt", count, sum).pairs())["w00"] == 1
    assert kept() == []


def test_items_are_resumed_only_if_they_are_the_same():
    def attempt(items, reducer):
        return run(jobs.Identity, reducer=reducer, input=MapReduce.items(items), **options)

    options = {"resume": True, "N": 1}
    for items, expected in ([("a", "x")], [0]), ([("a", "y")], []):
        with pytest.raises(MapReduceError):
            attempt([("a", "x")], jobs.Sum)
        assert list(attempt(items, jobs.Collect).pairs()) == [("a", [items[0][1]])]
        assert kept() == expected


@posix_only
@pytest.mark.slow
def test_a_dead_service_costs_no_finished_task():
    config = write_job(STOPS, TEXT, "N=1\nmap_tasks=2\nstorage=store")
    write("hang-w25", "")
    with started(*MASTER, config) as master:
        os.kill(
            int(re.search(r"store \(pid (\d+)", read_until(master, "hanging"))[1]), signal.SIGKILL
        )
        assert master.wait() == 1
    os.remove("hang-w25")
    cli(config, "--resume")
    assert kept() == [0]
    assert_as_undisturbed(config)


@pytest.mark.parametrize("name", only_first_is_quick("files", "store"))
@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_journal_opens(name, version):
    shutil.copytree(STORED / f"journal-{version}" / name, WORK)
    journal = Journal(WORK.absolute())
    assert journal.header["format"] == version
    assert journal.reply("map", 0)["counters"]["map_output_records"] == 3
    assert Path(journal.reply("reduce", 0)["file"]).read_bytes() in (b"a\t2\n", b"")
    shown = [
        cli("--show", path).stdout
        for path in WORK.rglob("*")
        if re.search("_file.*_|sqlite3$", path.name)
    ]
    assert "'b'\t[1]" in "".join(shown)
    result = run(jobs.Count, "a b a\n", N=1, reducers=2, storage=name, resume=True)
    assert dict(result.pairs()) == {"a": 2, "b": 1} and events(kind="work_not_kept")


SCRIPT = """
    import sys
    from mapreduce import Mapper, MapReduce, Reducer
    YEAR = open("year").read()
    class App(Mapper, Reducer):
        def map(self, key, value, default=YEAR):
            yield {}, 1
        def reduce(self, key, values):
            yield key, {}(values)
    if __name__ == "__main__":
        MapReduce.run(App, input="year", output="Output", N=1, {})
"""


@pytest.mark.parametrize("key", ["'fixed'", "YEAR", "default", "sys.argv[1]"])
@pytest.mark.slow
def test_a_script_may_gain_resume_but_what_its_map_sees_must_be_the_same(key):
    write("year", "2012")
    source = SCRIPT.replace('input="year"', f"input={str(write('in', 'a'))!r}")
    if key != "default":
        source = source.replace(", default=YEAR", "")
    python(write_source("job.py", source.format(key, "smu", "")), "2012", status=1)
    if "'" not in key:  # The import reads this file, so a change to it always counts.
        write("year", "2021")
    python(write_source("job.py", source.format(key, "sum", "resume=True, seed=1")), "2021")
    assert (lines(), kept()) == ((["fixed\t1"], [0]) if "'" in key else (["2021\t1"], []))


def test_what_an_inline_task_has_read_cannot_be_compared():
    def fail_and_resume(**options):
        with pytest.raises(MapReduceError):
            run(jobs.Echo, "a", reducer=jobs.Sum, N=1, engine="inline")
        run(jobs.Echo, "a", reducer=jobs.Collect, N=1, engine="inline", resume=True, **options)
        return kept()

    assert fail_and_resume(trust_edits=True) == [0]
    assert fail_and_resume() == []
    assert "cannot be compared" in events(kind="work_not_kept")[0]["reason"]


def test_a_map_task_that_wins_again_makes_the_reducers_void():
    journal = Journal(Path.cwd())
    journal.save({})
    for phase, task in ("map", 0), ("reduce", 0), ("map", 0), ("reduce", 1):
        journal.record(phase, task, "", {})
    assert list(Journal(Path.cwd()).winners["reduce"]) == [1]


def test_the_newest_unfinished_work_is_taken_over():
    for job_id, written in ("a" * 12, 1000), ("b" * 12, 3000), ("c" * 12, 2000):
        os.utime(write(f".Output.work-{job_id}/journal.jsonl", "{}\n"), (written, written))
    workspace = Workspace(Path("Output").absolute())
    workspace.open(resume=True, is_shared=False)
    taken = workspace.folder.name
    workspace.clear_earlier_work()
    workspace.close(False)
    assert taken.endswith("b" * 12)


def test_a_users_file_is_not_taken_for_a_work_folder():
    for name in "home.work-1.csv", "tests.failed", "_Output.failed", ".Output.work-0a1b":
        write(f"data/{name}", "")
    assert sorted(listing_of("data")) == ["home.work-1.csv", "tests.failed"]
    os.remove("data/.Output.work-0a1b")
