"""--hadoop: a handout runs as it is written, and its file commands harm nothing outside."""

import getpass
import os
import re
import shutil
from pathlib import Path

import pytest

from mrlib.tools.hadoop.handout import as_hadoop

from support import APPLICATIONS, cli, command, posix_only, write

pytestmark = posix_only
ROOT_OF_HDFS = Path("my cluster [1]/hdfs")
HOME = ROOT_OF_HDFS / "user" / getpass.getuser()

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


def test_a_handout_runs_as_it_is_written():
    shutil.copytree(APPLICATIONS / "Streaming", ".", dirs_exist_ok=True)
    export = cli("--hadoop", ROOT_OF_HDFS.parent).stdout
    assert not os.listdir(ROOT_OF_HDFS)
    said = command("bash", "-ec", export + HANDOUT).stdout
    assert said == "ferry\t3\nDeleted out\nDeleted /course\nferry\t3\n"
    assert Path("input.txt").exists() and not os.listdir(HOME)
    refused = command("bash", "-c", f"{export}hdfs namenode -format", status=2)
    assert "`hdfs namenode` is not built" in refused.stderr


def test_another_programs_commands_are_not_replaced():
    write("real/bin/hadoop", "the real one")
    assert "another program's" in cli("--hadoop", "real", status=2).stderr
    assert Path("real/bin/hadoop").read_text() == "the real one"


@pytest.fixture
def dfs(capfd):
    def run(line, status=0):
        with pytest.raises(SystemExit) as ending:
            as_hadoop(str(ROOT_OF_HDFS), "", "hdfs", "dfs", *line.split())
        printed, said = capfd.readouterr()
        assert ending.value.code == status, said
        return said if status else printed

    ROOT_OF_HDFS.mkdir(parents=True)
    write("input/a.txt", "a\n")
    write("input/b.txt", "b\n")
    run("-put input input")
    return run


def test_copying_and_its_refusals(dfs):
    assert dfs("-cat input/{a,b}.txt") == "a\nb\n"
    assert "File exists" in dfs("-put input/a.txt input", 1)
    dfs("-put -f input/b.txt input/a.txt")
    dfs("-copyFromLocal input input")
    assert dfs("-ls -C -R input/input").split() == ["input/input/a.txt", "input/input/b.txt"]
    assert "`no/where': No such file" in dfs("-put input/a.txt no/where", 1)
    assert "No such file" in dfs("-cp input/*.txt none", 1)
    assert "into itself" in dfs("-cp input input/input", 1) + dfs("-put . all", 1)
    dfs("-cp input/a.txt c")
    assert "File exists" in dfs("-mv c input/a.txt", 1)
    dfs("-mv c input")
    dfs("-get input/c")
    assert Path("c").read_text() == "b\n" and "File exists" in dfs("-get input/c", 1)
    dfs("-getmerge -nl input merged")
    assert Path("merged").read_text() == "b\n\n" * 3
    dfs("-getmerge none merged", 1)
    assert Path("merged").read_text() == "b\n\n" * 3


def test_looking_making_and_removing(dfs):
    write(HOME / "input/_job/manifest.json", "")
    write(HOME / "long", "x" * 1024 + "y" * 1024)
    assert re.fullmatch(
        r"Found 2 items\n(-rw\S+ +1 \S+ \S+ +2 \S+ \S+ input/.\.txt\n){2}", dfs("-ls input")
    )
    assert dfs("-cat input/*") == "a\nb\n" and dfs("-get input copy") == ""
    assert sorted(os.listdir("copy")) == ["a.txt", "b.txt"]
    assert (dfs("-head long"), dfs("-tail long")) == ("x" * 1024, "y" * 1024)
    for line, status in {
        "-e long": 0,
        "-d long": 1,
        "-z long": 1,
        "-d input": 0,
        "-e x": 1,
    }.items():
        dfs(f"-test {line}", status)
    for line, status in ("x/y", 1), ("-p x/y", 0), ("x/y", 1), ("-p x/y", 0):
        dfs(f"-mkdir {line}", status)
    assert "Is a directory" in dfs("-rm x", 1) + dfs("-cat x", 1)
    assert "`none': No such file" in dfs("-rm none long", 1) and not (HOME / "long").exists()
    assert dfs("-rm -f none") == "" and dfs("-rmr x") == "Deleted x\n"
    assert "-chmod" in dfs("-chmod 777 input", 255) and "-q" in dfs("-rm -q input", 255)


ESCAPES = [
    "-rm -r ../../../../input",
    "-rm -r /../bin /",
    "-rm -r file:input file://{here}/input",
    "-rm -r link link/a.txt link/* l*/*",
    "-rm file:input/*",
    "-mv file:input/a.txt taken",
    "-mv link/a.txt taken",
    "-mv input/a.txt file:input/moved",
    "-mv input/a.txt link",
    "-cp -f input/b.txt file:input/a.txt",
    "-put -f input/b.txt link/a.txt",
    "-put -f input/b.txt to_a",
    "-put -f input/b.txt to_nothing",
    "-put -f input nest",
    "-mkdir -p link/new file:new",
]


@pytest.mark.parametrize("line", ESCAPES)
def test_nothing_outside_is_changed(line, dfs):
    def outside():
        paths = [path for path in Path().glob("*") if path != ROOT_OF_HDFS.parent]
        files = {path: path.read_text() for path in Path("input").iterdir()}
        return paths, files, os.listdir(ROOT_OF_HDFS.parent)

    (HOME / "link").symlink_to(Path("input").absolute())
    (HOME / "to_a").symlink_to(Path("input/a.txt").absolute())
    (HOME / "to_nothing").symlink_to(Path("input/new").absolute())
    (HOME / "nest/input").mkdir(parents=True)
    (HOME / "nest/input/a.txt").symlink_to(Path("input/b.txt").absolute())
    before = outside()
    with pytest.raises(SystemExit):
        as_hadoop(str(ROOT_OF_HDFS), "", "hdfs", "dfs", *line.format(here=Path.cwd()).split())
    dfs("-rm -r nest")
    assert outside() == before
