"""`hdfs dfs` answers as Hadoop's own shell does, loses nothing, and harms nothing outside."""

import getpass
import json
import os
import shlex
import shutil
from pathlib import Path

import fsshell
import pytest

from mrlib.tools.hadoop.file_commands import COMMANDS, run_file_command
from mrlib.tools.hadoop.hdfs import Hdfs

from support import posix_only, write

pytestmark = posix_only
ROOT_OF_HDFS = Path("my cluster [1]/hdfs")
HOME = ROOT_OF_HDFS / "user" / getpass.getuser()
HADOOPS = json.loads(fsshell.ANSWERS.read_bytes())


@pytest.mark.parametrize("line", fsshell.COMMANDS)
def test_a_command_answers_as_hadoops_does(line, capfdbinary, monkeypatch):
    def run():
        monkeypatch.chdir(local)
        with open(write("../typed", fsshell.TYPED)) as typed:
            os.dup2(typed.fileno(), 0)  # pytest puts its own back
        status = run_file_command(hdfs, shlex.split(line))
        printed, said = capfdbinary.readouterr()
        return status, printed.decode("latin-1"), said.decode()

    hdfs, local = Hdfs(ROOT_OF_HDFS), Path("local").absolute()
    ours = fsshell.answer_of(line, run, HOME.absolute(), local)
    hadoops = HADOOPS[line]
    for what in "status", "printed", "changes":
        assert ours[what] == hadoops[what], ours["said"]
    assert ours["said"] or not hadoops["said"] or "DEPRECATED" in hadoops["said"]


@pytest.fixture
def dfs(capfd):
    def run(line, status=0):
        ending = run_file_command(Hdfs(ROOT_OF_HDFS), line.split())
        printed, said = capfd.readouterr()
        assert ending == status, said
        return said if status else printed

    write("input/a.txt", "a\n")
    write("input/b.txt", "b\n")
    run("-put input input")
    return run


@pytest.mark.parametrize("trouble", [KeyboardInterrupt, OSError(28, "No space left on device")])
@pytest.mark.parametrize(
    "line",
    [
        "-put -f input/b.txt input/a.txt",
        "-cp -f input/b.txt input/a.txt",
        "-get -f input/b.txt input/a.txt",
        "-getmerge input input/a.txt",
        "-appendToFile input/b.txt input/a.txt",
        "-put input/b.txt input/new",
    ],
)
def test_an_interrupted_copy_leaves_the_old_file(line, trouble, dfs, monkeypatch):
    def copy_half(source, target):
        target.write(b"half")
        raise trouble

    monkeypatch.setattr(shutil, "copyfileobj", copy_half)
    if trouble is KeyboardInterrupt:
        with pytest.raises(KeyboardInterrupt):
            dfs(line)
    else:
        assert "No space" in dfs(line, 1)
    for folder in Path("input"), HOME / "input":
        assert {path.name: path.read_text() for path in folder.iterdir()} == {
            "a.txt": "a\n",
            "b.txt": "b\n",
        }


def test_links_in_a_folder_that_is_put(dfs):
    os.symlink("gone", "input/a.link")
    assert "`input/a.link': No such file" in dfs("-put input second", 1)
    assert sorted(os.listdir(HOME / "second")) == ["a.txt", "b.txt"]
    write("deep/er/file", "")
    os.symlink("..", "deep/er/up")
    assert "leads back up" in dfs("-put deep third", 1) and not (HOME / "third").exists()
    assert "subdirectory of itself" in dfs("-put . all", 1)


def test_our_own_record_of_a_job_is_not_seen(dfs):
    write(HOME / "input/_job/manifest.json", "")
    assert dfs("-cat input/*") == "a\nb\n" and dfs("-get input copy") == ""
    assert sorted(os.listdir("copy")) == ["a.txt", "b.txt"]
    dfs("-rm input/*")
    dfs("-rmdir input")
    assert not os.listdir(HOME)


def test_what_hadoop_on_a_local_disk_cannot_show(dfs):
    assert "one folder on one disk" in dfs("-chmod 777 input", 255)
    assert all(f"\n{name} " in "\n" + dfs("-help") for name in COMMANDS)
    heading, row = map(str.split, dfs("-df").splitlines())
    assert heading[1] == "Size" and int(row[1]) == shutil.disk_usage(".").total
    assert dfs("-getmerge input /dev/stdout") == "a\nb\n"
    dfs("-appendToFile input/a.txt input/b.txt input/a.txt")
    dfs("-appendToFile input/b.txt new")
    dfs("-appendToFile none input/b.txt new", 1)
    assert dfs("-cat input/a.txt new") == "a\na\nb\n" + "b\n"
    private = write("private", "")
    private.chmod(0o600)
    dfs("-getmerge input private")
    assert private.stat().st_mode & 0o777 == 0o600
    assert run_file_command(Hdfs(ROOT_OF_HDFS), ["-rm", "-r", ""]) == 255 and os.listdir(HOME)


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
    "-touchz link/new to_nothing",
    "-appendToFile input/b.txt to_a",
    "-rmdir link",
    "-rm file:inward",
    "-mv file:inward taken",
    "-getmerge file:input input/a.txt",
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
    Path("inward").symlink_to((HOME / "input/a.txt").absolute())
    before = outside()
    run_file_command(Hdfs(ROOT_OF_HDFS), line.format(here=Path.cwd()).split())
    dfs("-rm -r nest")
    assert outside() == before
