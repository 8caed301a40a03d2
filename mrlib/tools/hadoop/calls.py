"""What a file command is given: its flags, its paths, and a way to complain.

As on Hadoop, a problem with one path does not stop the others, but makes the exit status 1.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from mrlib.base.errors import ConfigError
from mrlib.base.wording import say
from mrlib.tools.hadoop import patterns
from mrlib.tools.hadoop.hdfs import Hdfs, children

NO_SUCH_FILE = "No such file or directory"


class UsageError(Exception):
    """The command was written wrongly, so nothing is done."""


class Entry(NamedTuple):
    path: Path
    name: str  # as the user would write it

    def children(self) -> list["Entry"]:
        start = "" if self.name == "." else self.name.rstrip("/") + "/"
        return [Entry(child, start + child.name) for child in children(self.path)]

    def can_be_entered(self) -> bool:
        """A link to a folder is not followed, since it may lead back up."""
        return self.path.is_dir() and not self.path.is_symlink()


class Call:
    def __init__(self, hdfs: Hdfs, command: str, flags: set[str], words: list[str]) -> None:
        self.hdfs = hdfs
        self.flags = flags
        self.words = words
        self.status = 0
        self._command = command

    @contextmanager
    def about(self, name: str) -> Iterator[None]:
        """Make an error into a complaint about a path, and go on."""
        try:
            yield
        except BrokenPipeError:  # as in `-cat FILE | head`
            raise
        except (OSError, ConfigError) as error:
            say(f"{self._command[1:]}: `{name}': {getattr(error, 'strerror', None) or error}")
            self.status = 1

    def matches(self, word: str) -> list[Entry]:
        return [Entry(path, self.hdfs.shown(path, word)) for path in self.hdfs.matches(word)]

    def entries(self, words: Iterable[str]) -> Iterator[Entry]:
        """Yield what the words match, and complain of each that matches nothing."""
        for word in words:
            found = []
            with self.about(word):
                found = self.matches(word)
                if not found:
                    raise OSError(NO_SUCH_FILE)
            yield from found

    def for_each(self, act: Callable[[Entry], object]) -> None:
        for entry in self.entries(self.words or ["."]):
            with self.about(entry.name):
                act(entry)

    def destination(self, word: str) -> Entry:
        """A pattern must match just one path.  A plain name need not exist."""
        found = self.matches(word)
        if len(found) > 1:
            raise OSError("Too many matches")
        if found:
            return found[0]
        if patterns.has_wildcards(word):
            raise OSError(NO_SUCH_FILE)
        return Entry(self.hdfs.place(word), word)


def places_for(sources: list[Entry], target: Entry) -> Iterator[tuple[Entry, Entry]]:
    """Yield each source with where it goes: into the target if that is a folder, or else to it."""
    if target.path.is_dir():
        start = "" if target.name == "." else target.name.rstrip("/") + "/"
        for source in sources:
            yield source, Entry(target.path / source.path.name, start + source.path.name)
    elif len(sources) > 1 or target.name.endswith("/") or not target.path.parent.exists():
        raise OSError("Is not a directory" if target.path.exists() else NO_SUCH_FILE)
    elif sources:
        yield sources[0], target


def refuse_into_itself(source: Path, target: Path) -> None:
    if source.is_dir() and target.resolve().is_relative_to(source.resolve()):
        raise OSError("is a subdirectory of itself")
