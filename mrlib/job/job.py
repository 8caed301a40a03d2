"""A job that is ready to run, and the items that may be its input."""

import threading
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mrlib.application.methods import Application
from mrlib.application.pipelines import Pipeline
from mrlib.base.errors import ConfigError, ContractError, brief
from mrlib.base.options import Options
from mrlib.data.output import render


class Items:
    """Python objects as a job's input.  They are read once, into a temporary file."""

    def __init__(self, iterable: Iterable[Any]) -> None:
        import tempfile

        if isinstance(iterable, str | bytes) or not isinstance(iterable, Iterable):
            raise ConfigError(f"items takes a list or another iterable, not {brief(iterable)}.")
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._count = 0
        try:
            for block in render(enumerate(iterable), "pairs"):
                self._file.write(block.typed)
                self._count += block.pairs
        except ContractError as error:
            raise ConfigError(f"The item {error}") from None

    def _save(self, path: Path) -> None:
        import shutil

        with _saving, open(path, "wb") as file:
            self._file.seek(0)
            shutil.copyfileobj(self._file, file)

    def __repr__(self) -> str:
        return f"<{self._count:,} items>"


_saving = threading.Lock()  # two jobs may share their items


class Job(NamedTuple):
    options: Options
    application: Application | Pipeline
    inputs: tuple[str | Items, ...]  # absolute paths, globs or items
    params: Mapping[str, Any]
    files: Mapping[str, str]  # side files' paths, by name
    output: Path  # options.output, unless it is temporary
    command: tuple[str, ...] = ()  # that would run it again, if it came from the command line
    hash_seed: str = "0"  # one for all workers, so that every attempt orders its sets alike
    is_verbose: bool = False  # a trace then shows the private fields too

    @property
    def is_temporary(self) -> bool:
        """Tell whether nothing of it need last: it is a trial, or was given no output."""
        return str(self.output) != self.options.output
