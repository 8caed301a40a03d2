"""Commands as mappers and reducers."""

import json
import os
import random
import re
import shutil
import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest

from mapreduce import MapReduce, MapReduceError
from mrlib.shuffle.scratch import Scratch
from mrlib.streaming.command import split_as_a_shell

from support import (
    APPLICATIONS,
    alive,
    cli,
    command,
    events,
    lines,
    parts,
    posix_only,
    wait_until,
    write,
    write_source,
)

needs_tools = pytest.mark.skipif(
    sys.platform == "win32", reason="Windows has no awk, cat or sh of its own"
)

COPY = "import shutil, sys; shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)"


@pytest.fixture(autouse=True)
def scripts(tidy_folder):
    for name in "map.py", "reduce.py":
        shutil.copy(APPLICATIONS / "Streaming" / name, name)
    write("copy_.py", COPY)
    write("in/a.txt", "b a\nc a\n")
    write("in/b.txt", "a d")


def stream(mapper="map.py", reducer="reduce.py", **options):
    return MapReduce.run(mapper, reducer, **{"input": "in", "output": "Output", "N": 2, **options})


def hadoop(*more, **how):
    flags = "-input", "in", "-output", "Output", "-mapper", "map.py", "-reducer", "reduce.py"
    return cli(*flags, *more, **how)


def test_hadoops_flags_with_faults(storage):
    hadoop("-numReduceTasks", 2, "-N2", "--kill-random", "--storage", storage)
    assert sorted(lines()) == ["a\t3", "b\t1", "c\t1", "d\t1"]
    assert list(events()[-1]["counters"].values()) == [3, 6, 4, 4]


@posix_only
@pytest.mark.skipif(not find_spec("madoop"), reason="the benchmark extra is missing")
def test_the_parts_are_madoops():
    write(
        "map.py",
        "import sys\nfor n, l in enumerate(sys.stdin): print(f'{l[0]}\\t{n}\\tx\\n{l[0]}\\t{n}')",
    )
    write("part.py", "import sys\nfor l in sys.stdin: print(ord(l[0]) % int(sys.argv[1]))")
    for name in "map.py", "copy_.py", "part.py":
        write(name, f"#!{sys.executable}\n{Path(name).read_text()}").chmod(0o700)
    flags = [
        "-input",
        "in",
        "-mapper",
        "map.py",
        "-reducer",
        "copy_.py",
        "-partitioner",
        "./part.py",
        "-numReduceTasks",
        "5",
    ]
    command(sys.executable, "-m", "madoop", *flags, "-output", "theirs")
    cli(*flags, "-output", "Output")
    assert [part for part in parts().values() if part] == list(parts("theirs").values())


@pytest.mark.parametrize("memory_mb", [256, 0.01])
def test_lines_are_bytes_and_pass_through_sorted(memory_mb):
    dice = random.Random(1)
    letters = [b"a", b"b", b"\xff", b"\xc3\xa9", b"\f", b" ", b"\\n"]
    given = [
        b"".join(dice.choices(letters, k=dice.randint(0, 2)))
        + b"".join(dice.choices([*letters, b"\t"], k=9)).join([b"\t", b""]) * dice.randint(0, 1)
        + b"\n"
        for _ in range(6000)
    ]
    options = {"input": write("bytes", b"".join(given)), "engine": "inline", "memory_mb": memory_mb}
    stream("copy_.py", "copy_.py", reducers=1, **options)
    assert parts()["part-00000"] == b"".join(sorted(given))
    stream("copy_.py", None, reducers=0, **options)
    assert b"".join(parts().values()) == b"".join(given)


@needs_tools
def test_awk_cat_and_a_command_that_stops_reading():
    write("count.awk", '{ for (i = 1; i <= NF; i++) print $i "\\t1" }')
    total = "awk -F '\\t' '{ n[$1] += $2 } END { for (k in n) print k \"\\t\" n[k] }'"
    stream("awk -f count.awk", total, combiner=total, engine="inline")
    assert sorted(lines()) == ["a\t3", "b\t1", "c\t1", "d\t1"]
    stream("cat", "head -n 1", input=write("big", "x\n" * 10**6), reducers=1, engine="inline")
    assert lines() == ["x"]


