"""--hadoop FOLDER: the commands of a Hadoop handout, on a local folder.  A reader can skip this.

    FOLDER/bin/hadoop, hdfs, yarn, mapred    shell scripts, which start us with --as-hadoop
    FOLDER/hdfs/                             stands for the root of HDFS

A job's command line goes on to hadoop.py.  The file commands are here, and follow Hadoop's
FileSystem Shell guide.  Whatever they change goes through Hdfs.own(), which refuses any path
that leads out of the folder.  The one exception is the local target of -get or -getmerge.
"""

import getpass
import os
import posixpath
import re
import shlex
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NoReturn

from mrlib import ROOT
from mrlib.base.errors import ConfigError
from mrlib.base.wording import either, say
from mrlib.streaming.command import find_python
from mrlib.tools.hadoop import patterns

AS_HADOOP = "--as-hadoop"

_HIDDEN = re.compile(r"_job|_.*\.failed|\..*\.work-\w+")  # what only our own jobs write
_COPYING = "-f -p -l -d -crc -ignoreCrc"

# The flags of each file command.  Most change nothing here, such as -skipTrash.
_FLAGS = {
    **dict.fromkeys(["-put", "-copyFromLocal", "-get", "-copyToLocal", "-cp"], _COPYING),
    **dict.fromkeys(["-rm", "-rmr"], "-f -r -R -skipTrash"),
    **dict.fromkeys(["-mv", "-head", "-tail"], ""),
    "-cat": "-ignoreCrc",
    "-ls": "-C -d -h -R",
    "-mkdir": "-p",
    "-getmerge": "-nl -skip-empty-file",
    "-test": "-d -e -f -s -z",
}


def write_commands(folder: str, python: str | None) -> None:
    """Make the folder, and print the line that puts its commands on PATH."""
    home = Path(folder).resolve()
    start = shlex.join([sys.executable, os.path.join(ROOT, "mapreduce.py"), AS_HADOOP])
    python = shlex.quote(find_python(python, ".") if python else "")
    try:
        (home / "hdfs").mkdir(parents=True, exist_ok=True)
        (home / "bin").mkdir(exist_ok=True)
        for name in "hadoop", "hdfs", "yarn", "mapred":
            script = home / "bin" / name
            if script.exists() and AS_HADOOP.encode() not in script.read_bytes():
                raise ConfigError(f"{script} is another program's. Choose a new folder.")
            line = f'exec {start} "$(dirname "$0")/../hdfs" {python} {name} "$@"'
            script.write_bytes(os.fsencode(f"#!/bin/sh\n{line}\n"))
            script.chmod(0o755)
    except OSError as error:
        raise ConfigError(f"Cannot write {error.filename}: {error.strerror}.") from None
    print(f'export PATH={shlex.quote(str(home / "bin"))}:"$PATH"')


def as_hadoop(root: str, python: str, program: str, *arguments: str) -> list[str]:
    """Do a file command, and exit.  For a job, return its arguments, with local paths."""
    hdfs = Hdfs(root)
    command, *words = _without("--config", list(arguments)) or [""]
    name = f"{program} {command}"
    if name in ("hadoop jar", "yarn jar", "mapred streaming"):
        words += [f"--python={python}"] if python else []
        return [command, *hdfs.localized(words)]
    if name not in ("hdfs dfs", "hadoop fs", "hadoop dfs"):
        raise ConfigError(f"`{name}` is not built. There are only streaming jobs and `hdfs dfs`.")
    words = _without("-D", words) or [""]
    sys.exit(_FileCommand(hdfs, *words).run())


def _without(flag: str, words: list[str]) -> list[str]:
    """Pass over a flag and its value, as often as they stand at the start."""
    while words and words[0].startswith(flag):
        words = words[2:] if words[0] == flag else words[1:]
    return words


