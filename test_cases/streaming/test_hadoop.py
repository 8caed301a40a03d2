"""Hadoop's command line gives Hadoop's answer."""

import json
import os
import random
import shutil
import sys
import tracemalloc
from importlib.util import find_spec
from pathlib import Path

import pytest

from mapreduce import JobResult, MapReduce
from mrlib.input.formats import Stream
from mrlib.streaming.hadoop import split_command
from mrlib.streaming.key_fields import KeyFields, text_hash

from pages import assert_true_to_the_part
from support import (
    APPLICATIONS,
    MASTER,
    ROOT,
    cli,
    command,
    events,
    files_that_hold,
    lines,
    only_first_is_quick,
    outcomes_logged,
    parts,
    posix_only,
    write,
)

COMPARATOR = "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator"
PARTITIONER = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"
COPY = "import shutil, sys; shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)"
COUNT = "-files", "map.py,reduce.py", "-mapper", "map.py", "-reducer", "reduce.py"


@pytest.fixture(autouse=True)
def scripts(tidy_folder):
    for name in "map.py", "reduce.py":
        shutil.copy(APPLICATIONS / "Streaming" / name, name)
    write("cat.py", COPY)
    write("in/a.txt", "b a\nc a\n")


def streaming(*arguments, text=None, **how):
    if text is not None:
        write("in/a.txt", text)
    return command(*MASTER, "streaming", "-input", "in", "-output", "Output", *arguments, **how)


def answer(text, *arguments, mapper="cat.py", reducer="cat.py"):
    roles = ["-mapper", mapper] + (["-reducer", reducer] if reducer else [])
    assert streaming(*arguments, *roles, "--engine=inline", "-q", "-N1", text=text).stderr == ""
    return list(parts().values())


def sorted_by(options, fields=2):
    return (
        f"-Dstream.num.map.output.key.fields={fields}",
        f"-Dmapreduce.job.output.key.comparator.class={COMPARATOR}",
        f"-Dmapreduce.partition.keycomparator.options={options}",
    )


@posix_only
@pytest.mark.slow
def test_the_answers_that_hadoop_gave(reference_data):
    cases = json.loads((reference_data / "expected" / "hadoop_streaming.json").read_bytes())
    for number, case in enumerate(cases):
        folder = Path(str(number))
        for name, text in case["files"].items():
            write(folder / name, text).chmod(0o700 if text.startswith("#!") else 0o600)
        status = 1 if case["parts"] is None else 0
        cli("jar", "hadoop-streaming.jar", *case["arguments"], cwd=folder, status=status)
        got = [part.decode() for part in parts(folder / "out").values()]
        assert got == (case["parts"] or []), case["name"]


def test_the_word_hadoop_is_all_that_changes_and_faults_are_survived():
    line = "jar", "/opt/hadoop-streaming-3.3.6.jar", "-D", "mapreduce.job.reduces=2", *COUNT
    cli(*line, "-combiner", "reduce.py", "-input", "file:in", "-output", "Output", "--kill-random")
    # Text.hashCode() of a letter is 31 plus its code, so "a" and "c" are even.
    assert list(parts().values()) == [b"a\t2\nc\t1\n", b"b\t1\n"]
    assert outcomes_logged().count("died") == 2


def test_lines_are_cut_and_joined_as_on_hadoop():
    text = "\ufeffb\r\nc\tx\ty\ra\t\n\nlast"
    assert answer(text) == [b"\t\na\t\nb\t\nc\tx\ty\nlast\t\n"]
    assert answer(text, reducer="NONE") == [b"b\t\nc\tx\ty\na\t\n\t\nlast\t\n"]
    separators = "-Dstream.map.output.field.separator=,", "-Dmapred.textoutputformat.separator=;"
    assert answer("b,1,2\na\n", *separators, reducer=None) == [b"a;\nb;1,2\n"]
    to_and_from = [f"-Dstream.reduce.{side}put.field.separator=:" for side in ("in", "out")]
    assert answer("b\t1\n", *to_and_from) == [b"b\t1\n"]


def test_a_line_end_that_is_cut_between_two_blocks_is_one():
    first = "a" * (2**16 - 1)
    assert answer(f"{first}\r\nb\r") == [f"{first}\t\nb\t\n".encode()]


def test_a_command_is_split_as_on_hadoop():
    assert split_command(r"""tr  , \n "a 'b'"c'' | x""") == [
        "tr",
        ",",
        "\\n",
        "a 'b'",
        "c",
        "|",
        "x",
    ]


