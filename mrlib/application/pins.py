"""One version of the user's code for a whole job, however its files are edited meanwhile.

The first worker to import a file *pins* it: it leaves a copy in the job's
folder.  Every worker runs that copy, under the file's own name.  Later, --resume
compares the pins with the files to learn what has been edited.

A pin is a folder with three files: `source` is the copy, and `path` and `module` say whose.
"""

import linecache
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple
from zlib import crc32

from mrlib import TOOLKIT
from mrlib.application.inspecting import file_of, is_library
from mrlib.base.names import SCRIPT
from mrlib.base.tracebacks import is_users


class Pin(NamedTuple):
    module: str
    path: str
    source: bytes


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
        if name in TOOLKIT:  # A file of that name only leads to us, as applications/ has one.
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec and type(spec.loader) is SourceFileLoader and is_users(spec.loader.path):
            spec.loader = _Loader(name, spec.loader.path, self)
        return spec

    def compile(self, module: str, path: str) -> CodeType:
        # Never from __pycache__, which misses an edit that keeps a file's size and second.
        source = self.source(module, path)
        code = compile(source, path, "exec", dont_inherit=True)
        # Tracebacks must show the lines that ran.  With no date, the entry is never refreshed.
        lines = decode_source(source).splitlines(keepends=True)
        linecache.cache[path] = len(source), None, lines, path
        return code

    def source(self, module: str, path: str) -> bytes:
        """Return a file's pinned text.  Pin it now, if nobody has."""
        if not self._folder:
            return Path(path).read_bytes()
        if not self._place(path).exists():
            self.add(module, path, Path(path).read_bytes())
        return (self._place(path) / "source").read_bytes()

    def add(self, module: str, path: str, source: bytes) -> None:
        """Write a pin under a hidden name and rename it, so that nobody sees half of one."""
        place = self._place(path)
        draft = place.with_name(f".{os.urandom(6).hex()}")
        draft.mkdir(parents=True)
        (draft / "module").write_bytes(os.fsencode(module))
        (draft / "path").write_bytes(os.fsencode(path))
        (draft / "source").write_bytes(source)
        with suppress(OSError):  # only one worker's rename can succeed
            draft.rename(place)

    def add_loaded(self, modules: Iterable[str]) -> None:
        """Pin those of some modules, which this process has imported, that are the user's."""
        for module in list(modules):
            if not is_library(module) and (path := file_of(module)):
                self.source(SCRIPT if module == "__main__" else module, path)

    def all(self) -> list[Pin]:
        assert self._folder
        pins = []
        for note in sorted(Path(self._folder).glob("[!.]*/module")):  # not the drafts
            module = os.fsdecode(note.read_bytes())
            path = os.fsdecode(note.with_name("path").read_bytes())
            pins.append(Pin(module, path, note.with_name("source").read_bytes()))
        return pins

    def _place(self, path: str) -> Path:
        assert self._folder
        checksum = crc32(os.fsencode(path))  # Two folders may each have a util.py.
        return Path(self._folder, f"{Path(path).stem[:50]}-{checksum:08x}")


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, pins: Pins) -> None:
        super().__init__(name, path)
        self._pins = pins

    def get_code(self, fullname: str) -> CodeType:
        return self._pins.compile(fullname, self.path)
