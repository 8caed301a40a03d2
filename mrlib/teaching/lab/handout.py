"""--lab NAME: write the skeleton, its assignment, and a job to try it on."""

import os
import re
from pathlib import Path

from mrlib import ROOT
from mrlib.base.errors import ConfigError, say
from mrlib.base.tracebacks import is_users
from mrlib.teaching.template import SAMPLE_INPUT

# protocol.md is a copy of the manual's page, which an installed toolkit does not have.
_FILES = {
    "protocol.md": "protocol.md",
    "master.py": "skeleton.txt",
    "README.md": "assignment.md",
    "Count.py": "count.txt",
}

_FIND_SERVERS = """
# Where `python -m` finds the servers.  Not needed once the toolkit is installed.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), {root!r}]))
"""


def resource(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def write_lab(name: str) -> None:
    if not name or os.path.lexists(name):
        raise ConfigError(
            f"--lab takes a new folder's name and overwrites nothing, so not {name!r}."
        )
    in_a_clone = is_users(os.path.join(ROOT, "README.md"))
    fillings = {
        "@FIND_SERVERS@\n": _FIND_SERVERS.format(root=ROOT) * in_a_clone,
        "@MAPREDUCE@": f'python "{os.path.join(ROOT, "mapreduce.py")}"'
        if in_a_clone
        else "mapreduce",
    }
    try:
        Path(name).mkdir(parents=True)
        Path(name, "input.txt").write_text(SAMPLE_INPUT, encoding="utf-8")
        for file, source in _FILES.items():
            text = resource(source)
            if file == "protocol.md":  # whose links lead to the rest of the manual
                text = re.sub(r"\[([^][]+)\]\(\S+\.md\S*?\)", r"\1", text)
            for mark, filling in fillings.items():
                text = text.replace(mark, filling)
            Path(name, file).write_text(text, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {error.filename}: {error.strerror}.") from None
    say(f"Wrote the lab in {name}. Start with {os.path.join(name, 'README.md')}")