def test_commands_get_files_and_variables():
    source = """
import os, sys
names = "my_word mapred_reduce_tasks mapreduce_task_ismap mapred_task_partition LIMIT".split()
print(open("stop").read(), open("lib/more.txt").read(), *map(os.environ.get, names), end=" ")
print(os.environ["map_input_file"][:5], os.path.basename(os.environ["mapreduce_map_input_file"]))
"""
    write("src/show.py", source)
    write("lists/english.txt", "the")
    write("src/lib/more.txt", "more")
    flags = "-files", "lists/english.txt#stop,src/lib", "-file", "src/show.py", "cat.py"
    flags += "-cmdenv", "LIMIT=4", "-jobconf", "my.word=fig"
    assert answer("", *flags, mapper="python show.py") == [
        b"the more fig 1 true 0 4 file: a.txt\t\n"
    ]


@posix_only
def test_a_script_need_not_be_executable_and_is_left_as_it_is():
    script = write("loop.sh", "#!/bin/sh\nwhile read word; do echo $word; done\n")
    assert answer("b\na", mapper="./loop.sh") == [b"a\t\nb\t\n"]
    assert not script.stat().st_mode & 0o100


def test_braces_globs_and_several_inputs():
    for name in "x1", "x2", "y1", "z1", "z2":
        write(f"more/{name}", name)
    inputs = "-input", "more/{x[^2],{y,missing}?},more/z1", "more/z2"
    assert answer("", *inputs) == [b"x1\t\ny1\t\nz1\t\nz2\t\n"]


@pytest.mark.slow
def test_a_reducer_with_no_input_runs_but_is_not_heard():
    write("count.py", "import sys; print(len(sys.stdin.readlines()))")
    assert answer("a\n", "-numReduceTasks", 2, reducer="count.py") == [b"1\t\n", b""]
    write("first.py", "input()")
    flags = "-mapper", "cat.py", "-reducer", "first.py", "-numReduceTasks", 2, "--engine=inline"
    assert "Its input was empty" in streaming(*flags, status=1).stderr
    streaming("-Dstream.non.zero.exit.is.failure=false", *flags)


@pytest.mark.slow
def test_any_line_on_standard_error_is_progress():
    source = "import sys, time\nfor _ in range(20): print('.', file=sys.stderr); time.sleep(0.1)"
    streaming("-mapper", write("slow.py", source), "--task-timeout=1", "--max-attempts=1")


def test_the_hash_takes_bytes_as_signed_as_java_does():
    assert text_hash("é".encode()) == (31 * (31 - 61) - 87) & 0x7FFFFFFF


def test_an_earlier_output_as_a_shell_expands_it_and_an_empty_separator():
    streaming(*COUNT, "--engine=inline")
    words = sorted(Path("Output").iterdir())
    flags = "-output", "Next", "-mapper", "cat.py", "-Dmapred.textoutputformat.separator="
    command(*MASTER, "streaming", "-input", *words, *flags, "--engine=inline")
    assert lines("Next") == ["a2", "b1", "c1"]


def test_a_secondary_sort():
    text = "b\t7\nb\t22\na\t-1.5\na\t1e3\na\t10\nb\n"
    flags = *sorted_by("-k1,1 -k2,2nr"), "-Dmapred.text.key.partitioner.options=-k1,1"
    flags += "-partitioner", PARTITIONER, "-numReduceTasks", 2
    b_lines, a_lines = b"b\t22\t\nb\t7\t\nb\t\n", b"a\t10\t\na\t1e3\t\na\t-1.5\t\n"
    assert answer(text, *flags) == [b_lines, a_lines]
    assert answer(text, *flags, "-combiner", "cat.py") == [b_lines, a_lines]


def test_keys_that_differ_and_sort_as_equal_go_in_the_order_of_their_bytes():
    assert answer("b\t1\na\t1\n", *sorted_by("-k2,2n")) == [b"a\t1\t\nb\t1\t\n"]


def test_a_task_has_copies_of_what_was_sent_and_nothing_else():
    write("scribble.py", "import os; print(*sorted(os.listdir())); open('tmp.txt', 'w')")
    write("tmp.txt", "mine")
    streaming("-files", "scribble.py", "-mapper", "scribble.py", "-numReduceTasks", 0)
    assert lines() == ["scribble.py\t"] and Path("tmp.txt").read_text() == "mine"


