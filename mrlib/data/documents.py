"""Finding the input's files and naming them."""

import glob
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from mrlib.errors import ConfigError

# Below an output folder: the pairs with their types, which a later job can read.
TYPED_PAIRS = os.path.join("_job", "pairs")


class Document(NamedTuple):
    """One input file."""

    name: str  # its path below the inputs' common folder, with "/"
    path: str
    size: int

    @property
    def is_typed(self) -> bool:
        return os.path.dirname(self.path).endswith(os.sep + TYPED_PAIRS)


def find_documents(locations: Iterable[str], output: str) -> list[Document]:
    """List the files at some absolute paths or globs, in input order, each once."""
    locations = list(locations)
    try:
        roots = [root for location in locations for root in _expand(location, output)]
        sizes = dict(file for root in roots for file in _walk(root, output, ()))
    except OSError as error:
        raise ConfigError(f"Cannot read the input {error.filename}: {error.strerror}.") from None
    if not sizes:
        raise ConfigError(
            f"The input {', '.join(locations)} holds no files. (Names that start with . or _ "
            "are skipped, and so is the output folder.)"
        )
    folders = [root if os.path.isdir(root) else os.path.dirname(root) for root in roots]
    try:
        common = os.path.join(os.path.commonpath(folders), "")
    except ValueError:  # they are on different drives
        common = ""
    return [
        Document(path[len(common) :].replace(os.sep, "/"), path, size)
        for path, size in sizes.items()
    ]


def _is_skipped(name: str) -> bool:
    return name.startswith((".", "_"))


def _is_within(path: str, folder: str) -> bool:
    return bool(folder) and PurePath(os.path.realpath(path)).is_relative_to(folder)


def _expand(location: str, output: str) -> list[str]:
    if os.path.lexists(location):
        # A job may replace the result that it reads, because that is an earlier job's.
        if _is_within(location, output) and not location.endswith(TYPED_PAIRS):
            raise ConfigError(
                f"The input {location} is in the output folder, which the job would replace. "
                "Choose another output."
            )
        return [location]
    if glob.escape(location) == location:
        raise ConfigError(f"The input {location} does not exist.")
    # A wildcard skips what a folder skips, unless the pattern asks for such names.
    asked = sum(map(_is_skipped, PurePath(location).parts))
    matches = [
        path
        for path in sorted(glob.glob(location, recursive=True), key=PurePath)
        if sum(map(_is_skipped, PurePath(path).parts)) <= asked and not _is_within(path, output)
    ]
    if not matches:
        raise ConfigError(f"The input {location} matches no file.")
    return list(map(os.path.normpath, matches))


def _walk(path: str, output: str, above: tuple[str, ...]) -> Iterator[tuple[str, int]]:
    status = os.stat(path)
    if stat.S_ISREG(status.st_mode):
        open(path, "rb").close()  # an unreadable file is refused now, not by a mapper
        yield path, status.st_size
    elif not stat.S_ISDIR(status.st_mode):
        raise ConfigError(f"The input {path} is a pipe or a device. Save its data to a file.")
    elif (real := os.path.realpath(path)) != output and real not in above:
        for name in sorted(os.listdir(path)):
            if not _is_skipped(name):
                yield from _walk(os.path.join(path, name), output, (*above, real))
