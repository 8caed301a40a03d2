"""Finding the input's files, and naming them.

The user gives *locations*: files, folders and globs.  They become documents in three steps:

    location --expand--> the paths that it matches --walk--> files --name--> documents

As in Hadoop, a folder or a wildcard passes over the names that start with . or _.  It
also leaves out the job's own output, or a second run would read the answer of the first.
"""

import glob
import json
import os
import re
import stat
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import PurePath
from typing import NamedTuple
from zlib import crc32

from mrlib.base.errors import ConfigError, plural
from mrlib.base.names import MANIFEST, RECORD, SUCCESS, TYPED_PAIRS, part_name

# What Windows leaves in folders.  macOS's and Jupyter's litter starts with a dot.
_WINDOWS_LITTER = ("desktop.ini", "thumbs.db")

# Names that start with _, and that nobody means as input.
_MARKERS = [SUCCESS, RECORD, "_*.failed"]  # our own
_MARKERS += ["_logs", "_temporary", "_partition.lst"]  # Hadoop's
_MARKERS += ["_metadata", "_common_metadata", "_spark_metadata"]  # Spark's
_MARKERS += ["_started_*", "_committed_*", "__MACOSX", "__pycache__"]  # other programs'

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


def find_documents(
    locations: Iterable[str], output: str, passed_over: list[str] | None = None
) -> list[Document]:
    """List the files at some absolute paths or globs, in input order, each once.

    The files and folders that were left out for their names are added to `passed_over`.
    """
    locations = list(locations)
    search = _Search(output)
    roots: list[str] = []
    try:
        for location in locations:
            roots += search.expand(location)
        for root in roots:
            search.walk(root)
    except OSError as error:
        raise ConfigError(f"Cannot read the input {error.filename}: {error.strerror}.") from None
    if not search.sizes:
        raise ConfigError(f"The input {', '.join(locations)} holds no files. {_WHAT_IS_SKIPPED}")
    if passed_over is not None:
        passed_over += search.never_read()

    common_folder = _common_folder(roots)
    documents = []
    for path, size in search.sizes.items():
        name = path[len(common_folder) :].replace(os.sep, "/")
        is_typed = os.path.dirname(path).endswith(os.sep + TYPED_PAIRS)
        documents.append(Document(name, path, size, is_typed))
    return documents


_WHAT_IS_SKIPPED = "(Names that start with . or _ are skipped, and so is the output folder.)"


class _Search:
    """The files that have been found so far, and those that have been passed over."""

    def __init__(self, output: str) -> None:
        self.sizes: dict[str, int] = {}  # by path, in input order
        self._passed_over: list[str] = []
        self._output = output if os.path.exists(output) else None

    def expand(self, location: str) -> list[str]:
        """Return the files and folders that a location names."""
        if os.path.lexists(location):
            # A chained job may replace the pairs that it reads, because they are an earlier job's.
            if self._is_in_output(location) and not location.endswith(TYPED_PAIRS):
                raise ConfigError(
                    f"The input {location} is in the output folder, which the job would replace. "
                    "Choose another output."
                )
            return [location]
        if glob.escape(location) == location:  # it has no wildcard
            raise ConfigError(f"The input {location} does not exist.")

        paths = glob.glob(location, recursive=True)
        paths.sort(key=lambda path: PurePath(path).parts)  # whole paths ignore case on Windows
        matches = []
        for path in paths:
            if self._is_in_output(path):
                continue
            if skipped := _skipped_by_wildcard(path, location):
                self._passed_over.append(skipped)
            else:
                matches.append(os.path.normpath(path))
        if not matches:
            hint = f" {_WHAT_IS_SKIPPED}" if paths else ""
            raise ConfigError(f"The input {location} matches no file.{hint}")
        return matches

    def walk(self, path: str, folders_above: tuple[str, ...] = ()) -> None:
        """Note a file, or all the files in and below a folder."""
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            open(path, "rb").close()  # an unreadable file is refused now, not by a mapper
            self.sizes[path] = status.st_size
            return
        if not stat.S_ISDIR(status.st_mode):
            raise ConfigError(f"The input {path} is a pipe or a device. Save its data to a file.")

        real_path = os.path.realpath(path)
        is_circle = real_path in folders_above  # a link has led back up
        if is_circle or self._is_output(path):
            return
        _refuse_an_output_without_text(path)
        for name in sorted(os.listdir(path)):
            entry = os.path.join(path, name)
            if not _is_skipped(name):
                self.walk(entry, (*folders_above, real_path))
            elif not self._is_output(entry):
                self._passed_over.append(entry)

    def never_read(self) -> list[str]:
        """Return what was passed over, each once, unless another location asked for it."""
        read = set()
        for path in self.sizes:
            while path not in read:  # the file, and each folder above it
                read.add(path)
                path = os.path.dirname(path)
        return [path for path in dict.fromkeys(self._passed_over) if path not in read]

    def _is_output(self, path: str) -> bool:
        if self._output is None or not os.path.isdir(path):
            return False
        # Only the disk knows whether Data and data are one folder.
        return os.path.samefile(path, self._output)

    def _is_in_output(self, path: str) -> bool:
        if self._output is None:
            return False
        real_path = PurePath(os.path.realpath(path))
        candidates = [real_path, *real_path.parents]
        return any(self._is_output(str(candidate)) for candidate in candidates)


