"""The file commands that only read.  Each prints what Hadoop's shell would."""

import bz2
import gzip
import os
import shutil
import stat
import sys
import time
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from mrlib.tools.hadoop.calls import Call, Entry, UsageError

KILOBYTE = 1024

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}


def cat(call: Call) -> None:
    call.for_each(_print)


def _print(entry: Entry) -> None:
    with open(entry.path, "rb") as file:
        shutil.copyfileobj(file, sys.stdout.buffer)


def text(call: Call) -> None:
    call.for_each(_print_decompressed)


def _print_decompressed(entry: Entry) -> None:
    opener = _OPENERS.get(entry.path.suffix, open)
    try:
        with opener(entry.path, "rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
    except (EOFError, zlib.error) as error:
        raise OSError(str(error)) from None


def head(call: Call) -> None:
    call.for_each(partial(_print_a_kilobyte, from_the_end=False))


def tail(call: Call) -> None:
    call.for_each(partial(_print_a_kilobyte, from_the_end=True))


def _print_a_kilobyte(entry: Entry, from_the_end: bool) -> None:
    with open(entry.path, "rb") as file:
        if from_the_end:
            file.seek(max(_size(entry) - KILOBYTE, 0))
        sys.stdout.buffer.write(file.read(KILOBYTE))


def test(call: Call) -> None:
    if len(call.flags) != 1:
        raise UsageError("Only one test flag is allowed" if call.flags else "No test flag given")
    [flag] = call.flags
    answers = [_passes(entry, flag) for entry in call.matches(call.words[0])]
    if not answers or not all(answers):
        call.status = 1


def _passes(entry: Entry, flag: str) -> bool:
    answers = {
        "-e": entry.path.exists(),
        "-d": entry.path.is_dir(),
        "-f": entry.path.is_file(),
        "-s": _size(entry) > 0,
        "-z": _size(entry) == 0,
    }
    return answers[flag]


def ls(call: Call) -> None:
    call.for_each(partial(_list, call))


def _list(call: Call, entry: Entry) -> None:
    if not entry.path.is_dir() or "-d" in call.flags:
        print(_listing(call, entry))
        return
    children = entry.children()
    if "-t" in call.flags:
        children.sort(key=lambda child: -child.path.lstat().st_mtime)
    elif "-S" in call.flags:
        children.sort(key=lambda child: -_size(child))
    if "-r" in call.flags:
        children.reverse()
    if children and not call.flags & {"-R", "-C"}:
        print(f"Found {len(children)} items")
    for child in children:
        print(_listing(call, child))
        if "-R" in call.flags and child.can_be_entered():
            _list(call, child)


def _listing(call: Call, entry: Entry) -> str:
    if "-C" in call.flags:
        return entry.name
    status = os.stat(entry.path, follow_symlinks=entry.path.exists())
    mode = stat.filemode(status.st_mode)
    copies = "-" if entry.path.is_dir() else "1"
    size = _amount(call, _size(entry))
    date = time.strftime("%Y-%m-%d %H:%M", time.localtime(status.st_mtime))
    return f"{mode}   {copies} {call.hdfs.user} supergroup {size:>10} {date} {entry.name}"


def du(call: Call) -> None:
    rows = []
    if "-v" in call.flags:
        rows.append(["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"])

    def measure(entry: Entry) -> None:
        is_listed = entry.path.is_dir() and "-s" not in call.flags
        for each in entry.children() if is_listed else [entry]:
            size = _amount(call, sum(map(_size, _tree(each))))
            rows.append([size, size, each.name])

    call.for_each(measure)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for size, with_replicas, name in rows:
        print(f"{size:{widths[0]}}  {with_replicas:{widths[1]}}  {name}")


def count(call: Call) -> None:
    def print_counts(entry: Entry) -> None:
        tree = list(_tree(entry))
        folders = sum(each.path.is_dir() for each in tree)
        files = _amount(call, len(tree) - folders)
        size = _amount(call, sum(map(_size, tree)))
        print(f"{_amount(call, folders):>12} {files:>12} {size:>18} {entry.name}")

    if "-v" in call.flags:
        print(f"{'DIR_COUNT':>12} {'FILE_COUNT':>12} {'CONTENT_SIZE':>18} PATHNAME")
    call.for_each(print_counts)


def df(call: Call) -> None:
    disk = shutil.disk_usage(call.hdfs.root)
    heading = ["Size", "Used", "Available", "Use%"]
    row = [_amount(call, size) for size in disk] + [f"{disk.used / disk.total:.0%}"]
    widths = [max(map(len, column)) for column in zip(heading, row, strict=True)]
    lines = [("Filesystem", heading)]
    for _ in call.entries(call.words or ["/"]):
        lines.append(("hdfs:///", row))
    for name, cells in lines:
        print(f"{name:10}", *map(str.rjust, cells, widths), sep="  ")


def _tree(entry: Entry) -> Iterator[Entry]:
    yield entry
    if entry.can_be_entered():
        for child in entry.children():
            yield from _tree(child)


def _size(entry: Entry) -> int:
    """In HDFS, a folder's own size is 0."""
    return entry.path.stat().st_size if entry.path.is_file() else 0


def _amount(call: Call, number: int) -> str:
    """With -h, write 5000 as 4.9 K, and 2048 as 2 K."""
    if "-h" in call.flags:
        for power, letter in (5, "P"), (4, "T"), (3, "G"), (2, "M"), (1, "K"):
            units, rest = divmod(number, KILOBYTE**power)
            if units:
                return f"{number / KILOBYTE**power:.1f} {letter}" if rest else f"{units} {letter}"
    return str(number)
