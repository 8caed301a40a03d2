"""The lab's check passes any right master, and fails a wrong one at its stage."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mrlib.teaching.lab import runs, stages

from support import ROOT, TIMEOUT, alive, cli, command, write

SOLUTIONS = Path(__file__).with_name("lab")

# For each stage, what to change in a right master to make it fail there.
MISTAKES = {
    "answer": ("task // n + 1,", "task // n + 2,"),
    "parallel": ("ThreadPoolExecutor(n)", "ThreadPoolExecutor(1)"),
    "mapper_dies": ('"map": 4', '"map": 2'),
    "reducer_dies": ('"reduce": 4', '"reduce": 1'),
    "hang": ("PATIENCE = 3", "PATIENCE = 3000"),
    "slow": ("progress, heard = now, time.monotonic()", "pass"),
    "error": ("sys.exit(fault.faultString)", "sys.exit('It failed.')"),
    "cleanup": ("process.kill(), process.wait()", "print(process.pid, file=open(PIDS, 'a'))"),
}


def wrong_master(stage):
    source, (right, wrong) = (SOLUTIONS / "threads.py").read_text(), MISTAKES[stage]
    assert source.count(right) == 1
    return write(
        "master.py", f"PIDS = {str(Path('pids').absolute())!r}\n" + source.replace(right, wrong)
    )


def verdict(master, *flags, status):
    return json.loads(cli("--lab-check", master, "--json", *flags, status=status).stdout)


def test_the_skeleton_runs_and_is_told_what_it_lacks():
    cli("--lab", "lab")
    done = command(sys.executable, "master.py", "Count.py", "input.txt", "Output", 2, cwd="lab")
    assert "'regions'" in done.stdout
    said = cli("--lab-check", "lab/master.py", "--stage", "answer", status=1).stdout
    assert re.search("seen: +OUTPUT holds no part\n +expected: part-00000\n +read: +`answer`", said)
    assert all(f"`{stage}`" in Path("lab/README.md").read_text() for stage in stages.STAGES)
    page, copy = ROOT / "docs/protocol.md", ROOT / "mrlib/teaching/lab/protocol.md"
    assert page.read_bytes() == copy.read_bytes(), f"copy {page} to {copy}"
    assert "## Methods" in Path("lab/protocol.md").read_text("utf-8")
    assert "overwrites nothing" in cli("--lab", "lab", status=2).stderr


def test_a_right_master_is_short_and_survives_a_death():
    assert all(len(path.read_text().splitlines()) < 100 for path in SOLUTIONS.glob("*.py"))
    found = verdict(SOLUTIONS / "threads.py", "--stage=mapper_dies", status=0)
    assert (found["passed"], found["stages"]) == (True, {"mapper_dies": True})


@pytest.mark.slow
def test_a_master_that_hangs_is_ended_with_what_it_launched(monkeypatch, capsys):
    source = f"""if True:
        import subprocess, sys, time
        server = subprocess.Popen([sys.executable, "-m", "mapper_server"], start_new_session=True)
        open({str(Path("pid").absolute())!r}, "w").write(str(server.pid))
        time.sleep(600)
    """
    monkeypatch.setattr(runs, "RUN_SECONDS", 3)
    assert not stages.check_master(write("master.py", source), "parallel", False)
    assert "still running after 3 s" in capsys.readouterr().out
    assert not alive([int(Path("pid").read_text())])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["threads.py", "pool.py"])
def test_a_right_master_passes(name):
    assert verdict(SOLUTIONS / name, status=0)["stages"] == dict.fromkeys(MISTAKES, True)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="an idle Wine is already a busy machine")
def test_the_verdict_is_the_same_on_a_busy_machine():
    def spin(_):
        loop = "import os\nwhile not os.path.exists('done'): sum(range(10**6))"
        subprocess.run([sys.executable, "-c", loop], timeout=TIMEOUT)

    with ThreadPoolExecutor(3) as pool:
        pool.map(spin, range(3))
        try:
            assert verdict(SOLUTIONS / "threads.py", status=0)["passed"]
        finally:
            write("done", "")


@pytest.mark.slow
@pytest.mark.parametrize("stage", MISTAKES)
def test_a_wrong_master_fails_its_stage(stage):
    assert verdict(wrong_master(stage), "--stage", stage, status=1)["stages"] == {stage: False}
    if stage == "cleanup":
        assert not alive(list(map(int, Path("pids").read_text().split())))
