import os
import signal
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

# In the background of a shell, Ctrl-C is ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

if sys.platform == "win32":  # shutil.copytree would call it, and Wine 8 does not have it
    vars(sys.modules["_winapi"]).pop("CopyFile2", None)


SCENARIOS = {
    "test_one_process": "one mapper and one reducer",
    "test_several_processes": "several of each",
    "test_kill_switch": "several, with a mapper and a reducer killed",
}


def pytest_collection_modifyitems(items):
    """The three scenarios come first."""
    items.sort(key=lambda item: item.originalname not in SCENARIOS)


def pytest_report_teststatus(report, config):
    """Give each of those a line of its own, in place of a dot."""
    test, _, application = report.nodeid.rpartition("::")[2].removesuffix("]").partition("[")
    if test in SCENARIOS and report.when == "call" and config.get_verbosity() <= 0:
        line = f"\n  {application:<18}{SCENARIOS[test]:<46}{report.outcome}"
        return report.outcome, line, report.outcome.upper()


@pytest.fixture(autouse=True)
def tidy_folder(tmp_path, monkeypatch):
    """Run each test in a folder of its own, and hold it to the promise that nothing is left."""
    folder, temporary = tmp_path / "here", tmp_path / "temporary"
    folder.mkdir()
    temporary.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TMPDIR", str(temporary))
    yield
    assert not list(folder.rglob(".*.work-*"))
    assert not list(temporary.iterdir())


@pytest.fixture(params=["files", pytest.param("store", marks=pytest.mark.slow)])
def storage(request):
    return request.param


@pytest.fixture
def reference_data():
    if not os.environ.get("MAPREDUCE_REFERENCE_DATA"):
        pytest.skip("MAPREDUCE_REFERENCE_DATA does not name a folder with books/ and expected/")
    return Path(os.environ["MAPREDUCE_REFERENCE_DATA"])