def _refuse_an_output_without_text(folder: str) -> None:
    """It would seem to be empty."""
    first_part = part_name(0)
    has_pairs = os.path.exists(os.path.join(folder, TYPED_PAIRS, first_part))
    if has_pairs and os.path.exists(os.path.join(folder, MANIFEST)):
        with open(os.path.join(folder, MANIFEST), "rb") as file:
            has_text = json.load(file).get("has_text", True)
        if not has_text:
            raise ConfigError(
                f"The input {folder} was written with output_format=pairs, so it has no text to "
                "read. From Python, pass JobResult(folder) as the input."
            )


def _is_skipped(name: str) -> bool:
    return name.startswith((".", "_")) or name.lower() in _WINDOWS_LITTER


def _skipped_by_wildcard(path: str, pattern: str) -> str | None:
    """Return the path as far as the name for which it is left out, if it is left out.

    A wildcard skips what a folder skips, unless the pattern asks for such names, as `_*` does.
    """
    asked_for = [part for part in PurePath(pattern).parts if _is_skipped(part)]
    parts = PurePath(path).parts
    for depth, name in enumerate(parts, 1):
        if not _is_skipped(name):
            continue
        asking = [part for part in asked_for if fnmatch(name, part)]
        if not asking:
            return os.path.join(*parts[:depth])
        asked_for.remove(asking[0])  # each part of the pattern stands for one name
    return None


def _common_folder(roots: list[str]) -> str:
    """Return the folder that holds all of these, with a separator at its end."""
    folders = [root if os.path.isdir(root) else os.path.dirname(root) for root in roots]
    try:
        return os.path.join(os.path.commonpath(folders), "")
    except ValueError:  # they are on different drives
        return ""


def passed_over_warning(passed_over: Iterable[str]) -> str | None:
    """Return a warning if what find_documents() passed over may be data, as _DSC2.jpg is."""
    missed = [path for path in passed_over if _may_be_data(os.path.basename(path))]
    if not missed:
        return None
    warning = f"{missed[0]} is left out of the input, because its name starts with _."
    if len(missed) > 1:
        warning += f" The same goes for {plural(len(missed) - 1, 'other name')}; -v lists them."
    pattern = os.path.join(glob.escape(os.path.dirname(missed[0])), "_*")
    return f"{warning} To read such a file, add its path to input, or a pattern like {pattern}"


def _may_be_data(name: str) -> bool:
    is_marker = any(fnmatch(name, marker) for marker in _MARKERS)
    return name.startswith("_") and not is_marker


def not_text(document: Document) -> str | None:
    """Say what a document's suffix shows it to be, if that is not text, and what to do."""
    if _ARCHIVE.search(document.name.lower()):
        return f"{document.name} is an archive. Unpack it, or use input_format=path"
    if _NOT_TEXT.search(document.name.lower()):
        return f"{document.name} is not text. Convert it, or use input_format=path"
    return None


def checksum_of(path: str) -> int:
    """Return a file's CRC-32."""
    checksum = 0
    with open(path, "rb") as file:
        while block := file.read(2**20):
            checksum = crc32(block, checksum)
    return checksum
