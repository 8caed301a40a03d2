"""What a string in a job's code may name: a file, a folder, or environment variables.

A job may hand a name to a library in C, to a Pool or to another program, and then nobody hears
what is done with it.  But the name is nearly always written in the code.  So each string is
looked up, whatever it was meant as.  --resume compares what is found, and a cluster is sent
the environment variables.
"""

import os
import re
import stat
from collections.abc import Iterable
from zlib import crc32

from mrlib.base.names import is_beside_an_output
from mrlib.input.documents import checksum_of

LARGE = 8 * 2**20  # A larger file is known by its size and its dates, so that none is read twice.
LONGEST_NAME = 1000  # A longer string is taken for data.
SHORTEST_START = 3  # of a variable's name.  With "A", a cluster would be sent AWS's secrets.

_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]+\.\w+")
_VARIABLE = re.compile(r"\$\{?(\w+)")


def possible_names(strings: Iterable[str]) -> set[str]:
    """A string with no letter in it, such as "." or "/", is nearly always punctuation."""
    names = set()
    for text in strings:
        if len(text) <= LONGEST_NAME and "\0" not in text and any(map(str.isalpha, text)):
            names.add(text)
    return names


def with_their_words(strings: Iterable[str]) -> set[str]:
    """Add the names inside "cat rates.txt", "sqlite:///rates.db" or "$HOME/rates"."""
    names = possible_names(strings)
    for text in list(names):
        names.update(_FILE_NAME.findall(text.replace(":///", " ")))
        names.update(_VARIABLE.findall(text))
    return names


def environment_named(strings: Iterable[str]) -> dict[str, str]:
    """Return the variables whose names are among the strings, or start with one, as "RATE_"."""
    names = set(strings)
    if os.name == "nt":  # where the letter case of a variable's name does not matter
        names = {name.upper() for name in names}
    found = {}
    for variable, value in os.environ.items():
        starts = {variable[:end] for end in range(SHORTEST_START, len(variable))}
        if variable in names or starts & names:
            found[variable] = value
    return found


def signature_of_file(path: str) -> str | None:
    """Return a text that changes when a file does, or None if it is no regular file."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # To read a device or a pipe might never end.
            return None
        signature = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if status.st_size <= LARGE:
            signature = f"{status.st_size} {checksum_of(path)}"
        # SQLite may keep a database's latest changes in a second file.
        if os.path.isfile(f"{path}-wal") and os.path.getsize(f"{path}-wal"):
            signature += f" {signature_of_file(f'{path}-wal')}"
        return signature
    except (OSError, ValueError):
        return None


def listing_of(folder: str) -> dict[str, int] | None:
    """Return a number for each name in a folder, or None if it is no folder."""
    try:
        with os.scandir(folder) as entries:
            return {entry.name: _stamp(entry) for entry in entries if not _is_a_jobs(entry.name)}
    except (OSError, ValueError):
        return None


def _stamp(entry: os.DirEntry[str]) -> int:
    if not entry.is_file() or entry.name.endswith(".py"):  # Source is compared in another way.
        return 0
    status = entry.stat()
    return crc32(f"{status.st_size} {status.st_mtime_ns}".encode()) >> 1  # so XML-RPC can carry it


def _is_a_jobs(name: str) -> bool:
    return is_beside_an_output(name) or name == "__pycache__"
