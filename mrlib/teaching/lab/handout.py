"""--lab NAME: write the skeleton, its assignment, the protocol and a job to try.

The files beside this one are the originals.  A word between two @ signs is filled in, since
commands differ between a toolkit that is installed and one that is only cloned.
"""

import os
import re
from pathlib import Path

from mrlib import ROOT
from mrlib.base.errors import ConfigError, say
from mrlib.teaching.template import SAMPLE_INPUT, runs_from_a_clone

_FIND_SERVERS = """
# Where `python -m` finds the servers.  Not needed once the toolkit is installed.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), {root!r}]))
"""

_LINK_TO_A_PAGE = re.compile(r"\[(?P<words>[^][]+)\]\(\S+\.md\S*?\)")


def write_lab(name: str) -> None:
    if not name or os.path.lexists(name):
        raise ConfigError(
            f"--lab takes a new folder's name and overwrites nothing, so not {name!r}."
        )
    if runs_from_a_clone():
        find_servers = _FIND_SERVERS.format(root=ROOT)
        command = f'python "{os.path.join(ROOT, "mapreduce.py")}"'
    else:
        find_servers = ""
        command = "mapreduce"
    files = {
        "README.md": _original("assignment.md").replace("@MAPREDUCE@", command),
        "master.py": _original("skeleton.txt").replace("@FIND_SERVERS@\n", find_servers),
        "protocol.md": _protocol(),
        "Count.py": _original("count.txt"),
        "input.txt": SAMPLE_INPUT,
    }
    try:
        Path(name).mkdir(parents=True)
        for file, text in files.items():
            Path(name, file).write_text(text, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {error.filename}: {error.strerror}.") from None
    say(f"Wrote the lab in {name}. Start with {os.path.join(name, 'README.md')}")


def _original(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _protocol() -> str:
    """Return the manual's page, without its links to pages that the student does not get."""
    page = Path(ROOT, "mrlib", "manual", "protocol.md")  # where pyproject.toml installs it
    if not page.exists():
        page = Path(ROOT, "docs", "protocol.md")
    return _LINK_TO_A_PAGE.sub(r"\g<words>", page.read_text(encoding="utf-8"))