def test_only_the_names_of_variables_and_unknown_properties_are_kept():
    secrets = "-D", "key=hush", "-Dother=hush", "-cmdenv", "PW=hush"
    streaming(*secrets, "-D", "mapreduce.job.reduces=1", *COUNT)
    command_kept = " ".join(events()[0]["command"])
    kept = "-D key=... -Dother=... -cmdenv PW=... -D mapreduce.job.reduces=1"
    assert kept.replace("...", "<fill-this-in>") in command_kept
    assert not files_that_hold("hush")


@pytest.mark.slow
def test_sorting_by_fields_stays_within_the_memory():
    dice = random.Random(1)
    rows = [(f"{dice.randrange(10**6):0200}", dice.randrange(-999, 999)) for _ in range(60_000)]
    write("in/a.txt", "".join(f"{word}\t{number}\n" for word, number in rows))
    flags = "-input", "in", "-output", "Output", "-mapper", "cat.py", "-reducer", "cat.py"
    tracemalloc.start()
    try:
        line = "streaming", *sorted_by("-k2,2n -k1,1r"), *flags
        MapReduce.main([*line, "--engine=inline", "--memory-mb=4", "-q"])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 8e6  # The input is 12 MB.
    rows.sort(reverse=True)
    rows.sort(key=lambda row: row[1])
    assert lines() == [f"{word}\t{number}\t" for word, number in rows]


JAVA = """
import java.util.*;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.lib.*;

public class Ask {
    public static void main(String[] arguments) throws Exception {
        Scanner in = new Scanner(System.in, "UTF-8").useDelimiter("\\n");
        JobConf job = new JobConf(false);
        while (in.hasNext()) {
            String options = in.next();
            Text a = new Text(in.next()), b = new Text(in.next());
            job.set("mapreduce.partition.keycomparator.options", options);
            job.set("mapreduce.partition.keypartitioner.options", options);
            KeyFieldBasedComparator comparator = new KeyFieldBasedComparator();
            KeyFieldBasedPartitioner partitioner = new KeyFieldBasedPartitioner();
            comparator.configure(job);
            partitioner.configure(job);
            byte[] x = WritableUtils.toByteArray(a), y = WritableUtils.toByteArray(b);
            int m = a.getLength() + 1, n = b.getLength() + 1;  // The arrays are longer.
            int order = Integer.signum(comparator.compare(x, 0, m, y, 0, n));
            int plain = new HashPartitioner().getPartition(a, a, 1009);
            System.out.println(order + " " + partitioner.getPartition(a, a, 1009) + " " + plain);
        }
    }
}
"""


@pytest.mark.slow
@pytest.mark.skipif(
    not (find_spec("pyspark") and shutil.which("javac")), reason="no Hadoop is here"
)
def test_order_and_regions_are_those_of_hadoops_own_classes():
    """PySpark's package holds Hadoop's client, with its comparator and its partitioners."""
    dice = random.Random(0)
    words = ["a", "ab", "b", "B", "é", "𝄞", "ba", "z"]
    numbers = [
        "0",
        "1",
        "2",
        "9",
        "10",
        "12",
        "100",
        "-1",
        "-12",
        "-9",
        "1.5",
        "1.25",
        "-0.5",
        "0.5",
        "10.0",
    ]
    options = [
        "",
        "-r",
        "-k1",
        "-k2",
        "-k1,1",
        "-k2,2n",
        "-k2,2nr -k1,1",
        "-k 1,1r -k2,2 -n",
        "-k3,3",
    ]
    options += ["-k1.2,1.2", "-k1.1,2.1r", "-k3 -k2,2r", "-nr -k2,2", "-k1,2 -rn"]

    def key():
        return "\t".join([dice.choice(words), dice.choice(numbers), dice.choice(words)])

    cases = [(dice.choice(options), key(), key()) for _ in range(5000)]
    jars = Path(find_spec("pyspark").origin).with_name("jars") / "*"
    text = "".join(f"{each}\n" for case in cases for each in case)
    answers = command("java", "-cp", jars, write("Ask.java", JAVA), input=text).stdout.splitlines()
    for (options, a, b), answered in zip(cases, answers, strict=True):
        fields, a, b = KeyFields.parse(options, b"\t"), a.encode(), b.encode()
        x, y = (fields.rank(a), fields.rank(b)) if fields.stretches else (a, b)
        ours = (x > y) - (x < y), fields.hash(a) % 1009, text_hash(a) % 1009
        assert answered.split() == list(map(str, ours)), (options, a, b)


