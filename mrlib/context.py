"""What a running attempt knows about itself: where it is, and what it has counted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from mrlib.api import Pair
from mrlib.data.formats import Lines, Record, format_of
from mrlib.data.text import Piece, name_lines
from mrlib.errors import MapReduceError, brief
from mrlib.model import Job, Task, worker_name


class Context(ExitStack):
    """The task's loops keep this current.  Errors and heartbeats read it."""

    def __init__(self, job: Job, task: Task) -> None:
        super().__init__()
        self.options = job.options
        self.phase = task.phase
        self.index = task.index
        self.counters: dict[str, float] = {}
        self.notes: defaultdict[str, list[Any]] = defaultdict(list)

        # Where the attempt is.
        self.step = "loading the application"
        self.record: Record = (0, None, None)  # in map
        self.key: Any = None  # in combine, partition and reduce
        self.pairs: Iterable[Pair] = ()  # what the step returned: maybe a paused generator
        self.format: Lines

        # How far it has come.  A change in any of these is progress.
        self.records = 0  # consumed by map, or keys consumed by reduce
        self.done = 0  # bytes of input
        self.chores = 0  # other work, which consumes no input

        self._folder = job.folder
        self._scratch: IO[bytes] | None = None

    def read(self, piece: Piece, file: IO[bytes]) -> Iterable[Record]:
        """Return the records of a piece, from a file that is positioned at its start."""
        self.format = format_of(piece.document, self.options)
        metered: Any = _Metered(file, self)
        return self.format.read(metered, piece, self._reject)

    def advance(self, size: int = 0) -> None:
        self.done += size
        self.chores += 1

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Return to the present step after others.  After an error, stay where it happened."""
        step, pairs = self.step, self.pairs
        yield
        self.step, self.pairs = step, pairs

    def temporary_file(self) -> IO[bytes]:
        """Open a file that has no name, so not even a killed worker leaves it behind."""
        import tempfile

        # The job's folder is on the output's disk.  The system's may be in memory.
        return tempfile.TemporaryFile(dir=self._folder if self._folder.is_dir() else None)

    def scratch(self) -> IO[bytes]:
        """Return the attempt's one file for what does not fit in memory."""
        if self._scratch is None:
            self._scratch = self.enter_context(self.temporary_file())
        return self._scratch

    def lines(self) -> tuple[str, int, int]:
        """Return the document of the present record, and its first and last line."""
        return self.format.document.name, self.record[0], self.format.last_line(self.record)

    def place(self) -> str:
        """Say where the attempt is, to follow the name of its step."""
        if self.step == "map" and self.records:
            _, key, value = self.record
            record = (key, value) if self.format.document.is_typed else value
            return f"on {name_lines(*self.lines())}: {brief(record)}"
        if self.step in ("combine", "partition", "reduce"):
            return f"on the key {brief(self.key)}"
        return f"in {worker_name(self.phase, self.index)}"

    def skip(self, first: int, last: int, record: Any, error: str) -> bool:
        """Note a bad record.  Return False if it is one more than may be skipped."""
        if len(self.notes["skipped"]) >= self.options.skip_bad_records:
            return False
        name = self.format.document.name
        self.notes["skipped"].append(
            {"file": name, "line": first, "last": last, "record": brief(record), "error": error}
        )
        return True

    def _reject(self, first: int, last: int, record: str, problem: str) -> None:
        self.records += 1
        if not self.skip(first, last, record, problem):
            lines = name_lines(self.format.document.name, first, last)
            advice = over_limit(self.options.skip_bad_records)
            raise MapReduceError(f"Cannot read {lines}: {brief(record)}\n{problem}\n{advice}")


def over_limit(limit: int) -> str:
    if limit:
        return f"That is one bad record more than skip_bad_records={limit} allows."
    return "To pass over such records, set skip_bad_records."


class _Metered:
    """A binary file whose reads are the attempt's progress."""

    def __init__(self, file: IO[bytes], context: Context) -> None:
        self._file = file
        self._context = context

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        self._context.advance(len(data))
        return data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)
