"""--hadoop: a handout, mrjob and a notebook run as they are written, and a run.sh is graded."""

import csv
import getpass
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support import APPLICATIONS, PROGRAMS, ROOT, cli, command, posix_only, write

pytestmark = posix_only
CLUSTER = Path("my cluster [1]")
HOME = CLUSTER / "hdfs/user" / getpass.getuser()

HANDOUT = """
hdfs dfs -mkdir -p /course/in
hadoop fs -put input.txt /course/in/
echo ferry | hadoop dfs -put - hdfs://namenode:9000/course/in/more
hadoop --config /etc/hadoop jar $HADOOP_HOME/hadoop-streaming-*.jar -D mapreduce.job.reduces=2 \\
    -files map.py,reduce.py -input '/course/in/*' -output out -mapper map.py -reducer reduce.py
mapred streaming --input=out -output file:local -mapper cat
hdfs dfs -cat 'out/*' | grep ferry
hdfs dfs -rm -r out /course
grep ferry local/part-00000
"""


@pytest.fixture
def sh():
    export = cli("--hadoop", CLUSTER).stdout
    return lambda script, **how: command("bash", "-ec", export + script, **how)


def test_a_handout_runs_as_it_is_written(sh):
    shutil.copytree(APPLICATIONS / "Streaming", ".", dirs_exist_ok=True)
    assert sh(HANDOUT).stdout == "ferry\t3\nDeleted out\nDeleted /course\nferry\t3\n"
    assert Path("input.txt").exists() and not os.listdir(HOME)
    assert "`hdfs namenode` is not supported" in sh("hdfs namenode -format", status=2).stderr


def test_a_folder_that_is_not_ours_is_refused_before_anything_is_written():
    write("real/bin/yarn", "the real one")
    write("hdfs/notes.txt", "mine")
    before = sorted(Path().rglob("*"))
    for folder, words in ("real", "another program's"), (".", "would delete"), ("", "a name"):
        assert words in cli("--hadoop", folder, status=2).stderr
    assert "no ':'" in cli("--hadoop", "a:b", status=2).stderr
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("passed_on", ['"$0"', '"$(dirname "$0")/../hdfs"'], ids=["5", "4"])
def test_a_linked_command_works_on_its_own_cluster(passed_on, sh):
    script = CLUSTER / "bin/hdfs"
    script.write_text(script.read_text().replace('"$0"', passed_on))
    mine, its = write("hdfs/lab/a", ""), write(CLUSTER / "hdfs/lab/a", "")
    os.mkdir("bin")
    os.symlink(script.absolute(), "bin/hdfs")
    command("bin/hdfs", "dfs", "-rm", "-r", "/lab")
    assert mine.exists() and not its.exists()
    os.remove("bin/hdfs")
    shutil.copy(script, "bin/hdfs")
    assert "not in the folder" in command("bin/hdfs", "dfs", "-rm", "-r", "/lab", status=2).stderr
    assert mine.exists()


def test_what_a_job_says_to_a_script_and_to_a_student(sh):
    write(HOME / "in", "a b\nb\n")
    write("map.sh", "cat; echo 'reporter:counter:Wiki v1.0,Stop words,3127' >&2")
    job = "mapred streaming -input in -output out -mapper 'sh map.sh' -reducer cat"
    said = sh(job).stderr
    assert "\tWiki v1.0\n\t\tStop words=3127\n" in said and said.count("Stop words") == 1
    assert "\t\tMap input records=2\n" in said and "no lines" not in said
    assert "Output directory out already exists" in sh(job, status=2).stderr
    assert sh("hdfs dfs -cat out/part-00000").stdout == "a b\t\nb\t\n"
    assert "not exist: nothere\n" in sh(job.replace(" in ", " nothere "), status=2).stderr
    assert sh("mapred streaming --help").stdout.startswith("Usage: mapred streaming")
    assert "Put quotes" in sh(job.replace("'", "").replace(" out ", " o "), status=2).stderr
    assert "Did you mean -ls?" in sh("hdfs dfs ls", status=255).stderr
    assert sh("hadoop version").stdout.startswith("Hadoop 3.3.4\n")
    sh("HADOOP_USER_NAME=ann hdfs dfs -touchz hers")
    assert (CLUSTER / "hdfs/user/ann/hers").exists()


def test_a_crash_is_shown_once(sh):
    write(HOME / "in", "a\n")
    write("map.py", "1 / 0")
    said = sh("mapred streaming -input in -output out -mapper map.py", status=1).stderr
    assert said.count("Traceback") == said.count("ZeroDivisionError") == 1
    assert "--resume" not in said
    write("map.py", "import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()")
    assert "ZeroDivisionError" in sh("mapred streaming -input in -output o -mapper map.py").stderr


def test_an_output_cannot_leave_hdfs(sh):
    write(HOME / "in", "a\n")
    os.mkdir("outside")
    (HOME / "link").symlink_to(Path("outside").absolute())
    said = sh("mapred streaming -input in -output link/out -mapper cat", status=2).stderr
    assert "is outside" in said and not os.listdir("outside")


@pytest.mark.slow
def test_mrjob_runs_two_steps_and_reads_the_counters():
    pytest.importorskip("mrjob")
    cli("--hadoop", "cluster")
    write("in.txt", "to be or not to be\nbe\n")
    shutil.copy(PROGRAMS / "hadoop/two_steps.py", ".")
    environment = {**os.environ, "HADOOP_HOME": os.path.abspath("cluster")}
    flags = "-r", "hadoop", "--no-conf", "--python-bin", sys.executable
    done = command(sys.executable, "two_steps.py", *flags, "in.txt", env=environment)
    assert done.stdout == '3\t"be"\n'
    assert "\tmy.stats\n\t\tWords seen=7\n" in done.stderr