def test_each_document_is_a_run_with_its_path_and_an_empty_region_has_none(capfd):
    source = """
        import os, sys
        sys.stderr.write("noise\\n" * 20_000 + "reporter:counter:Input,documents,1\\n")
        print("x" * 200_000, end="\\t")
        print(os.path.basename(os.environ["mapreduce_map_input_file"]), len(sys.stdin.read()))
    """
    write_source("map.py", source)
    write("reduce.py", "import sys; print([line.split()[1:] for line in sys.stdin])")
    result = stream(N=3, engine="inline")
    assert lines() == ["[['a.txt', '8'], ['b.txt', '4']]"]  # with a last newline
    assert result.counters["Input.documents"] == 2 and "reporter" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("role", "where"),
    [("mapper", "map failed on all of a.txt"), ("reducer", "keys from 'a' to 'd'")],
)
def test_a_failure_has_the_status_the_last_errors_and_the_input(role, where):
    write("bad.py", "import sys; print(*range(50), sep='\\n', file=sys.stderr); sys.exit(7)")
    with pytest.raises(MapReduceError) as caught:
        stream(**{role: "bad.py"}, N=1, engine="inline")
    for fact in where, f"The {role} `bad.py` exited with status 7", "  48\n  49":
        assert fact in str(caught.value)
    assert "  30\n" not in str(caught.value)


@pytest.mark.slow
def test_a_command_that_hangs_is_killed_with_its_children():
    source = """
        import os, subprocess, sys, time
        if not os.path.exists("pids"):
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            open("pids", "w").write(f"{os.getpid()} {child.pid}")
            print("a\\t100", flush=True)
            time.sleep(600)
    """
    write("map.py", write_source("first.py", source).read_text() + Path("map.py").read_text())
    result = stream(N=1, task_timeout=2)
    assert result.attempts[0].outcome == "hung" and "a\t3" in lines()
    wait_until(lambda: not alive(list(map(int, Path("pids").read_text().split()))))


def test_side_files_are_in_the_working_folder():
    write(
        "map.py",
        "import sys; stop = open('stop.txt').read()\n"
        "for w in sys.stdin.read().split(): w in stop or print(w + '\\t1')",
    )
    stream("map.py --unused", files={"stop.txt": write("lists/english", "a b")}, engine="inline")
    assert sorted(lines()) == ["c\t1", "d\t1"]


@posix_only
def test_a_side_file_does_not_make_an_argument_into_a_path():
    write("error", "")
    options = {"input": write("log", "an error\nfine\n"), "files": {"s": write("s.txt", "")}}
    stream("grep -v error", None, reducers=0, N=1, engine="inline", **options)
    assert [line.strip() for line in lines()] == ["fine"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-D", "mapreduce.job.reduces=2"], "mapreduce streaming -input in -output Output"),
        (["-files", "map.py"], "put `streaming` in front"),
        (["-mapper", "mpa.py"], "The mapper command mpa.py is not a file"),
        (["-reducer", "reduce.py | sort"], "bash -o pipefail -c"),
        (["--input-format=csv"], "leave input_format out"),
    ],
)
def test_what_is_refused_before_launch(flags, words):
    said = hadoop(*flags, status=2).stderr
    assert words in said and "pid" not in said


def test_a_script_given_as_an_application_gets_advice():
    done = cli("--application", "map.py", "--input=in", "--output=Output", status=2)
    assert "A streaming script is given with --mapper" in done.stderr


