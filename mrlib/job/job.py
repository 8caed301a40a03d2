"""A job that is ready to run, and the items that may be its input.

config.py makes a Job from what the user said, and the master runs it.  Workers read
only files, so items are written to one, as typed pairs like those of an earlier job.
"""

import threading
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mrlib.application.methods import Application
from mrlib.application.pipelines import Pipeline
from mrlib.base.errors import ConfigError, ContractError
from mrlib.base.kinds import OutputFormat
from mrlib.base.options import Options
from mrlib.base.wording import brief
from mrlib.engines.head_start import HASH_SEED


class Items:
    """Python objects as a job's input.  They are read once, into a temporary file."""

    def __init__(self, iterable: Iterable[Any]) -> None:
        import tempfile

        from mrlib.output.parts import render

        if isinstance(iterable, str | bytes) or not isinstance(iterable, Iterable):
            raise ConfigError(f"items takes a list or another iterable, not {brief(iterable)}.")
        _refuse_what_iterates_over_names(iterable)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._count = 0
        try:
            for block in render(enumerate(iterable), OutputFormat.PAIRS):
                self._file.write(block.typed)
                self._count += block.pairs
        except ContractError as error:
            raise ConfigError(
                f"The item {error}. Make each item a dict, a plain tuple, or an object of a class "
                "at a file's top level. For a data frame's rows, frame.to_dict('records') does."
            ) from None

    def _save(self, path: Path) -> None:
        """Copy the items to a file that a job's workers can open."""
        import shutil

        with _saving, open(path, "wb") as file:
            self._file.seek(0)
            shutil.copyfileobj(self._file, file)

    def __repr__(self) -> str:
        return f"<{self._count:,} items>"


_saving = threading.Lock()  # Two jobs may share their items, and a file has one position.


def _refuse_what_iterates_over_names(iterable: object) -> None:
    kind = type(iterable)
    if isinstance(iterable, Mapping):
        raise ConfigError(
            "MapReduce.items() was given a dict. For its keys and values, write "
            "MapReduce.items(data.items()). For its keys alone, write data.keys()."
        )
    if hasattr(kind, "columns") and hasattr(kind, "to_dict"):  # without importing pandas
        raise ConfigError(
            "MapReduce.items() was given a data frame. For its rows, write "
            'MapReduce.items(frame.to_dict("records")). For its column names, write frame.columns.'
        )


class Job(NamedTuple):
    """All that a run needs.  Its options have been checked, and its paths are absolute."""

    options: Options
    application: Application | Pipeline
    inputs: tuple[str | Items, ...]  # absolute paths, globs or items
    params: Mapping[str, Any]
    files: Mapping[str, str]  # side files' paths, by name
    output: Path  # options.output, unless it is temporary
    command: tuple[str, ...] = ()  # that would run it again, if it came from the command line
    hash_seed: str = HASH_SEED
    is_verbose: bool = False  # a trace then shows the private fields too

    @property
    def is_temporary(self) -> bool:
        """Tell whether nothing of it need last: it is a trial, or was given no output."""
        return str(self.output) != self.options.output