class Hdfs:
    """Where the paths of a handout lead."""

    def __init__(self, root: str) -> None:
        self.root = Path(root).resolve()
        self.home = f"/user/{getpass.getuser()}"
        self.own(self.place(".")).mkdir(parents=True, exist_ok=True)

    def place(self, name: str) -> Path:
        if re.match(r"(?!hdfs:)\w{2,}:", name):
            return Path(patterns.local(name)).absolute()
        path = posixpath.join(self.home, re.sub("^hdfs:(//[^/]*)?/*", "/", name))
        return self.root / posixpath.normpath(path).lstrip("/")  # As on Unix, /.. is / again.

    def own(self, path: Path) -> Path:
        if not Path(os.path.realpath(path)).is_relative_to(self.root):
            raise ConfigError(f"{path} is outside {self.root}, so it is left alone.")
        return path

    def matches(self, pattern: str) -> list[Path]:
        """Return what exists of a path that may have wildcards and braces."""
        found = []
        for path in map(self.place, patterns.without_braces(pattern)):
            start = self.root if path.is_relative_to(self.root) else Path(path.anchor)
            paths = [start]
            for part in path.relative_to(start).parts:
                paths = [match for folder in paths for match in _named(folder, part)]
            found += paths
        return found

    def localized(self, words: list[str]) -> Iterator[str]:
        """Yield a job's arguments, with its paths in HDFS as local ones."""
        flag = ""
        for word in words:
            if word.startswith(("--input=", "--output=")):
                yield from self.localized(word.split("=", 1))
            elif word.startswith("-"):
                flag = word[1:] if word in ("--input", "--output") else word
                yield flag
            elif flag == "-input":
                for pattern in patterns.split_at_commas(word):
                    found = self.matches(pattern)
                    visible = [path for path in found if not patterns.is_hidden(path.name)]
                    yield from map(str, visible or found or [self.place(pattern)])
            elif flag == "-output":
                output = self.place(word)
                yield str(output if word.startswith("file:") else self.own(output))
            elif flag == "-files":
                yield re.sub("hdfs:[^,#]*", lambda name: str(self.place(name[0])), word)
            else:
                yield word


def _children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not _HIDDEN.fullmatch(path.name))


def _named(folder: Path, pattern: str) -> list[Path]:
    if (folder / pattern).exists() and not _HIDDEN.fullmatch(pattern):
        return [folder / pattern]
    children = _children(folder) if folder.is_dir() else []
    return [path for path in children if fnmatchcase(path.name, pattern.replace("[^", "[!"))]


