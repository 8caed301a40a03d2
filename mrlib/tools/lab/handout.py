"""--lab NAME: write the skeleton, its assignment, the protocol and a job to try."""

import os
import re
from pathlib import Path

from mrlib import ROOT
from mrlib.base.errors import ConfigError
from mrlib.base.wording import say
from mrlib.tools.template import IS_A_CLONE, ORIGINALS, filled_in, write_file

_FIND_SERVERS = f"""
# Where `python -m` finds the servers.  Not needed once the toolkit is installed.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), {ROOT!r}]))
"""
_OWN = Path(__file__).with_name("originals")
_LINK_TO_A_PAGE = re.compile(r"\[(?P<words>[^][]+)\]\(\S+\.md\S*?\)")


def write_lab(name: str, role: str) -> None:
    """Write the lab's skeleton, its assignment, the protocol and a job to try."""
    if not name or os.path.lexists(name):
        raise ConfigError(
            f"--lab takes a new folder's name and overwrites nothing, so not {name!r}."
        )
    command, find_servers = "mapreduce", ""
    if IS_A_CLONE:
        command, find_servers = f'python "{os.path.join(ROOT, "mapreduce.py")}"', _FIND_SERVERS
    write_file(f"{name}/README.md", filled_in(_OWN / f"{role}.md", MAPREDUCE=command))
    write_file(f"{name}/{role}.py", filled_in(_OWN / f"{role}.txt", FIND_SERVERS=find_servers))
    write_file(f"{name}/protocol.md", _protocol())
    write_file(f"{name}/Count.py", filled_in(_OWN / f"{role}-job.txt"))
    write_file(f"{name}/input.txt", filled_in(ORIGINALS / "input.txt"))
    say(f"Wrote the lab in {name}. Start with {os.path.join(name, 'README.md')}")


def _protocol() -> str:
    """Return the manual's page, without its links to pages that the student does not get."""
    page = Path(ROOT, "mrlib", "manual", "protocol.md")  # where pyproject.toml installs it
    if not page.exists():
        page = Path(ROOT, "docs", "protocol.md")
    return _LINK_TO_A_PAGE.sub(r"\g<words>", page.read_text(encoding="utf-8"))