REFUSED = [
    (["-inputformat", "x"], "-inputformat is a flag of Hadoop's that this toolkit lacks"),
    (["-Dstream.map.input.ignoreKey=false"], "stream.map.input.ignoreKey"),
    (["-Dmapred.output.compress=true"], "mapred.output.compress"),
    (["-Dtextinputformat.record.delimiter=;"], "textinputformat.record.delimiter"),
    (["-Dmapreduce.job.output.group.comparator.class=My"], "group.comparator.class"),
    (["-Dmapred.output.key.comparator.class=My"], COMPARATOR),
    (["-partitioner", "my.Own"], PARTITIONER),
    (["-combiner", "org.apache.hadoop.mapred.lib.IdentityReducer"], "no Java here"),
    (["-reducer", "aggregate"], "leave -reducer out"),
    (["-input", "hdfs:///user/ann"], "Give a local path"),
    (["-input", "in/a.txt"], "twice"),
    (["-input", "{no,none}"], "does not exist"),
    (["-files", "absent.py"], "absent.py does not exist"),
    (["-files", "map.py#../up"], "a plain name"),
    (["-Dmapreduce.input.linerecordreader.line.maxlength=9"], "long lines"),
    (["-Dmapreduce.input.fileinputformat.inputdir=more"], "with -input"),
    (["-Dmy.word=${user.name}"], "Write out the value"),
    (["-Dstream.map.output=rawbytes"], "plain lines"),
    (["-D", "oops"], "NAME=VALUE"),
    ([*sorted_by("-k2x")], "-k2x is not of the form"),
    (["-numReduceTasks", "two"], "-numReduceTasks must be"),
    (["-output"], "-output needs a value"),
]


@pytest.mark.parametrize(("flags", "words"), REFUSED)
def test_what_is_not_built_is_refused_by_name(flags, words, capsys):
    with pytest.raises(SystemExit, match="2"):
        MapReduce.main(["streaming", "-input", "in", "-output", "o", "-mapper", "cat.py", *flags])
    assert words in capsys.readouterr().err


def test_another_jar_and_a_config_that_is_named_streaming():
    assert "no Java here" in cli("jar", "wordcount.jar", "in", "out", status=2).stderr
    write("streaming", "mapper=cat.py\ninput=in\noutput=Output\nN=1\nengine=inline")
    cli("streaming")
    assert lines() == ["b a", "c a"]


def test_a_python_2_script_is_told_how_to_name_its_interpreter():
    done = streaming("-mapper", write("old.py", "print 'a'"), "--engine=inline", status=1)
    assert "add --python python2" in done.stderr


@posix_only
@pytest.mark.parametrize("mapper", only_first_is_quick("old.py", "python old.py"))
def test_a_script_for_python_2_is_run_by_that_or_refused(mapper, monkeypatch):
    write("old.py", "#!/usr/bin/env python2.9\nprint(3 / 2)")
    flags = "-mapper", mapper, "-file", "old.py", "--engine=inline"
    assert "names python2.9" in streaming(*flags, status=2).stderr
    streaming(*flags, "--python", sys.executable)
    assert lines() == ["1.5\t"]
    write("bin/python2.9", '#!/bin/sh\necho "old $1"').chmod(0o700)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    streaming(*flags)
    assert lines()[0].startswith("old ") and lines()[0].endswith("old.py\t")
    assert "no such program" in streaming(*flags, "--python=none", status=2).stderr


def test_lines_that_hadoop_runs_run():
    flags = (
        "-Dstream.tmpdir=/tmp",
        "-debug",
        "-partitioner",
        PARTITIONER.replace("KeyFieldBased", "Hash"),
    )
    flags += "-reducer", "org.apache.hadoop.mapred.lib.IdentityReducer", "-numReduceTasks", 2
    flags += "-Dstream.num.map.output.key.field=3", "-mapper", "cat.py", "--engine=inline"
    said = streaming(*flags, text="b\na\n").stderr
    assert said.count("Warning") == 1 and "mean stream.num.map.output.key.fields?" in said
    assert list(parts().values()) == [b"a\t\n", b"b\t\n"]


