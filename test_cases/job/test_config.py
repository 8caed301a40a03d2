"""Properties files, flags and keywords."""

import json
import random
from pathlib import Path

import pytest

from mapreduce import MapReduceError
from mrlib.job import properties
from mrlib.job.config import Settings
from mrlib.job.config_file import read_config

import jobs
from support import cli, lines, run, write, write_job

CLEAN = "application=App\ninput=input.txt\noutput=Output\nN=3\n"


def parse(text):
    unescape = properties.unescape
    return {unescape(entry.key): unescape(entry.value) for entry in properties.entries(text)}


def test_properties_are_read_as_java_reads_them(reference_data):
    cases = json.loads((reference_data / "expected" / "java_properties.json").read_bytes())
    assert cases
    for case in cases:
        if case["java"] is None:
            with pytest.raises(ValueError):
                parse(case["text"])
        else:
            assert parse(case["text"]) == case["java"], case["name"]


@pytest.mark.parametrize("seed", range(5))
def test_any_properties_survive_any_way_of_writing_them(seed):
    dice = random.Random(seed)

    def text():
        return "".join(dice.choices("ab =:#!\\\t\n\r\fé\u2028", k=dice.randint(0, 6)))

    def written(characters):
        for character in characters:
            if dice.random() < 0.1:
                yield "\\" + dice.choice(["\n", "\r\n", "\r"]) + "  "
            if character in "ab\u2028" and dice.random() < 0.8:
                yield character
            elif character in " =:#!\\" and dice.random() < 0.8:
                yield "\\" + character
            else:
                yield f"\\u{ord(character):04x}"

    for _ in range(200):
        entries = {"k" + text(): text() for _ in range(3)}
        source = "".join(
            dice.choice(["", "  ", "# a comment \\\n", "\n"])
            + "".join([*written(key), dice.choice(["=", " : ", " "]), *written(value)])
            + dice.choice(["\n", "\r\n", "\r"])
            for key, value in entries.items()
        )
        assert parse(source) == entries


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "  \r\n"),
        CLEAN.replace("=", " : ").replace("N :", "n :").replace("input :", "INPUT :"),
        "N=9\n" + CLEAN.rstrip(),
    ],
)
def test_a_config_is_forgiving(text):
    clean = Settings.of({"config": write("clean.properties", CLEAN)})
    assert Settings.of({"config": write("typed.properties", text)}) == clean


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("N=0", "line 5: N must be a whole number, 1 or more, not '0'"),
        ("N=three", "not 'three'"),
        ("N=31", "more than max_workers, which is 30"),
        ("max_atempts=2", "Did you mean max_attempts?"),
        (r"input=C:\temp\new", "Write input=C:/temp/new"),
        ("input=absent.txt", "absent.txt does not exist"),
        ("input=*.csv", "matches no file"),
        ("N=3 # mappers", "a comment needs a line of its own"),
        ('output="Out"', "Write output=Out"),
        ("encoding=klingon", "a text encoding"),
        ("faults=kill:map:2", "the job has 2 map tasks"),
        ("faults=explode:map:0", "KIND:PHASE:TASK"),
        ("engine=inline\nkill_random=true", "cannot work with engine=inline"),
        ("output=input.txt/below", "Cannot write the output"),
        ("#" * 2**20, "over 1 MiB"),
    ],
    ids=lambda text: text[:20],
)
@pytest.mark.slow
def test_a_bad_config_exits_with_2_and_says_why(line, words):
    config = write_job("def map(self, key, value): yield 1, 1", config=line)
    if line.startswith("input"):
        write(config, Path(config).read_text().replace("input=input.txt", "# which is replaced"))
    assert words in cli(config, status=2).stderr


def test_what_is_missing_is_named():
    assert "There is no config" in cli("absent.properties", status=2).stderr
    config = write("config.properties", CLEAN.replace("N=3", ""))
    assert "N is missing" in cli(config, status=2).stderr
    with pytest.raises(MapReduceError, match="Did you mean reducers"):
        run(jobs.Count, "a", num_reducers=2)


@pytest.mark.parametrize(
    ("line", "named"), [("encoding=utf-16", "encoding"), ("param.a=1", "param")]
)
def test_an_option_that_commands_would_ignore_is_refused(line, named):
    write("map.py", "")
    config = write("job.properties", f"mapper=map.py\ninput=input.txt\nN=1\n{line}")
    with pytest.raises(MapReduceError, match=named):
        Settings.of({"config": config}).streaming_job()


def read(text):
    return read_config(str(write("job.properties", text)))


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("param.x", r"\d+"),
        ("param.x", r"lists\names.txt"),
        ("param.x", r"\bfig\b"),
        ("mapper", r"sed 's/\./-/g'"),
    ],
)
def test_a_backslash_that_would_be_lost_is_refused_and_the_advice_keeps_it(key, meant):
    with pytest.raises(MapReduceError, match="line 1: a backslash") as caught:
        read(f"{key}={meant}")
    config = read(str(caught.value).rpartition("write ")[2])
    assert [*config.params.values(), *config.values.values()] == [meant]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("param.dir=data\\\nN=2", "line 1: the backslash at its end"),
        ("N=2\nparam.word=fig  # note", "line 2: a comment needs a line"),
        ("input=a\nINPUT=b", "line 2: input is given twice.* input=a,b"),
        ('param.word="fig"', "line 1: quotes"),
    ],
)
def test_a_value_with_two_readings_is_refused(text, problem):
    with pytest.raises(MapReduceError, match=problem):
        read(text)


def test_escapes_with_one_reading_stay_and_a_later_key_overrides():
    config = read("param.a=\\\\\nparam.b=x \\# y\nparam.gap=\\t\nparam.c=1,\\\n  2\nN=1\nN=2")
    assert config.params == {"a": "\\", "b": "x # y", "gap": "\t", "c": "1,2"}
    assert config.values == {"N": 2}


def test_commands_are_not_told_to_add_an_option_that_they_refuse():
    settings = Settings.of({"mapper": write("map.py", ""), "input": "in", "delimiter": ";"})
    with pytest.raises(MapReduceError, match="leave delimiter out"):
        settings.streaming_job()


def test_paths_start_at_the_config_unless_the_input_is_only_here():
    config = write("job/config.properties", CLEAN)
    write("input.txt", "")
    assert Settings.of({"config": config}).values["output"] == str(Path("Output").resolve())
    write("job/input.txt", "")
    assert Settings.of({"config": config}).values["output"] == str(Path("job/Output").resolve())


def test_a_flag_beats_the_file_and_starts_at_the_working_directory():
    config = write_job("def map(self, key, value): yield key, 1", config="kill_random=true")
    write("one.txt", "x")
    write("two.txt", "x")
    done = cli(config, "--input", "one.txt,two.txt", "--output", "Out", "-N1", "--no-kill-random")
    assert lines("Out") == ["one.txt\t1", "two.txt\t1"]
    assert "died" not in done.stderr
