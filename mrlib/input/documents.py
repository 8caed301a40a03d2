"""Finding the input's files, and naming them.

The user gives *locations*: files, folders and globs.  They become documents in three steps:

    location --expand--> the paths that it matches --walk--> files --name--> documents

A folder or a wildcard passes over litter: hidden files, editors' backups, and markers such as
_SUCCESS.  It also leaves out the job's own output, or a second run would read the first's answer.
"""

import glob
import json
import os
import re
import stat
from collections.abc import Callable, Iterable
from fnmatch import fnmatch
from pathlib import PurePath
from typing import NamedTuple
from zlib import crc32

from mrlib.base.errors import ConfigError
from mrlib.base.names import MANIFEST, RECORD, SUCCESS, TYPED_PAIRS, part_name

COMPRESSED = ".gz", ".bgz", ".bz2", ".xz"

# What Windows leaves in folders.  macOS's and Jupyter's litter starts with a dot.
_WINDOWS_LITTER = ("desktop.ini", "thumbs.db")

# Names that start with _, and that nobody means as input.
_MARKERS = [SUCCESS, RECORD, "_*.failed"]  # our own
_MARKERS += ["_logs", "_temporary", "_partition.lst"]  # Hadoop's
_MARKERS += ["_metadata", "_common_metadata", "_spark_metadata"]  # Spark's
_MARKERS += ["_started_*", "_committed_*", "__MACOSX", "__pycache__"]  # other programs'

_ARCHIVE = re.compile(
    r"\.(tar(\.\w+)?|tgz|tbz2?|txz|zip|7z|rar|zstd?|lz4|lzo|lzma|lzo_deflate|deflate|snappy|sz|br|z)$"
)
_NOT_TEXT = re.compile(
    r"\.(parquet|orc|avro|feather|xlsx?|ods|docx?|pptx?|pdf|np[yz]|pkl|h5|sqlite3?"
    r"|png|jpe?g|gif|mp[34]|wav)(\.b?gz|\.bz2|\.xz)?$"
)


class Document(NamedTuple):
    """One input file."""

    name: str  # its path below the inputs' common folder, with "/"
    path: str
    size: int
    is_typed: bool = False  # it holds batches of pairs: an earlier job's output, or items


def is_marker(name: str) -> bool:
    return name.startswith("_") and any(fnmatch(name, marker) for marker in _MARKERS)


def is_litter(name: str) -> bool:
    is_a_backup = name.endswith("~") or fnmatch(name, "#*#") or name.startswith("~$")
    return name.startswith(".") or is_a_backup or is_marker(name) or name.lower() in _WINDOWS_LITTER


def find_documents(
    locations: Iterable[str],
    output: str,
    passed_over: list[str] | None = None,
    is_skipped: Callable[[str], bool] = is_litter,
) -> list[Document]:
    """List the files at some absolute paths or globs, in input order, each once.

    The files and folders that were left out for their names are added to `passed_over`.
    """
    locations = list(locations)
    search = _Search(output, is_skipped)
    roots: list[str] = []
    try:
        for location in locations:
            matches = search.expand(location)
            roots += matches
            files = []
            for match in matches:
                files += search.walk(match)
            _refuse_parts_among_files(location, files)
    except RecursionError:
        raise ConfigError(f"The folders of {location} are nested too deeply to read.") from None
    except OSError as error:
        raise ConfigError(f"Cannot read the input {error.filename}: {error.strerror}.") from None
    if not search.sizes:
        raise ConfigError(f"The input {', '.join(locations)} holds no files. {_WHAT_IS_SKIPPED}")
    if passed_over is not None:
        passed_over += [path for path in search.passed_over if path not in search.sizes]

    common_folder = _common_folder(roots)
    documents = []
    for path, size in search.sizes.items():
        name = path[len(common_folder) :].replace(os.sep, "/")
        is_typed = os.path.dirname(path).endswith(os.sep + TYPED_PAIRS)
        documents.append(Document(name, path, size, is_typed))
    return documents


_WHAT_IS_SKIPPED = "(Hidden files, backups, markers and the output folder are skipped.)"


