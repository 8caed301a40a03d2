"""File commands, and what Hadoop's real shell answers to them.

The answers are kept in stored/fsshell.json, so the tests need no Java.  To record them again:

    python test_cases/fsshell.py JARS

JARS is the folder `jars` of PySpark 3.5, which holds Hadoop 3.3.4.  The shell then runs on a local
disk, in a folder that stands for the user's home in HDFS.  `../local` is the local disk.
"""

import bz2
import gzip
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ANSWERS = Path(__file__).with_name("stored") / "fsshell.json"

HOME = {
    "d/a": b"a\n",
    "d/ab": b"ab\n",
    "d/b": b"b",
    "d/x[1]": b"x\n",
    "d/sub/c": b"c\n",
    "o/_SUCCESS": b"",
    "o/part-00000": b"one\n",
    "o/part-00001": b"two\n",
    "big": b"x" * 2500 + b"y" * 2500,
    "z.gz": gzip.compress(b"zipped\n", mtime=0),
    "z.bz2": bz2.compress(b"packed\n"),
    "nothing": b"",
}
LOCAL = {"l": b"local\n", "m": b"more\n", "r{1}.txt": b"r\n", "t/u": b"u\n", "t/_job/v": b"v\n"}

LINES = r"""
-cat 'd/{a,a*}' | -cat 'd/{b,a}' | -cat 'd/x\[1\]' | -cat 'd/[^a]' | -cat 'd/?b' d/a | -cat d
-cat none d/a | -cat '{d/a,o/part-00000}' | -cat 'o/*' | -cat | -cat 'd/x[1]' | -cat d/a -x
-text z.gz z.bz2 d/a | -text d | -head big | -tail big | -tail d/a d/b | -head none
-put '../local/r{1}.txt' d | -put ../local/l 'd/su*' | -put ../local/l d/a | -put -f ../local/l d/a
-put ../local/l ../local/m d | -put ../local/l ../local/m new | -put ../local/l no/where
-put ../local/t new | -put ../local/t d | -put ../local/none ../local/l d | -put - new | -put - d/a
-put ../local/l new/ | -put ../local/l 'd/a*' | -put ../local/t d/a | -copyFromLocal ../local/l new
-put -x ../local/l new | -put ../local/l ../local/m d/a
-get d/a ../local/new | -get d ../local | -get d/a ../local/l | -get -f d/a ../local/l
-get 'o/part*' ../local/t | -copyToLocal none ../local | -get 'o/part*' ../local/new
-cp d/a new | -cp d/a d/b | -cp -f d/a d/b | -cp d new | -cp d d/sub | -cp -f d/a d/a | -cp d/a
-cp 'd/a*' o | -cp o d/sub | -cp d/a new/ | -mv d/a new/ | -cat 'd/../o/p*0' 'd/*/c'
-cp d/a no/where
-mv d/a new | -mv d/a d/b | -mv d/b 'd/zz*' | -mv d o | -mv d d/sub | -mv 'd/a*' o | -mv none new
-mv d/a d/b new | -mv d/a d
-getmerge o ../local/new/dir/m | -getmerge o ../local/l | -getmerge -nl o ../local/new
-getmerge -nl -skip-empty-file o ../local/new | -getmerge d ../local/new | -getmerge none ../local/l
-getmerge d/b d/a ../local/new | -getmerge o ../local/t | -getmerge o
-ls d | -ls -h big | -ls -R d | -ls -d d | -ls -C d | -ls 'd/s*' | -ls none | -ls empty
-ls | -ls d/
-ls -C -r o | -ls -C -S o | -ls ./d/../o
-test -e d | -test -e none | -test -d d | -test -d big | -test -f big | -test -f d | -test -s big
-test -s nothing | -test -z nothing | -test -z big | -test -e -d d | -test d | -test -e d big
-test -e 'd/a*' | -test -f 'd/*'
-rm d/a | -rm d | -rm d -r | -rm -r d | -rm -R -skipTrash d o | -rm none big | -rm -f none | -rm
-rm 'd/a*' | -rm -f 'zz*' | -rmr d | -rm -rf d
-rmdir empty | -rmdir d | -rmdir --ignore-fail-on-non-empty d | -rmdir big | -rmdir none
-mkdir new | -mkdir d | -mkdir -p d | -mkdir x/y | -mkdir -p x/y z | -mkdir -p big | -mkdir big/x
-touchz new | -touchz nothing | -touchz big | -touchz d | -touchz no/where
-appendToFile ../local/l
-du o | -du -s o d | -du -h big | -du -s -h big d | -du d | -du none | -du -v o
-count d | -count -h big o | -count -v o | -count none | -count
-nosuch | -help nosuch
"""
COMMANDS = [line.strip() for line in re.split(r" \| |\n", LINES.strip())]
TYPED = b"typed\n"  # on standard input


def fill(home, local):
    for folder, files in (home, HOME), (local, LOCAL):
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
    (home / "empty").mkdir()


def files_in(home, local):
    found = {}
    for start, folder in ("", home), ("../local/", local):
        for path in folder.rglob("*"):
            content = path.read_text("latin-1") if path.is_file() else "a folder"
            if path.suffix != ".crc":  # On a local disk, Hadoop keeps its checksums so.
                found[start + path.relative_to(folder).as_posix()] = content
    return found


def answer_of(line, run, home, local):
    """Return the status, what was printed, and the files that changed."""
    fill(home, local)
    before = files_in(home, local)
    status, printed, said = run()
    after = files_in(home, local)
    changes = {name: after.get(name) for name in sorted(before | after)}
    changes = {name: now for name, now in changes.items() if now != before.get(name)}
    # In a listing, these depend on the machine: the mode, the owner, the date and a folder's size.
    printed = re.sub(r"(?m)^d\S{9} .* \d\d:\d\d ", "folder ", printed)
    printed = re.sub(r"(?m)^-\S{9} +1 \S+ +\S+ +(.*) \S+ \d\d:\d\d ", r"file \1 ", printed)
    if line.startswith(("-du", "-ls -R")):  # and a local disk lists these in any order
        printed = "".join(sorted(printed.splitlines(keepends=True)))
    return {"status": status, "printed": printed, "said": said.split("\n")[0], "changes": changes}


def hadoops_answer(line):
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        Path(folder, "core-site.xml").write_text("<configuration/>")
        classes = f"{folder}:{Path(sys.argv[1]).absolute()}/*"
        java = ["java", "-XX:TieredStopAtLevel=1", "-cp", classes]
        shell = [*java, "org.apache.hadoop.fs.FsShell", *shlex.split(line)]

        def run():
            done = subprocess.run(shell, cwd=home, input=TYPED, capture_output=True)
            said = done.stderr.decode().replace(str(home), "HOME").replace(folder, "..")
            printed = re.sub(r".* (INFO|WARN|ERROR) .*\n", "", done.stdout.decode("latin-1"))
            return done.returncode, printed, said

        return answer_of(line, run, home, Path(folder, "local"))


if __name__ == "__main__":
    with ThreadPoolExecutor(2) as pool:
        answers = zip(COMMANDS, pool.map(hadoops_answer, COMMANDS), strict=True)
        rows = [f"{json.dumps(line)}: {json.dumps(answer)}" for line, answer in answers]
    ANSWERS.write_text("{\n" + ",\n".join(rows) + "\n}\n")
