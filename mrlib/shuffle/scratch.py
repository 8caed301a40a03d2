"""Temporary files for what does not fit in a worker's memory.

A task runs inside `with Scratch(folder) as scratch`.  It is an ExitStack, so whatever the
task enters on it is closed when the task ends.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO


class Scratch(ExitStack):
    """The files have no names, so not even a killed worker leaves them behind."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder = folder
        self._shared: IO[bytes] | None = None

    def new_file(self) -> IO[bytes]:
        """Return a file for the caller to close."""
        import tempfile  # which most tasks never need, and every worker would wait for

        return tempfile.TemporaryFile(dir=self._where())

    def shared_file(self) -> IO[bytes]:
        """Return the one file that lasts as long as the task."""
        if self._shared is None:
            self._shared = self.enter_context(self.new_file())
        return self._shared

    @contextmanager
    def new_folder(self) -> Iterator[str]:
        """Give a folder for a `with` block, which removes it."""
        import tempfile

        folder = tempfile.mkdtemp(dir=self._where())
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _where(self) -> str | None:
        # The job's folder is on the output's disk.  The system's may be in memory.
        return self._folder if os.path.isdir(self._folder) else None
