"""What a task has opened or listed besides its input, for --resume.

The audit hook (audit.py) tells us of each.  We note the path, with a *signature* of what is
there.  The notes go into the journal with the task's reply, and resume/outside.py makes the
signatures again.  What a task has made itself does not count.
"""

import os
from collections.abc import Collection
from dataclasses import dataclass, field

from mrlib.application import audit
from mrlib.application.audit import Access, Act
from mrlib.base.owners import is_users
from mrlib.base.progress import NOTHING, Progress
from mrlib.shipping.lookups import listing_of, signature_of_file

MOST_PATHS = 4000  # with the names in the folders.  A task that needs more cannot be compared.


@dataclass
class Reads:
    """One task's notes, as they are in its reply."""

    is_whole: bool = False  # Otherwise nobody listened, or there was too much.
    folder: str = ""  # where its relative paths started, if it has read anything
    files: dict[str, str] = field(default_factory=dict)  # the signature of each, or "" for none
    listings: dict[str, dict[str, int]] = field(default_factory=dict)  # of folders
    written: dict[str, bool] = field(default_factory=dict)  # a set, which XML-RPC does not have


class Listener:
    def __init__(self, side_files: Collection[str], progress: Progress, maps_paths: bool) -> None:
        self.reads = Reads(is_whole=True)
        self._folder = os.getcwd()
        self._side_files = side_files  # which the job itself compares
        self._progress = progress
        self._maps_paths = maps_paths
        self._names_listed = 0

    def __call__(self, access: Access) -> None:
        reads = self.reads
        if reads.is_whole and self._may_count(access.path):
            self._note(access.act, access.path)
            if reads.files or reads.listings:
                reads.folder = self._folder
            if len(reads.files) + len(reads.written) + self._names_listed > MOST_PATHS:
                self.reads = Reads(is_whole=False)

    def _may_count(self, path: str) -> bool:
        if path in self.reads.files or path in self.reads.listings or path in self._side_files:
            return False
        if not is_users(path) or path.startswith(("/proc/", "/sys/", "/dev/")):
            return False
        return not self._is_the_record(path)

    def _is_the_record(self, path: str) -> bool:
        """With input_format=path, `map` opens a file that its split stands for already."""
        record = self._progress.item
        if not self._maps_paths or self._progress.method != "map" or record is NOTHING:
            return False
        _line, _key, value = record
        return path == str(value)

    def _note(self, act: Act, path: str) -> None:
        reads = self.reads
        if act is Act.REMOVE:  # A task may use a temporary file for each record.
            reads.written.pop(path, None)
        elif act in (Act.WRITE, Act.EMPTY):
            if not audit.was_made_here(os.path.dirname(path)):  # That folder stands for it.
                reads.written[path] = True
        elif path in reads.written or audit.was_made_here(path):
            pass
        elif act is Act.LIST:
            reads.listings[path] = listing_of(path) or {}
            self._names_listed += 1 + len(reads.listings[path])
        else:
            source = _source_of(path)
            reads.files[source] = signature_of_file(source) or ""


def _source_of(path: str) -> str:
    """A module that is loaded from its path may be read as bytecode, which stands for its file."""
    folder, name = os.path.split(path)
    if os.path.basename(folder) != "__pycache__":
        return path
    return os.path.join(os.path.dirname(folder), name.partition(".")[0] + ".py")
