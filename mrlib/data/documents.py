"""Finding the input's files and naming them."""

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple
from zlib import crc32

from mrlib.base.errors import ConfigError
from mrlib.base.names import TYPED_PAIRS

# What Windows leaves in folders.  macOS's and Jupyter's litter starts with a dot.
_LITTER = ("desktop.ini", "thumbs.db")

_ARCHIVE = re.compile(r"\.(tar(\.\w+)?|tgz|tbz2?|txz|zip|7z|rar)$")
_NOT_TEXT = re.compile(
    r"\.(parquet|orc|avro|feather|xlsx?|ods|docx?|pptx?|pdf|np[yz]|pkl|h5|sqlite3?|zst|lz4"
    r"|png|jpe?g|gif|mp[34]|wav)(\.gz|\.bz2|\.xz)?$"
)


class Document(NamedTuple):
    """One input file."""

    name: str  # its path below the inputs' common folder, with "/"
    path: str
    size: int
    is_typed: bool = False  # it holds batches of pairs: an earlier job's output, or items


def not_text(document: Document) -> str | None:
    """Say what a document's suffix shows it to be, if that is not text, and what to do."""
    if _ARCHIVE.search(document.name.lower()):
        return f"{document.name} is an archive. Unpack it, or use input_format=path"
    if _NOT_TEXT.search(document.name.lower()):
        return f"{document.name} is not text. Convert it, or use input_format=path"
    return None


def checksum_of(path: str) -> int:
    checksum = 0
    with open(path, "rb") as file:
        while block := file.read(2**20):
            checksum = crc32(block, checksum)
    return checksum


def find_documents(
    locations: Iterable[str], output: str, passed_over: list[str] | None = None
) -> list[Document]:
    """List the files at some absolute paths or globs, in input order, each once."""
    locations, passed_over = list(locations), [] if passed_over is None else passed_over
    try:
        roots = [root for location in locations for root in _expand(location, output, passed_over)]
        sizes = dict(file for root in roots for file in _walk(root, output, (), passed_over))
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
        Document(
            path[len(common) :].replace(os.sep, "/"),
            path,
            size,
            os.path.dirname(path).endswith(os.sep + TYPED_PAIRS),
        )
        for path, size in sizes.items()
    ]


def _is_skipped(name: str) -> bool:
    return name.startswith((".", "_")) or name.lower() in _LITTER


def _is_within(path: str, folder: str) -> bool:
    return bool(folder) and PurePath(os.path.realpath(path)).is_relative_to(folder)


def _expand(location: str, output: str, passed_over: list[str]) -> list[str]:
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
    matches = []
    # By parts, since Windows' paths would compare without their case.
    for path in sorted(glob.glob(location, recursive=True), key=lambda path: PurePath(path).parts):
        if sum(map(_is_skipped, PurePath(path).parts)) > asked:
            passed_over.append(path)
        elif not _is_within(path, output):
            matches.append(path)
    if not matches:
        raise ConfigError(f"The input {location} matches no file.")
    return list(map(os.path.normpath, matches))


def _walk(
    path: str, output: str, above: tuple[str, ...], passed_over: list[str]
) -> Iterator[tuple[str, int]]:
    status = os.stat(path)
    if stat.S_ISREG(status.st_mode):
        open(path, "rb").close()  # an unreadable file is refused now, not by a mapper
        yield path, status.st_size
    elif not stat.S_ISDIR(status.st_mode):
        raise ConfigError(f"The input {path} is a pipe or a device. Save its data to a file.")
    elif (real := os.path.realpath(path)) != output and real not in above:
        for name in sorted(os.listdir(path)):
            if _is_skipped(name):
                passed_over.append(os.path.join(path, name))
            else:
                yield from _walk(os.path.join(path, name), output, (*above, real), passed_over)
