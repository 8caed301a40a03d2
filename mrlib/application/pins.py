"""One version of the user's code for a whole job, however its files are edited meanwhile.

The first worker to import a file *pins* it: it leaves a copy in the job's folder, as
MODULE/source.  Every worker runs that copy, under the file's own name.  Later, --resume
compares the pins with the files to learn what has been edited.
"""

import linecache
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from mrlib import TOOLKIT
from mrlib.base.owners import is_users


class Pins:
    """An import hook for the user's own files.  With no folder, it reads each as it is now."""

    def __init__(self, folder: str = "") -> None:
        self._folder = folder
        # A worker sets this, to do something before and after each import of a user's module.
        self.around_import: Callable[[str], AbstractContextManager[object]] = nullcontext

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
        pin = Path(self._folder, module)
        if not pin.exists():  # It is written under a hidden name, so that nobody sees half of it.
            draft = pin.with_name(f".{os.urandom(6).hex()}")
            draft.mkdir(parents=True)
            (draft / "source").write_bytes(Path(path).read_bytes())
            with suppress(OSError):  # only one worker's rename can succeed
                draft.rename(pin)
        return (pin / "source").read_bytes()


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, pins: Pins) -> None:
        super().__init__(name, path)
        self._pins = pins

    def get_code(self, fullname: str) -> CodeType:
        return self._pins.compile(fullname, self.path)

    def exec_module(self, module: ModuleType) -> None:
        with self._pins.around_import(self.name):
            super().exec_module(module)
