"""The file commands that copy.

Every file is written under another name, and gets its own only when it is whole.  So after Ctrl-C
or a full disk, the file that was there before is still there.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from mrlib.tools.hadoop import patterns
from mrlib.tools.hadoop.calls import NO_SUCH_FILE, Call, Entry, places_for, refuse_into_itself
from mrlib.tools.hadoop.hdfs import COPYING

STANDARD_INPUT = Entry(Path("/dev/stdin"), "-")

Guard = Callable[[Path], Path]  # It returns a path that may be written, or raises.


def put(call: Call) -> None:
    words, last = _sources_and_target(call)
    with call.about(last):
        target = call.destination(last)
        sources = _local_sources(call, words)
        if STANDARD_INPUT in sources and target.path.is_dir():
            raise OSError("Is a directory")
        _copy_all(call, sources, target, call.hdfs.own)


def get(call: Call) -> None:
    words, last = _sources_and_target(call)
    with call.about(last):
        _copy_all(call, list(call.entries(words)), _local(last), Path.absolute)


def cp(call: Call) -> None:
    words, last = _sources_and_target(call)
    with call.about(last):
        _copy_all(call, list(call.entries(words)), call.destination(last), call.hdfs.own)


def getmerge(call: Call) -> None:
    words, last = _sources_and_target(call)
    files = []
    for entry in call.entries(words):
        inside = entry.children() if entry.path.is_dir() else [entry]
        files += [each.path for each in inside if each.path.is_file()]
    if call.status:
        return
    with call.about(last):
        target = _local(last).path
        if target.exists() and any(map(target.samefile, files)):
            raise OSError("It is one of the files to merge")
        target.parent.mkdir(parents=True, exist_ok=True)
        with _whole_or_not_at_all(target) as merged:
            for file in files:
                _append(file, merged)
                is_skipped = "-skip-empty-file" in call.flags and not file.stat().st_size
                if "-nl" in call.flags and not is_skipped:
                    merged.write(b"\n")


def append_to_file(call: Call) -> None:
    *words, last = call.words
    with call.about(last):
        if not words:
            raise OSError("missing destination argument")
        target = call.hdfs.own(call.destination(last).path)
        sources = _local_sources(call, words)
        if call.status:
            return
        with _whole_or_not_at_all(target) as longer:
            if target.exists():
                _append(target, longer)
            for source in sources:
                _append(source.path, longer)


def _sources_and_target(call: Call) -> tuple[list[str], str]:
    if len(call.words) == 1:
        return call.words, "."
    return call.words[:-1], call.words[-1]


def _local(word: str) -> Entry:
    return Entry(Path(os.path.abspath(patterns.local(word))), word)


def _local_sources(call: Call, words: list[str]) -> list[Entry]:
    """The user's shell has expanded these already, so a file that has the very name is meant."""
    sources = []
    for word in words:
        with call.about(word):
            if word == "-":
                sources.append(STANDARD_INPUT)
            elif os.path.lexists(_local(word).path):
                sources.append(_local(word))
            elif found := call.matches(f"file:{patterns.local(word)}"):
                sources += found
            else:
                raise OSError(NO_SUCH_FILE)
    return sources


def _copy_all(call: Call, sources: list[Entry], target: Entry, guard: Guard) -> None:
    for source, place in places_for(sources, target):
        with call.about(source.name):
            refuse_into_itself(source.path, place.path)
            for each, its_place in list(_plan(source, place, above=())):  # all, before any copy
                with call.about(its_place.name if each.path.exists() else each.name):
                    _copy(each, guard(its_place.path), may_replace="-f" in call.flags)


def _plan(source: Entry, target: Entry, above: tuple[Path, ...]) -> Iterator[tuple[Entry, Entry]]:
    """Yield a source with its target, and then all that is in it.  Links are followed."""
    yield source, target
    if source.path.is_dir():
        real = source.path.resolve()
        if real in above:
            raise OSError(f"{source.name} is a link that leads back up, so the copy would not end")
        for child in source.children():
            place = Entry(target.path / child.path.name, f"{target.name}/{child.path.name}")
            yield from _plan(child, place, (*above, real))


def _copy(source: Entry, target: Path, may_replace: bool) -> None:
    if source.path.is_dir():
        target.mkdir(exist_ok=True)
        return
    if os.path.lexists(target) and not may_replace:
        raise OSError("File exists")
    if source != STANDARD_INPUT and not source.path.is_file():
        raise OSError("It is not a regular file" if source.path.exists() else NO_SUCH_FILE)
    with _whole_or_not_at_all(target) as copy:
        _append(source.path, copy)


def _append(source: Path, target: IO[bytes]) -> None:
    is_standard_input = source == STANDARD_INPUT.path
    with open(0 if is_standard_input else source, "rb", closefd=not is_standard_input) as file:
        shutil.copyfileobj(file, target)


@contextmanager
def _whole_or_not_at_all(path: Path) -> Iterator[IO[bytes]]:
    is_a_stream = path.parent in (Path("/dev"), Path("/dev/fd")) or path.is_fifo()
    if is_a_stream:  # such as /dev/stdout, which no file may replace
        with open(path, "ab") as stream:
            yield stream
        return
    path = path.resolve()
    unfinished = path.with_name(f".{os.urandom(8).hex()}{COPYING}")
    try:
        with open(unfinished, "xb") as file:
            if path.is_file():
                shutil.copymode(path, unfinished)
            yield file
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
