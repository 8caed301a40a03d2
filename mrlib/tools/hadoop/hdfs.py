"""Where a path of HDFS is, on this disk.

    /a  and  hdfs://host:9000/a    ROOT/a
    a                              ROOT/user/NAME/a
    file:a                         the local file a

Whatever changes HDFS goes through own(), which refuses a path that leads out of ROOT.
"""

import getpass
import os
import posixpath
import re
from pathlib import Path

from mrlib.base import names
from mrlib.base.errors import ConfigError
from mrlib.tools.hadoop import patterns

COPYING = "._COPYING_"  # ends the name of a file that is not whole yet, as on Hadoop


class Hdfs:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.user = os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
        self.home = f"/user/{self.user}"
        self.own(self.place(".")).mkdir(parents=True, exist_ok=True)

    def place(self, name: str) -> Path:
        start, below = self._split(name)
        return start / below

    def _split(self, name: str) -> tuple[Path, str]:
        """Return the folder at which a name starts, and the rest.  Only that has wildcards."""
        if re.match(r"(?!hdfs:)\w{2,}:", name):
            local = patterns.local(name)
            start = Path("/" if local.startswith("/") else ".")
            return start.absolute(), local.lstrip("/")
        path = posixpath.join(self.home, re.sub("^hdfs:(//[^/]*)?/*", "/", name))
        return self.root, posixpath.normpath(path).lstrip("/")  # As on Unix, /.. is / again.

    def own(self, path: Path) -> Path:
        """A link is refused if it is outside, and also if it leads there."""
        where_it_is = Path(os.path.realpath(path.parent), path.name)
        where_it_leads = Path(os.path.realpath(path))
        if not all(place.is_relative_to(self.root) for place in (where_it_is, where_it_leads)):
            raise ConfigError(f"{path} is outside {self.root}, so it is left alone.")
        return path

    def matches(self, pattern: str) -> list[Path]:
        """Return what exists of a path that may have wildcards and braces, each once, in order."""
        found = set()
        for choice in patterns.without_braces(pattern):
            start, below = self._split(choice)
            paths = [start]
            for part in filter(None, below.split("/")):
                folders, paths = paths, []
                for folder in folders:
                    paths += _named(folder, part)
            found.update(paths)
        return sorted(found)

    def shown(self, path: Path, asked: str) -> str:
        """Write a path in the way in which it was asked for."""
        if not path.is_relative_to(self.root):
            return str(path)
        name = posixpath.normpath("/" + path.relative_to(self.root).as_posix())
        if server := re.match("hdfs://[^/]*", asked):
            return server[0] + name
        return name if re.match("/|hdfs:", asked) else posixpath.relpath(name, self.home)


def children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not _is_our_own(path))


def _is_our_own(path: Path) -> bool:
    """Hadoop leaves no record of a job beside its parts, so a handout must not see ours."""
    is_a_record = path.name == names.RECORD and (path.parent / names.MANIFEST).exists()
    return is_a_record or names.is_beside_an_output(path.name) or path.name.endswith(COPYING)


def _named(folder: Path, pattern: str) -> list[Path]:
    if not patterns.has_wildcards(pattern):
        path = folder / patterns.unescaped(pattern)
        return [path] if os.path.lexists(path) and not _is_our_own(path) else []
    if not folder.is_dir():
        return []
    return [path for path in children(folder) if patterns.fits(path.name, pattern)]