def test_a_combiners_new_key_stays_in_its_region():
    write("add.py", "import sys\nfor n in [len(sys.stdin.readlines())]: print('fig a.txt', n)")
    flags = "-combiner", "add.py", "-numReduceTasks", 2
    where = [bool(part) for part in answer("fig a.txt 1\n", "-numReduceTasks", 2)]
    found = answer("fig a.txt 1\nfig a.txt 1\n", *flags)
    assert found == [b"fig a.txt 2\t\n" if is_here else b"" for is_here in where]


@pytest.mark.parametrize(("flags", "seconds"), [((), 600), (["-Dmapred.task.timeout=1500"], 1.5)])
def test_the_timeout_is_hadoops(flags, seconds):
    answer("a", *flags)
    assert events()[0]["options"]["task_timeout"] == seconds


def test_a_large_least_split_keeps_a_file_whole(monkeypatch):
    monkeypatch.setattr(Stream, "SMALL", 10)
    write("in/a.txt", "header\n" + "row\n" * 99)
    write("drop.py", "import sys; print(len(sys.stdin.readlines()[1:]))")
    line = "streaming", "-input", "in", "-output", "Output", "-mapper", "drop.py", "--engine=inline"
    MapReduce.main(line)
    assert len(lines()) == 4
    MapReduce.main([*line, "-Dmapred.min.split.size=1000"])
    assert lines() == ["99\t"]


def test_resuming_keeps_the_maps_after_a_fix_to_the_reducer_but_not_after_another_variable():
    source = Path("reduce.py").read_text()
    for variable, kept in ("A=1", 1), ("A=2", 0):
        write("reduce.py", "1 / 0")
        streaming(*COUNT, "-cmdenv", "A=1", "-N1", "--engine=inline", status=1)
        write("reduce.py", source)
        streaming(*COUNT, "-cmdenv", variable, "-N1", "--engine=inline", "--resume")
        assert len(events(kind="task_kept")) == kept
    assert dict(JobResult("Output").pairs()) == {"a": "2", "b": "1", "c": "1"}


@pytest.mark.slow
def test_the_check_speaks_of_scripts():
    write("commas.py", "import sys\nfor word in sys.stdin.read().split(): print(word + ',1')")
    said = streaming("-mapper", "commas.py", "-reducer", "cat.py", "--check").stdout
    assert "no tab" in said and "'b,1'" in said
    write("size.py", "import sys; print(len(sys.stdin.readlines()))")
    flags = "-mapper", "map.py", "-reducer", "size.py", "-numReduceTasks", 2, "--check"
    said = streaming(*flags, status=1).stdout
    assert "script" in said and "self" not in said and "no tab" not in said


@pytest.mark.slow
def test_a_class_is_graded_with_hadoops_line():
    write("model", "a\t2\nb\t1\nc\t1\n")
    for student in "ann", "bob":
        write(f"class/{student}/map.py", Path("map.py").read_text())
    write("class/ann/reduce.py", Path("reduce.py").read_text())
    write("class/bob/reduce.py", COPY)
    rows = streaming(*COUNT, "--grade", "class", "--expect", "model").stdout.splitlines()
    assert [row.split(",")[:2] for row in rows[1:]] == [["ann", "true"], ["bob", "false"]]


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("distributed"), reason="the dask extra is missing")
def test_on_dask_and_on_the_store():
    streaming(*COUNT, "--engine=dask", "--storage=store", "--kill-random")
    assert lines() == ["a\t2", "b\t1", "c\t1"]


def sh_blocks():
    page = (ROOT / "docs" / "streaming.md").read_text("utf-8")
    return [block.partition("```")[0] for block in page.split("```console\n")[1:]]


@posix_only
@pytest.mark.slow
@pytest.mark.parametrize("session", sh_blocks())
def test_the_manuals_examples_print_what_they_show(session):
    if "mrjob" in session:
        pytest.importorskip("mrjob")
    shutil.copytree(APPLICATIONS / "Streaming", ".", dirs_exist_ok=True)
    script = f'mapreduce() {{ "{sys.executable}" "{ROOT}/mapreduce.py" "$@" -q --watch; }}\n'
    script += f'python3() {{ "{sys.executable}" "$@"; }}\n'
    shown = ""
    for line in session.replace("\\\n", "").splitlines(keepends=True):
        if line.startswith("$ "):
            script += line[2:]
        else:
            shown += line
    assert command("bash", "-ec", script).stdout.split() == shown.split()
    if Path("out").exists():
        assert_true_to_the_part("out")
