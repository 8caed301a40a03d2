"""The lab's check passes any right master, and fails a wrong one at its stage."""

import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mrlib.tools.lab import marking
from mrlib.tools.lab.master import runs, stages

from support import PROGRAMS, ROOT, alive, cli, command, write

SOLUTIONS = PROGRAMS / "masters"

# For each stage, what to change in a right master to make it fail there.
MISTAKES = {
    "answer": ("task // n + 1,", "task // n + 2,"),
    "parallel": ("ThreadPoolExecutor(n)", "ThreadPoolExecutor(1)"),
    "mapper_dies": ('"map": 4', '"map": 2'),
    "reducer_dies": ('"reduce": 4', '"reduce": 1'),
    "hang": ("PATIENCE = 3", "PATIENCE = 3000"),
    "slow": ("heard.append(time.monotonic())", "pass"),
    "error": ("sys.exit(fault.faultString)", "sys.exit('It failed.')"),
    "cleanup": ("process.kill()", "print(process.pid, file=open(PIDS, 'a'))"),
    "zombie": ("daemon=True", "daemon=False"),
}

IS_A_REPLY = "        if isinstance(outcome, dict):\n"

# Masters that give the right answer on a good day: a stage, a change, and what they are told.
BAD_DESIGNS = {
    "lists the folder": (
        "mapper_dies",
        '[reply["regions"][region] for reply in mapped]',
        '[{"file": str(path)} for path in Path(job["folder"]).glob(f"intermediate*_{region}")]',
        "counts those words twice",
    ),
    "starts again": (
        "reducer_dies",
        "    main(*sys.argv[1:4], int(sys.argv[4]))",
        "    ATTEMPTS['reduce'] = 1\n"
        "    for _ in range(4):\n"
        "        with suppress(Fault):\n"
        "            sys.exit(main(*sys.argv[1:4], int(sys.argv[4])))",
        "the whole input was mapped again",
    ),
    "starts the phase again": (
        "mapper_dies",
        "        mapped = list(pool.map(map_task, range(n)))",
        "        ATTEMPTS['map'] = 1\n"
        "        for _ in range(4):\n"
        "            calls = [pool.submit(map_task, task) for task in range(n)]\n"
        "            if not any([each.exception() for each in calls]): break\n"
        "        mapped = [each.result() for each in calls]",
        "that never died was run 3 times",
    ),
    "watches only the first attempt": (
        "hang",
        "arguments, PATIENCE)",
        "arguments, 3000 if _ else PATIENCE)",
        "the second as well as the first",
    ),
    "does not count a hang": (
        "hang",
        IS_A_REPLY,
        "        if outcome is None: return run_task(module, method, *arguments)\n" + IS_A_REPLY,
        "gives up after about four",
    ),
    "has four failures for the job": (
        "mapper_dies",
        IS_A_REPLY,
        "        if isinstance(outcome, Exception) and next(FINISHED) == 3: break\n" + IS_A_REPLY,
        "each task apart",
    ),
    "lists the locations as they come": (
        "answer",
        "list(pool.map(map_task, range(n)))",
        "[f.result() for f in as_completed([pool.submit(map_task, t) for t in range(n)])]",
        "another order than the input's",
    ),
    "waits for its call after the kill": (
        "zombie",
        "    finally:\n",
        "        process.kill()\n        return outcomes.get()\n    finally:\n",
        "to kill it does not end its call",
    ),
    "keeps the time between polls": (
        "zombie",
        "while time.monotonic() - heard[-1] < patience:\n",
        "while time.monotonic() - heard[-1] < patience:\n"
        "            with suppress(Exception): ServerProxy(url).status()\n",
        "stops answering status()",
    ),
    "never gives up": ("mapper_dies", '"map": 4', '"map": 10**9', "it made 20 attempts"),
    "never gives up reducing": ("reducer_dies", '"reduce": 4', '"reduce": 10**9', "20 attempts"),
    "reduces the rest": (
        "mapper_dies",
        'raise Fault(0, f"A task of {module} died {ATTEMPTS[method]} times.")',
        "return run_task(module, method, arguments[0], [])",
        "it exited with status 0",
    ),
    "numbers parts as they finish": (
        "answer",
        'f"part-{region:05d}"',
        'f"part-{next(FINISHED):05d}"',
        "holds region",
    ),
    "maps twice": (
        "answer",
        "list(pool.map(map_task, range(n)))",
        "list(pool.map(map_task, [*range(n), *range(n)]))[:n]",
        "twice the machines",
    ),
    "calls ours": (
        "answer",
        "main(*sys.argv[1:4], int(sys.argv[4]))",
        "from mapreduce import MapReduce; _, a, i, o, n = sys.argv; "
        "MapReduce.main(['--application', a, '--input', i, '--output', o, '-N', n])",
        "the toolkit's own master",
    ),
}


