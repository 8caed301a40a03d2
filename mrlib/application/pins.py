"""One version of the user's code for a whole job, however its files are edited meanwhile.

The first worker to import a file *pins* it: it leaves a copy in the job's
folder.  Every worker runs that copy, under the file's own name.  Later, --resume
compares the pins with the files to learn what has been edited.

A pin is a folder with two files: `source`, the copy, and `path`, which says whose it is.
"""

import linecache
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType
from typing import Any
from zlib import crc32

from mrlib.base.tracebacks import is_users


class Pins:
    """An import hook for the user's own files.  With no folder, it reads each as it is now."""

    def __init__(self, folder: str | None = None) -> None:
        self._folder = folder

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Within this block, Python asks find_spec() before it searches sys.path itself."""
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> ModuleSpec | None:
        """Find a module as Python would.  If it is the user's, have it read through us."""
        spec = PathFinder.find_spec(name, path, target)
        if spec and type(spec.loader) is SourceFileLoader and is_users(spec.loader.path):
            spec.loader = _Loader(name, spec.loader.path, self)
        return spec

    def compile(self, path: str) -> CodeType:
        # Never from __pycache__, which misses an edit that keeps a file's size and second.
        source = self.source(path)
        code = compile(source, path, "exec", dont_inherit=True)
        # Tracebacks must show the lines that ran.  With no date, the entry is never refreshed.
        lines = decode_source(source).splitlines(keepends=True)
        linecache.cache[path] = len(source), None, lines, path
        return code

    def source(self, path: str) -> bytes:
        """Return a file's pinned text.  Pin it now, if nobody has."""
        if not self._folder:
            return Path(path).read_bytes()
        checksum = crc32(os.fsencode(path))  # Two folders may each have a util.py.
        pin = Path(self._folder, f"{Path(path).stem[:50]}-{checksum:08x}")
        if not pin.exists():
            _make_pin(pin, path)
        return (pin / "source").read_bytes()


def _make_pin(pin: Path, path: str) -> None:
    """Write a pin under a hidden name and rename it, so that nobody sees half of one."""
    source = Path(path).read_bytes()
    draft = pin.with_name(f".{os.urandom(6).hex()}")
    draft.mkdir(parents=True)
    (draft / "path").write_bytes(os.fsencode(path))
    (draft / "source").write_bytes(source)
    with suppress(OSError):  # only one worker's rename can succeed
        draft.rename(pin)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, pins: Pins) -> None:
        super().__init__(name, path)
        self._pins = pins

    def get_code(self, fullname: str) -> CodeType:
        return self._pins.compile(self.path)


def pinned(folder: Path) -> dict[Path, Path]:
    """Return the copies in a folder of pins, by the files that they were made from."""
    copies = {}
    for note in sorted(folder.glob("[!.]*/path")):  # not the drafts
        original = Path(os.fsdecode(note.read_bytes()))
        copies[original] = note.with_name("source")
    return copies
