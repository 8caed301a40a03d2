"""Pipelines, map-only jobs, side files and items."""

import gc
import json
import os
import tracemalloc
from pathlib import Path

import pytest

from mapreduce import JobResult, MapReduce, MapReduceError, mapreduce

import jobs
from support import cli, events, lines, outcomes, parts, run, write, write_job, write_source

PIPELINE = """
    from mapreduce import Mapper, MapReduce, Reducer

    class Count(Mapper, Reducer):
        def map(self, key, value):
            for word in value.split():
                self.count("words")
                yield word, 1
        def reduce(self, key, values):
            yield key, sum(values)

    class Share(Mapper):
        def map(self, key, value):
            yield "all", (value / self.params["words"], key)

    class Top(Reducer):
        def reduce(self, key, values):
            yield max(values)[::-1]

    TopWord = MapReduce.steps(Count, Share).then(Top, reducers=1)
"""


def pipeline(*changes):
    config = write_job("pass", "a b\nb c\n")
    write_source("App.py", PIPELINE.replace(*changes or ("", "")))
    return config


def test_one_command_runs_a_pipeline_under_faults(storage):
    said = cli(pipeline(), "--storage", storage, "--faults=kill:reduce:1").stderr
    assert parts() == {"part-00000": b"b\t0.5\n"}
    assert "Step 2 of 3: Share" in said and said.count("is relaunched") == 2
    result = JobResult("Output")
    assert [a.step for a in result.attempts if a.outcome == "died"] == [1, 2]
    assert list(result.counters.values()) == [2, 4, 1, 1, 4]
    assert "Step 3 of 3: Top" in Path("Output/_job/report.html").read_text("utf-8")


def test_a_failed_step_is_named_and_resuming_keeps_those_before_it():
    done = cli(pipeline('["words"]', '["wrods"]'), status=1)
    assert "In step 2 of 3, Share:\nmap failed" in done.stderr and not Path("Output").exists()
    cli(pipeline("max(", "mxa("), "--resume", status=1)
    assert {event["step"] for event in events("_Output.failed", "task_kept")} == {1}
    cli(pipeline(), "--resume")
    assert [(e["step"], e["phase"]) for e in events(kind="attempt_started")] == [(3, "reduce")]
    assert lines() == ["b\t0.5"]


def test_an_edit_to_an_early_step_runs_the_later_ones_again():
    cli(pipeline("max(", "mxa("), "--engine=inline", status=1)
    cli(pipeline("sum(values)", "sum(values) * 4"), "--engine=inline", "--resume")
    assert lines() == ["b\t2.0"]


def test_a_parameter_beats_a_counter_and_a_step_has_only_its_own_options():
    cli(pipeline("key)", "key) if self.params['words'] == 8 else 0"), "--engine=inline", status=1)
    cli(pipeline("Count, Share)", "Count).then(Share, params={'words': 8})"), "--engine=inline")
    assert lines() == ["b\t0.25"]
    with pytest.raises(MapReduceError, match="output belongs to the whole pipeline"):
        MapReduce.steps(jobs.Count, output="x")


@pytest.mark.slow
def test_the_check_and_explain_name_the_step():
    assert "ok    the model answer" in cli(pipeline(), "--expect", write("model", "b\t0.5")).stdout
    story = cli(pipeline(), "--explain", "all").stdout
    assert "In step 1 of 3, Count:\nNo record" in story and "Top:\nThe journey" in story
    wrong = pipeline('yield "all"', 'self.n = getattr(self, "n", 0) + 1; yield self.n')
    (failure,) = json.loads(cli(wrong, "--json", status=1).stdout)["failures"]
    assert failure["cause"] == "state" and failure["trial"].startswith("step 2 of 3, Share")


def test_a_map_only_job_keeps_the_order(storage):
    text = "".join(f"{number * 37 % 100}\n" for number in range(100))
    options = {"reducers": 0, "map_tasks": 3, "output_format": "values", "kill_random": True}
    result = run(jobs.Echo, text, storage=storage, **options)
    assert len(parts()) == 3 and b"".join(parts().values()) == text.encode()
    assert not outcomes(result, "reduce") and "died" in outcomes(result, "map")
    assert "100 pairs" in repr(JobResult("Output"))
    assert events()[0]["options"]["reducers"] == 0