def wrong_master(right, wrong):
    source = (SOLUTIONS / "threads.py").read_text()
    assert source.count(right) == 1
    preamble = f"from pathlib import Path\nPIDS = {str(Path('pids').absolute())!r}\n"
    preamble += "from concurrent.futures import as_completed\n"
    preamble += "FINISHED = iter(range(99))\n"
    return write("master.py", preamble + source.replace(right, wrong)).absolute()


def verdict(master, *flags, status):
    return json.loads(cli("--lab-check", master, "--json", *flags, status=status).stdout)


@pytest.mark.slow
def test_the_skeleton_runs_and_is_told_what_it_lacks():
    cli("--lab", "lab")
    done = command(sys.executable, "master.py", "Count.py", "input.txt", "Output", 2, cwd="lab")
    assert "'regions'" in done.stdout
    said = cli("--lab-check", "lab/master.py", "--stage", "answer", status=1).stdout
    assert re.search("seen: +OUTPUT holds no part\n +expected: part-00000\n +read: +`answer`", said)
    assert all(f"`{stage}`" in Path("lab/README.md").read_text() for stage in stages.STAGES)
    protocol = Path("lab/protocol.md").read_text("utf-8")
    assert "## Methods" in protocol and ".md)" not in protocol
    assert not list(ROOT.glob("mrlib/**/protocol.md")), "docs/protocol.md is the only copy"
    assert "overwrites nothing" in cli("--lab", "lab", status=2).stderr


@pytest.mark.slow
def test_a_right_master_is_short_and_survives_a_death():
    assert all(len(path.read_text().splitlines()) < 100 for path in SOLUTIONS.glob("*.py"))
    found = verdict(SOLUTIONS / "threads.py", "--stage=mapper_dies", status=0)
    assert (found["passed"], found["stages"]) == (True, {"mapper_dies": True})


@pytest.mark.parametrize("design", BAD_DESIGNS)
@pytest.mark.slow
def test_a_bad_design_fails_its_stage_and_is_told_why(design, capsys):
    stage, right, wrong, lesson = BAD_DESIGNS[design]
    result = stages.check(wrong_master(right, wrong), [stage])
    assert result.stages == {stage: False}
    message = " ".join(str(result).split())
    assert lesson in message and "why:" in message
    assert capsys.readouterr() == ("", "")


@pytest.mark.slow
def test_splits_that_are_a_line_out_cost_one_stage():
    found = verdict(wrong_master(*MISTAKES["answer"]), status=1)
    assert [stage for stage, passed in found["stages"].items() if not passed] == ["answer"]


def test_a_run_that_starts_late_gets_less_time_but_enough():
    run = runs.Run(Path(), stages.WASTE_CASE.setup)
    for seconds_left, allowed in (50, 40), (35, 35), (-5, 30):
        run.hurry(seconds_left)
        assert run.seconds_allowed == allowed


@pytest.mark.slow
def test_backups_are_not_taken_for_waste():
    assert stages.check(SOLUTIONS / "backups.py", ["answer", "reducer_dies"]).passed


@pytest.mark.slow
def test_a_master_that_retries_slowly_for_ever_runs_out_of_time(monkeypatch):
    monkeypatch.setattr(runs, "RUN_SECONDS", 10)
    master = wrong_master('raise Fault(0, f"A task', 'time.sleep(600); (0, f"A task')
    problem = stages.check(master, ["mapper_dies"]).failures["mapper_dies"].problem
    assert problem.seen == "it was still running after 10 s" and "gives up" in problem.expected


