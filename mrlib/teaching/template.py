"""--new NAME and --lab NAME: files for a student to start from.

The originals are in the folder beside this file.  A word between two @ signs is filled in, since
a toolkit that is only cloned must be told where it is, and one that is installed need not.
"""

import keyword
import os
import re
import sys
from pathlib import Path

from mrlib import ROOT, TOOLKIT
from mrlib.base.errors import ConfigError, is_users, say

_FIND_TOOLKIT = f"\nsys.path.append({ROOT!r})  # not needed once the toolkit is installed\n"
_FIND_SERVERS = f"""
# Where `python -m` finds the servers.  Not needed once the toolkit is installed.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), {ROOT!r}]))
"""
_IS_A_CLONE = is_users(os.path.join(ROOT, "README.md"))

_TAKEN = {*TOOLKIT, "mapper", "reducer"}  # A script or a class of such a name would hide ours.
_LINK_TO_A_PAGE = re.compile(r"\[(?P<words>[^][]+)\]\(\S+\.md\S*?\)")


def write_application(name: str) -> None:
    """Write a word count that runs as it is: a script, and a folder with a config and an input."""
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ConfigError(f"--new takes a class name, such as WordCount, not {name!r}.")
    if name in sys.stdlib_module_names or name.lower() in _TAKEN:
        raise ConfigError(f"Python or the toolkit already uses the name {name}. Choose another.")
    for path in f"{name}.py", name:
        if os.path.lexists(path):
            raise ConfigError(f"{path} already exists, and --new overwrites nothing.")
    find_toolkit = _FIND_TOOLKIT if _IS_A_CLONE and not os.path.samefile(ROOT, ".") else ""
    _write(f"{name}/config.properties", _original("config.txt", NAME=name))
    _write(f"{name}/input.txt", _original("input.txt"))
    _write(f"{name}.py", _original("application.txt", NAME=name, FIND_TOOLKIT=find_toolkit))
    say(f"Wrote {name}.py and {name}/. Run it with: python {name}.py")


def write_lab(name: str) -> None:
    """Write the lab's skeleton, its assignment, the protocol and a job to try."""
    if not name or os.path.lexists(name):
        raise ConfigError(
            f"--lab takes a new folder's name and overwrites nothing, so not {name!r}."
        )
    command, find_servers = "mapreduce", ""
    if _IS_A_CLONE:
        command, find_servers = f'python "{os.path.join(ROOT, "mapreduce.py")}"', _FIND_SERVERS
    _write(f"{name}/README.md", _original("assignment.md", MAPREDUCE=command))
    _write(f"{name}/master.py", _original("skeleton.txt", FIND_SERVERS=find_servers))
    _write(f"{name}/protocol.md", _protocol())
    _write(f"{name}/Count.py", _original("count.txt"))
    _write(f"{name}/input.txt", _original("input.txt"))
    say(f"Wrote the lab in {name}. Start with {os.path.join(name, 'README.md')}")


def _original(name: str, **words: str) -> str:
    text = Path(__file__).with_name("originals").joinpath(name).read_text(encoding="utf-8")
    return re.sub("@([A-Z_]+)@", lambda blank: words[blank[1]], text)


def _protocol() -> str:
    """Return the manual's page, without its links to pages that the student does not get."""
    page = Path(ROOT, "mrlib", "manual", "protocol.md")  # where pyproject.toml installs it
    if not page.exists():
        page = Path(ROOT, "docs", "protocol.md")
    return _LINK_TO_A_PAGE.sub(r"\g<words>", page.read_text(encoding="utf-8"))


def _write(path: str, text: str) -> None:
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {error.filename}: {error.strerror}.") from None