def test_a_side_file_is_found_beside_the_config(storage):
    methods = "def map(self, key, value): yield open(self.params['stop']).read(), 1"
    config = write_job(methods, config="file.stop=lists/stop.txt")
    write("App/lists/stop.txt", "the")
    cli(config, "--storage", storage, "--engine=inline")
    assert lines() == ["the\t1"]
    assert "side file" in cli(config, "--file", "stop=absent", status=2).stderr
    assert "both a side file and a parameter" in cli(config, "--param=stop=1", status=2).stderr
    with pytest.raises(MapReduceError, match="no parameters or side files"):
        mapreduce(files={"stop": config}).run("App", lambda text, _: [], sum)


def test_items_need_no_file_and_the_output_lasts_as_long_as_the_result(storage):
    result = MapReduce.run(
        jobs.Count, input=MapReduce.items(iter(["a b", "a"])), storage=storage, N=2
    )
    assert dict(result.pairs()) == {"a": 2, "b": 1} and result.counters["lines"] == 2
    folder = result.output
    assert folder.exists() and not os.listdir()
    del result
    gc.collect()
    assert not folder.parent.exists()


def test_an_items_key_is_its_index_and_each_is_a_record():
    items = MapReduce.items("abcd"[index] for index in range(4))
    result = run(jobs.Echo, input=items, N=4, reducers=0, engine="inline")
    assert list(result.pairs()) == list(enumerate("abcd")) and all(parts().values())
    swapped = mapreduce(engine="inline", storage="files").run(items, lambda v, k: [(v, k)], sum)
    assert dict(swapped.pairs()) == {"a": 0, "b": 1, "c": 2, "d": 3}
    with pytest.raises(MapReduceError, match=r"map failed on item 0: \(0, 'a'\)"):
        MapReduce.run(jobs.Total, input=items, engine="inline")
    with pytest.raises(MapReduceError, match=r"pass MapReduce.items"):
        MapReduce.run(jobs.Total, input=range(3))


def test_items_of_a_dict_must_say_whether_its_values_count():
    with pytest.raises(MapReduceError, match=r"data.items\(\).*data.keys\(\)"):
        MapReduce.items({"a": 1})
    result = run(jobs.Echo, input=MapReduce.items({"a": 1}.items()), engine="inline")
    assert list(result.pairs()) == [(0, ("a", 1))]


def test_items_of_a_frame_must_say_whether_they_are_its_rows():
    frame = pytest.importorskip("pandas").DataFrame({"a": [1, 2, 3]})
    for unclear in frame, frame.itertuples():
        with pytest.raises(MapReduceError, match=r"frame.to_dict\(.records.\)"):
            MapReduce.items(unclear)
    assert repr(MapReduce.items(frame.to_dict("records"))) == "<3 items>"
    assert repr(MapReduce.items(frame.columns)) == "<1 items>"


def test_a_counter_that_was_never_counted_is_explained():
    config = pipeline('self.count("words")', "pass")
    said = cli(config, "--engine=inline", status=1).stderr
    (error,) = [line for line in said.splitlines() if line.startswith("KeyError")]
    assert "never counted it: write self.params.get('words', 0)" in error
    assert "param.words" in error and "params={...}" in error and "--" not in error


def test_a_long_iterable_is_not_held():
    tracemalloc.start()
    try:
        items = MapReduce.items(bytes(10_000) + b"%d" % number for number in range(5000))
        assert tracemalloc.get_traced_memory()[1] < 2_000_000 and "5,000" in repr(items)
    finally:
        tracemalloc.stop()


def test_n_is_four_unless_there_is_a_config():
    assert len(MapReduce.run(jobs.Count, input=write("in", "a"), engine="inline").files) == 4


def test_items_keep_their_place_among_files():
    for name in "d/1", "d/2", "z":
        write(name, name)
    inputs = ["d", MapReduce.items(["item"]), "z"]
    result = MapReduce.run(jobs.Echo, input=inputs, reducers=0, engine="inline")
    assert [value for _, value in result.pairs()] == ["d/1", "d/2", "item", "z"]