class _FileCommand:
    """A problem with one path does not stop the others, but makes the exit status 1."""

    def __init__(self, hdfs: Hdfs, name: str, *words: str) -> None:
        self._hdfs = hdfs
        self._name = name
        self._flags = {word for word in words if word.startswith("-") and word != "-"}
        self._paths = [word for word in words if word not in self._flags]
        self._status = 0
        if name not in _FLAGS:
            self._refuse(f"The file commands that are built are {either(sorted(_FLAGS))}.")
        for flag in self._flags - set(_FLAGS[name].split()):
            self._refuse(f"The flag {flag} is not built.")
        needed = {"-ls": 0, "-cp": 2, "-mv": 2, "-getmerge": 2}.get(name, 1)
        if len(self._paths) < needed or "" in self._paths:
            self._refuse("A path is missing or empty.")

    def _refuse(self, problem: str) -> NoReturn:
        say(f"{self._name}: {problem}")
        sys.exit(255)

    @contextmanager
    def _about(self, word: str) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:  # as in `-cat FILE | head`
            raise
        except (OSError, ConfigError) as error:
            say(f"{self._name[1:]}: `{word}': {getattr(error, 'strerror', None) or error}")
            self._status = 1

    def _found(self, word: str) -> list[Path]:
        paths = self._hdfs.matches(word)
        if not paths and not (self._name.startswith("-rm") and "-f" in self._flags):
            raise OSError("No such file or directory")
        return paths

    def run(self) -> int:
        match self._name:
            case "-test":
                paths = self._hdfs.matches(self._paths[0])
                holds = paths and all(map(self._passes, paths))
                return 0 if holds else 1
            case "-mkdir":
                for word in self._paths:
                    with self._about(word):
                        folder = self._hdfs.own(self._hdfs.place(word))
                        folder.mkdir(parents="-p" in self._flags, exist_ok="-p" in self._flags)
            case "-cat" | "-head" | "-tail" | "-ls" | "-rm" | "-rmr":
                act = {"-ls": self._list, "-rm": self._remove}.get(self._name[:3], self._print)
                for word in self._paths or ["."]:
                    with self._about(word):
                        for path in self._found(word):
                            with self._about(self._shown(path, word)):
                                act(path, self._shown(path, word))
            case _:
                target = self._paths.pop() if len(self._paths) > 1 else "."
                with self._about(target):
                    self._transfer(self._paths, target)
        return self._status

    def _shown(self, path: Path, word: str) -> str:
        """Write a path in the way that it was asked for."""
        if not path.is_relative_to(self._hdfs.root):
            return str(path)
        name = posixpath.normpath("/" + path.relative_to(self._hdfs.root).as_posix())
        return name if re.match("/|hdfs:", word) else posixpath.relpath(name, self._hdfs.home)

    def _passes(self, path: Path) -> bool:
        size = path.stat().st_size if path.is_file() else 0
        tests = {"-e": True, "-d": path.is_dir(), "-f": path.is_file(), "-s": size, "-z": not size}
        return all(tests[flag] for flag in self._flags)

    def _print(self, path: Path, shown: str) -> None:
        with open(path, "rb") as file:
            if self._name == "-cat":
                shutil.copyfileobj(file, sys.stdout.buffer)
            else:
                if self._name == "-tail":
                    file.seek(max(path.stat().st_size - 1024, 0))
                sys.stdout.buffer.write(file.read(1024))

    def _list(self, path: Path, shown: str) -> None:
        if not path.is_dir() or "-d" in self._flags:
            return self._list_one(path, shown)
        if _children(path) and not self._flags & {"-R", "-C"}:
            print(f"Found {len(_children(path))} items")
        for child in _children(path):
            name = posixpath.join(shown, child.name).removeprefix("./")
            self._list_one(child, name)
            if "-R" in self._flags and child.is_dir() and not child.is_symlink():
                self._list(child, name)

    def _list_one(self, path: Path, shown: str) -> None:
        status = path.stat()
        copies, size = ("-", 0) if path.is_dir() else ("1", status.st_size)
        date = time.strftime("%Y-%m-%d %H:%M", time.localtime(status.st_mtime))
        facts = f"{stat.filemode(status.st_mode)}   {copies} {getpass.getuser()} supergroup"
        print(shown if "-C" in self._flags else f"{facts} {size:10} {date} {shown}")

    def _remove(self, path: Path, shown: str) -> None:
        if self._hdfs.own(path) == self._hdfs.root:
            raise OSError("The root cannot be removed")
        if not path.is_dir():
            path.unlink()
        elif self._name == "-rmr" or self._flags & {"-r", "-R"}:
            shutil.rmtree(path)  # which follows no link
        else:
            raise OSError("Is a directory")
        print(f"Deleted {shown}")

    def _transfer(self, words: list[str], target_word: str) -> None:
        is_from_local = self._name in ("-put", "-copyFromLocal")
        is_to_local = self._name in ("-get", "-copyToLocal", "-getmerge")
        guard = Path.absolute if is_to_local else self._hdfs.own
        target = Path(patterns.local(target_word)) if is_to_local else self._hdfs.place(target_word)
        sources = []
        for word in words:
            with self._about(word):
                word = f"file:{patterns.local(word)}" if is_from_local else word
                sources += [Path("-")] if word == "file:-" else self._found(word)
        if self._name == "-getmerge":
            return self._merge(sources, target) if not self._status else None
        if (len(sources) > 1 or target_word.endswith("/")) and not target.is_dir():
            raise OSError("Is not a directory" if target.exists() else "No such file or directory")
        transfer = self._move if self._name == "-mv" else partial(self._copy, guard=guard)
        for source in sources:
            place = target / source.name if target.is_dir() else target
            with self._about(self._shown(place, target_word)):
                if place.resolve().is_relative_to(source.resolve()):
                    raise OSError("It cannot go onto or into itself")
                transfer(source, place)

    def _move(self, source: Path, target: Path) -> None:
        if self._hdfs.own(target).exists():
            raise OSError("File exists")
        self._hdfs.own(source).rename(target)

    def _copy(self, source: Path, target: Path, guard: Callable[[Path], Path]) -> None:
        if source.is_dir():
            guard(target).mkdir(exist_ok=True)
            for child in _children(source):
                self._copy(child, target / child.name, guard)
            return
        if guard(target).exists() and "-f" not in self._flags:
            raise OSError("File exists")
        if source != Path("-") and not source.is_file():
            raise OSError("It is not a regular file")
        with open(0 if source == Path("-") else source, "rb") as old:
            target.unlink(missing_ok=True)  # It may be another name of a file outside.
            with open(target, "wb") as new:
                shutil.copyfileobj(old, new)

    def _merge(self, sources: list[Path], target: Path) -> None:
        files = []
        for path in sources:
            files += _children(path) if path.is_dir() else [path]
        if target.resolve() in files:
            raise OSError("It cannot go onto itself")
        with open(target, "wb") as merged:
            for path in filter(Path.is_file, files):
                with open(path, "rb") as file:
                    shutil.copyfileobj(file, merged)
                    is_skipped = "-skip-empty-file" in self._flags and not file.tell()
                if "-nl" in self._flags and not is_skipped:
                    merged.write(b"\n")