@pytest.mark.slow
def test_a_master_that_hangs_is_ended_with_what_it_launched(monkeypatch, capsys):
    source = f"""if True:
        import subprocess, sys, time
        server = subprocess.Popen([sys.executable, "-m", "mapper_server"], start_new_session=True)
        open({str(Path("pid").absolute())!r}, "w").write(str(server.pid))
        time.sleep(600)
    """
    monkeypatch.setattr(runs, "RUN_SECONDS", 3)
    assert not marking.check_one(write("master.py", source), "master", "parallel", False)
    assert "still running after 3 s" in capsys.readouterr().out
    assert not alive([int(Path("pid").read_text())])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["threads.py", "pool.py", "backups.py"])
def test_a_right_master_passes(name):
    staged = [stage for stage in MISTAKES if stage != "zombie" or os.name == "posix"]
    assert verdict(SOLUTIONS / name, status=0)["stages"] == dict.fromkeys(staged, True)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="an idle Wine is already a busy machine")
def test_the_verdict_is_the_same_on_a_busy_machine():
    def spin(_):
        loop = "import os\nwhile not os.path.exists('done'): sum(range(10**6))"
        subprocess.run([sys.executable, "-c", loop])

    with ThreadPoolExecutor(3) as pool:
        pool.map(spin, range(3))
        try:
            assert verdict(SOLUTIONS / "threads.py", status=0)["passed"]
        finally:
            write("done", "")


@pytest.mark.slow
@pytest.mark.parametrize("stage", MISTAKES)
def test_a_wrong_master_fails_its_stage(stage):
    master = wrong_master(*MISTAKES[stage])
    assert verdict(master, "--stage", stage, status=1)["stages"] == {stage: False}
    if stage == "cleanup":
        assert not alive(list(map(int, Path("pids").read_text().split())))


@pytest.mark.slow
def test_a_folder_of_masters_gives_a_gradebook():
    right = (SOLUTIONS / "threads.py").read_text("utf-8")
    write("class/ann/master.py", right)
    write("class/ann/Count.py", "")
    write("class/bob.py", "print('done')")
    write("class/cat/Count.py", "")
    book = cli("--lab-check", "class", "--stage", "error").stdout
    header, *rows = csv.reader(book.splitlines())
    assert header == ["submission", "passed", "score", "error", "message"]
    assert [row[:4] for row in rows] == [
        ["ann", "true", "1.0", "true"],
        ["bob.py", "false", "0.0", "false"],
        ["cat", "false", "0.0", "false"],
    ]
    assert rows[1][4].startswith("[error] when:") and "no master.py" in rows[2][4]

    for second in "class/bob.py", "class/ann":
        said = cli("--lab-check", "class/ann/master.py", second, status=2).stderr
        assert "give a folder that holds them" in said


def test_a_stage_that_cannot_be_staged_is_not_counted(monkeypatch, capsys):
    monkeypatch.setattr(marking, "CAN_STAGE_A_ZOMBIE", False)
    assert marking._choose_stages("master", None) == list(MISTAKES)[:-1]
    assert "not counted" in capsys.readouterr().err


@pytest.mark.slow
def test_in_a_gradebook_a_failed_case_runs_again():
    unlucky_once = (
        f"with suppress(FileExistsError):\n    os.mkdir({str(Path('luck').absolute())!r})\n"
        "    sys.exit('The machine was busy.')\ndef main("
    )
    master = wrong_master("def main(", unlucky_once)
    assert not stages.check(master, ["parallel"]).passed
    os.rmdir("luck")
    assert stages.mark(master, ["parallel"]).passed


def test_a_part_that_is_missing_or_a_status_that_is_not_zero_fails():
    for change, seen in [
        (("    os.replace(", "    os.path.getsize(reply['file']) and os.replace("), "OUTPUT holds"),
        (("int(sys.argv[4]))", "int(sys.argv[4])); sys.exit(7)"), "status 7"),
    ]:
        case = stages.STAGES["answer"][-1]
        run = runs.Run(Path(tempfile.mkdtemp(dir=".")).absolute(), case.setup)
        run.perform(wrong_master(*change), threading.Event())
        assert seen in case.judge(run).seen