@pytest.mark.parametrize("text", ["a\r\nb\r\na\r\n", "a\rb\ra", "\ufeffa\nb\n\ufeffa\n"], ids=ascii)
def test_line_ends_and_byte_order_marks_are_tidied(text):
    stream("copy_.py", None, input=write("text", text), reducers=0, engine="inline")
    assert lines() == ["a", "b", "a"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32"])
def test_a_command_is_not_given_utf_16(encoding):
    with pytest.raises(MapReduceError, match="text, line 1: .*UTF-16 or UTF-32"):
        stream(input=write("text", "fig pear\n".encode(encoding)))


@pytest.mark.parametrize(
    ("role", "source", "words"),
    [
        ("partitioner", "print(2)", "a region is a number from 0 to 1"),
        ("partitioner", "print(0)", "printed b''"),
        ("partitioner", "print('0\\n' * 99, end='')", "more lines than it was given"),
        ("combiner", "print('a 3')", "must keep its keys"),
        ("mapper", "open(__file__, 'a').write('#')", "wrong.py changed while the job ran"),
    ],
)
def test_a_command_that_breaks_its_contract(role, source, words):
    with pytest.raises(MapReduceError, match=words):
        stream(**{role: str(write("wrong.py", source))}, engine="inline")


def test_a_typo_in_the_reducer_costs_no_map_task():
    source = Path("reduce.py").read_text()
    write("reduce.py", "raise SystemExit(1)")
    hadoop("--engine=inline", status=1)
    write("reduce.py", source)
    assert "Kept 4 of 4 map tasks" in hadoop("--engine=inline", "--resume").stderr
    assert Counter(lines())["a\t3"] == 1


def test_explain():
    story = hadoop("--explain", "a", "-N1").stdout
    assert "map emitted it 3 times" in story and "somewhere in all of b.txt" in story
    assert story.removesuffix("\n").removesuffix("\\r").endswith("with this start.\n   a\t3")


@pytest.mark.slow
def test_check_and_expect():
    write("model", "a\t3\nb\t1\nc\t1\nd\t1\n")
    assert "ok    the model answer" in hadoop("--expect=model", "--combiner=reduce.py").stdout
    write("lines.py", Path("reduce.py").read_text().replace("int(count)", "1"))
    verdict = hadoop("-reducer", "lines.py", "--combiner=lines.py", "--json", status=1).stdout
    assert json.loads(verdict)["failures"][0]["cause"] == "combiner"


@needs_tools
def test_a_script_inside_a_shell_command_is_found_and_followed():
    mapper = f"sh -c '{sys.executable} map.py | tee -a log'"
    options = {"files": {"side": write("log", "")}, "engine": "inline", "resume": True, "N": 1}
    with pytest.raises(MapReduceError, match="`false` exited"):
        stream(mapper, "false", **options)
    write("log", "")
    write("map.py", "print('new')")
    stream(mapper, "cat", **options)
    assert lines() == ["new", "new"]


@needs_tools
def test_a_last_line_gets_its_newline():
    stream("sh -c 'while read x; do echo $x; done'", None, engine="inline")
    assert "a d" in lines()


@needs_tools
def test_grep_with_no_match_is_explained_and_the_advice_works():
    with pytest.raises(MapReduceError, match="no line matches") as caught:
        stream("grep c", None, engine="inline")
    stream(re.search("as: (.*)", str(caught.value))[1], None, engine="inline")
    assert lines() == ["c a"]


@needs_tools
def test_a_child_that_a_command_leaves_behind_does_not_hold_the_job_up():
    waits = "while test -e $0; do sleep 0.1; done 2>/dev/null"
    stream(f"sh -c '{waits} & cat' {write('there', '').absolute()}", None, task_timeout=0, N=1)
    assert len(lines()) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
def test_a_full_disk_fails_the_job_though_the_command_ignores_it(monkeypatch):
    write("deaf.py", "import os\ntry: os.write(1, b'a\\n' * 10**5)\nexcept OSError: pass")
    monkeypatch.setattr(Scratch, "new_file", lambda self: open("/dev/full", "r+b", 0))  # noqa: SIM115
    with pytest.raises(MapReduceError, match="No space left"):
        stream("deaf.py", None, engine="inline")
    assert not Path("Output").exists()


def test_on_windows_a_backslash_stays(monkeypatch):
    monkeypatch.setattr(os, "sep", "\\")
    words = split_as_a_shell("mapper", r"awk -F'\t' -f scripts\map.awk", ".")
    assert words == ["awk", r"-F\t", "-f", r"scripts\map.awk"]