@pytest.mark.slow
def test_the_manuals_two_lines_work_in_a_kernel(monkeypatch):
    manager = pytest.importorskip("jupyter_client.manager")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    page = (ROOT / "docs/streaming.md").read_text("utf-8")
    setup, job = re.findall("```ipython\n(.*?)```", page, re.DOTALL)
    assert len(setup.splitlines()) == 2
    shutil.copytree(APPLICATIONS / "Streaming", ".", dirs_exist_ok=True)
    kernel, client = manager.start_new_kernel()
    printed = []
    try:
        for cell in setup, job:
            client.execute_interactive(cell, timeout=60, output_hook=printed.append)
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    assert "ferry\t2" in "".join(message["content"].get("text", "") for message in printed)


RUN = """
hdfs dfs -rm -r output
hdfs dfs -put input input
mapred streaming -files map.py,add_up.py -input input -output output -mapper map.py {}
"""
RIGHT = "-reducer add_up.py -combiner add_up.py"


def grade(*flags, **scripts):
    write("hw/input/a.txt", "a b a\nc a zebra\nb a\n")
    write("hw/model", "a\t4\nb\t2\nc\t1\nzebra\t1\n")
    write("hw/config.properties", "input=input\noutput=output\n")
    for student, script in scripts.items():
        write(f"class/{student}/run.sh", script)
        write(f"class/{student}/input/own.txt", "a\n")
        shutil.copy(APPLICATIONS / "Streaming/map.py", f"class/{student}")
        shutil.copy(PROGRAMS / "hadoop/add_up.py", f"class/{student}")
    book = cli("hw", "--grade", "class", "--expect", "hw/model", *flags).stdout
    return {row["submission"]: row for row in csv.DictReader(book.splitlines())}


def outcome(row):
    return row["passed"], row["cause"], row["detail"], float(row["score"])


def test_a_script_with_a_wrong_combiner_does_not_get_full_marks():
    rows = grade(
        ann=RUN.format(RIGHT).replace("\n", "\r\n"),
        bob=RUN.format("-reducer 'add_up.py lines' -combiner 'add_up.py lines'"),
    )
    assert outcome(rows["ann"]) == ("true", "", "", 1)
    assert rows["bob"]["cause"] == "combiner" and "Job 1 of run.sh" in rows["bob"]["message"]
    assert sorted(os.listdir("class/ann")) == ["add_up.py", "input", "map.py", "run.sh"]


@pytest.mark.slow
def test_each_way_in_which_a_script_fails_is_named():
    rows = grade(
        crash=RUN.format("-reducer 'python3 -c 1/0'"),
        typo="hdfs dfs -put inptu input",
        last=RUN.format("-reducer 'add_up.py forget'"),
        lasts=RUN.format("-reducer 'add_up.py forget' -numReduceTasks 2"),
        lucky=RUN.format("-reducer add_up.py -combiner 'add_up.py lines'"),
        by_hand="hdfs dfs -mkdir output; printf 'a\\t4\\n' | hdfs dfs -put - output/part-00000",
        two=RUN.format(RIGHT).replace("-output output", "-output /first")
        + "mapred streaming -input /first -output /answers/output -mapper cat",
    )
    assert outcome(rows["crash"]) == outcome(rows["typo"]) == ("false", "error", "crash", 0)
    assert "ZeroDivisionError" in rows["crash"]["message"] and "inptu" in rows["typo"]["message"]
    assert outcome(rows["last"]) == ("false", "last_key", "", 0.75)
    assert rows["lasts"]["cause"] == "last_key" and "'zebra'" in rows["lasts"]["message"]
    assert outcome(rows["lucky"]) == ("false", "combiner", "", 1)
    assert "started no streaming job" in rows["by_hand"]["message"]
    assert outcome(rows["two"]) == ("true", "", "", 1)


@pytest.mark.slow
def test_a_time_limit_says_whether_the_answer_matched():
    hangs_when_checked = RUN.format(RIGHT) + '[ -z "$MAPREDUCE_VERDICTS" ] || sleep 600'
    rows = grade("--time-limit", 15, slow=hangs_when_checked, stuck="sleep 600")
    assert outcome(rows["slow"]) == ("false", "error", "timeout", 1)
    assert outcome(rows["stuck"]) == ("false", "error", "timeout", 0)
    assert "matched" in rows["slow"]["message"] and "matched" not in rows["stuck"]["message"]


def test_two_scripts_without_their_options_are_told_of_those():
    write("class/ann/mapper.py", "")
    write("class/ann/reducer.py", "")
    flags = "--input", write("in", "a"), "--expect", "in", "--grade", "class"
    assert "set the options mapper and reducer" in cli(*flags).stdout


def test_a_reducer_that_never_prints_its_last_key_is_told_so():
    shutil.copy(PROGRAMS / "hadoop/add_up.py", ".")
    flags = "--input", write("in", "a\t1\nb\t1\nzebra\t1\n"), "--mapper=cat", "-N2", "--check"
    said = cli(*flags, "--reducer=add_up.py forget", status=1).stdout
    assert "FAIL  The reducer never prints its last key, which here is 'zebra'" in said