class _Search:
    """The files that have been found so far, and those that have been passed over."""

    def __init__(self, output: str, is_skipped: Callable[[str], bool]) -> None:
        self.sizes: dict[str, int] = {}  # by path, in input order
        self.passed_over: list[str] = []
        self._is_skipped = is_skipped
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
            if skipped := _skipped_by_wildcard(path, location, self._is_skipped):
                self.passed_over.append(skipped)
            else:
                matches.append(os.path.normpath(path))
        if not matches:
            hint = f" {_WHAT_IS_SKIPPED}" if paths else ""
            raise ConfigError(f"The input {location} matches no file.{hint}")
        return matches

    def walk(self, path: str, folders_above: tuple[os.stat_result, ...] = ()) -> list[str]:
        """Note a file, or all the files in and below a folder, and return their paths."""
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            open(path, "rb").close()  # an unreadable file is refused now, not by a mapper
            self.sizes[path] = status.st_size
            return [path]
        if not stat.S_ISDIR(status.st_mode):
            raise ConfigError(f"The input {path} is a pipe or a device. Save its data to a file.")
        is_circle = any(os.path.samestat(status, above) for above in folders_above)
        if is_circle or self._is_output(path):  # A link may lead back up.
            return []
        _refuse_an_output_without_text(path)
        files = []
        for name in sorted(os.listdir(path)):
            entry = os.path.join(path, name)
            if not self._is_skipped(name):
                files += self.walk(entry, (*folders_above, status))
            elif not self._is_output(entry):
                self.passed_over.append(entry)
        return files

    def _is_output(self, path: str) -> bool:
        if self._output is None or not os.path.isdir(path):
            return False
        # Only the disk knows whether Data and data are one folder.
        return os.path.samefile(path, self._output)

    def _is_in_output(self, path: str) -> bool:
        if self._output is None:
            return False
        real_path = PurePath(os.path.realpath(path))
        candidates = map(str, [real_path, *real_path.parents])
        return any(map(self._is_output, candidates))


def _refuse_parts_among_files(location: str, files: list[str]) -> None:
    """An earlier job may have written its output beside its input.  Is it input now?"""
    parts = [file for file in files if re.fullmatch(r"part-\d+", os.path.basename(file))]
    folders = dict.fromkeys(map(os.path.dirname, parts))
    outputs = [folder for folder in folders if os.path.exists(os.path.join(folder, SUCCESS))]
    others = [file for file in files if os.path.dirname(file) not in outputs]
    if not outputs or not others:
        return
    without = ",".join(dict.fromkeys(map(_glob_for, others)))
    of_the_jobs = ",".join(os.path.join(glob.escape(folder), "part-*") for folder in outputs)
    raise ConfigError(
        f"The input {location} holds files, and also {outputs[0]}, which a job wrote. "
        f"For the files alone, write\n    input={without}\n"
        f"For that job's parts too, write\n    input={without},{of_the_jobs}"
    )


def _glob_for(file: str) -> str:
    """Return a pattern for the files of its kind in its folder."""
    _, suffix = os.path.splitext(file)
    if not suffix:
        return glob.escape(file)
    return os.path.join(glob.escape(os.path.dirname(file)), "*" + glob.escape(suffix))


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


def _skipped_by_wildcard(path: str, pattern: str, is_skipped: Callable[[str], bool]) -> str | None:
    """Return the path as far as the name for which it is left out, if it is left out.

    A wildcard skips what a folder skips, unless the pattern asks for such names, as `*~` does.
    """
    asked_for = [part for part in PurePath(pattern).parts if is_skipped(part)]
    parts = PurePath(path).parts
    for depth, name in enumerate(parts, 1):
        if not is_skipped(name):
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


def not_text(document: Document) -> str | None:
    """Say why a document's suffix shows that it cannot be read as text, and what to do."""
    name = document.name
    by_hand = "In a Python job, `map` can open it itself, with input_format=path."
    if _ARCHIVE.search(name.lower()):
        return f"{name} is an archive, or is compressed in another way. Unpack it. {by_hand}"
    if _NOT_TEXT.search(name.lower()):
        return f"{name} is not text. Convert it. {by_hand}"
    if name.lower().endswith(COMPRESSED) and not document.size:
        return f"{name} has 0 bytes, which no compressed file has."
    return None


def checksum_of(path: str) -> int:
    """Return a file's CRC-32."""
    checksum = 0
    with open(path, "rb") as file:
        while block := file.read(2**20):
            checksum = crc32(block, checksum)
    return checksum
