"""The binary format of the shuffle's data and of typed output.

A *batch* is a header and a pickled list:

    | "MRB1" | the pickle's size | the list's length | CRC-32 | the pickle ... |

"MRB1" names the format and its version.  The CRC is that of the pickle, with the list's
length as its starting value.  A wrong size shows because the pickle is then another one.

A *run* is a series of batches of (key, values) groups, in key order.  A key with many values
is repeated, with some of them each time.  In an intermediate file, an empty batch stands
between two runs.

This file has three parts: one batch, cutting a run into batches, and runs in files.
"""

import io
import os
import pickle
import struct
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import IO, Any, NamedTuple
from zlib import crc32

from mrlib.base.errors import MapReduceError
from mrlib.base.names import as_in_the_master
from mrlib.base.records import Group
from mrlib.shuffle.values import PROTOCOL, does_not_pickle, footprint

Opener = Callable[[], AbstractContextManager[IO[bytes]]]

MAGIC = b"MRB1"
HEADER = struct.Struct("<4sQII")

# A merge holds one batch of each run, so batches are small.  A batch's *weight* is the
# memory that it takes when it has been unpickled, and this is the weight to aim for.
BATCH_MEMORY = 2**17

# A batch's *capacity* is the number of values that should give it that weight.
FIRST_CAPACITY = 256
KEY_COST = 4  # a key takes the room of this many values


class Damaged(MapReduceError):
    """Stored batches are cut short or corrupt."""


class MissingClass(MapReduceError):
    """A batch holds objects of a class that this process cannot import."""


class Run(NamedTuple):
    """Where a run is in its file, and what a merge must know about it."""

    start: int
    end: int
    batches: int
    largest: int  # the size of its largest batch


# One batch


def encode(items: list[Any], buffer: io.BytesIO | None = None) -> bytes:
    """Return a list as a batch."""
    buffer = buffer or io.BytesIO()
    try:
        pickle.dump(items, buffer, PROTOCOL)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise does_not_pickle("A key or a value", error) from None
    data = buffer.getvalue()
    return HEADER.pack(MAGIC, len(data), len(items), crc32(data, len(items))) + data


def read_header(header: bytes) -> tuple[int, int]:
    """Return the size of the pickle that follows, and the number of items in it."""
    if len(header) < HEADER.size:
        raise Damaged("it is cut short")
    magic, size, length, _checksum = HEADER.unpack(header)
    if magic != MAGIC:
        raise Damaged("it does not hold batches of pairs")
    return size, length


def verify(batch: bytes) -> memoryview:
    """Return a batch's pickle, if it is as it was written."""
    header = batch[: HEADER.size]
    data = memoryview(batch)[HEADER.size :]
    size, length = read_header(header)
    *_, checksum = HEADER.unpack(header)
    if size != len(data) or checksum != crc32(data, length):
        raise Damaged("its checksum is wrong")
    return data


class _Unpickler(pickle.Unpickler):
    """A worker knows the running script under another name, and so do the pairs that it writes."""

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(as_in_the_master(module), name)


def decode(batch: bytes) -> list[Any]:
    """Verify a batch, and return its list."""
    data = verify(batch)
    try:
        items: list[Any] = _Unpickler(io.BytesIO(data)).load()
    except (AttributeError, ImportError) as error:
        raise MissingClass(
            f"its pairs hold objects of a class that is not known here ({error}). Import that "
            "class first, from the job's script or module"
        ) from None
    return items


# Cutting a run into batches


def pack(groups: Iterable[Group]) -> Iterator[bytes]:
    """Yield sorted groups as the batches of a run."""
    for _groups, batch in cut(groups):
        yield batch


def cut(groups: Iterable[Group]) -> Iterator[tuple[list[Group], bytes]]:
    """As pack(), but yield each batch together with the groups that are in it.

    To weigh every value would be slow.  So values are only counted, and the weight of each
    finished batch corrects the capacity of the next.
    """
    pending: list[Group] = []
    capacity = FIRST_CAPACITY
    room = capacity
    for group in groups:
        key, values = group
        count = len(values)
        if count >= room:
            # This group fills the batch, and perhaps several more.
            start = 0
            room = max(room, 1)
            while count >= room:
                pending.append((key, values[start : start + room]))
                start += room
                count -= room
                weight = yield from _fit(pending)
                ideal = capacity * BATCH_MEMORY // weight + 1
                capacity = min(ideal, 4 * capacity)  # one light batch may be a fluke
                pending, room = [], capacity
            group = key, values[start:]
        if count:
            pending.append(group)
            room -= KEY_COST + count
    if pending:
        yield from _fit(pending)


def _fit(groups: list[Group]) -> Generator[tuple[list[Group], bytes], None, int]:
    """Yield groups as one batch, or in halves if that is far too heavy.  Return their weight."""
    key, values = groups[0]
    if len(groups) == 1 and len(values) == 1:  # one value cannot be divided
        batch = encode(groups)
        yield groups, batch
        return footprint(batch)

    limit = 3 * BATCH_MEMORY
    try:
        batch = encode(groups, _LimitedBuffer(limit))
    except _TooLarge:
        pass
    else:
        weight = footprint(batch)
        if weight <= limit:
            yield groups, batch
            return weight
        del batch

    if len(groups) > 1:
        middle = len(groups) // 2
        first, second = groups[:middle], groups[middle:]
    else:
        middle = len(values) // 2
        first, second = [(key, values[:middle])], [(key, values[middle:])]
    first_weight = yield from _fit(first)
    second_weight = yield from _fit(second)
    return first_weight + second_weight


class _TooLarge(Exception):
    pass


class _LimitedBuffer(io.BytesIO):
    """It stops a pickle early.  256 large values, pickled whole, would double a worker's memory."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def write(self, data: Any) -> int:
        written = super().write(data)
        if self.tell() > self._limit:
            raise _TooLarge
        return written


# Runs in files


def write_run(file: IO[bytes], batches: Iterable[bytes]) -> Run:
    """Append a run to a file."""
    start = file.seek(0, os.SEEK_END)
    end = start
    count = largest = 0
    for batch in batches:
        file.seek(end)  # whatever makes the batches may have been reading the same file
        end += file.write(batch)
        count += 1
        largest = max(largest, len(batch))
    return Run(start, end, count, largest)


def find_runs(file: IO[bytes], end: int) -> tuple[list[Run], int]:
    """Read a file's headers alone.  Return its runs, and a checksum of those headers."""
    runs = []
    run = Run(start=0, end=0, batches=0, largest=0)
    checksum = 0
    while file.tell() < end:
        header = file.read(HEADER.size)
        size, length = read_header(header)
        if size > end - file.tell():
            raise Damaged("it is cut short")
        checksum = crc32(header, checksum)
        position = file.seek(size, os.SEEK_CUR)
        if length:
            run = Run(run.start, position, run.batches + 1, max(run.largest, size))
        else:  # the empty batch between two runs
            runs.append(run)
            run = Run(start=position, end=position, batches=0, largest=0)
    runs.append(run)
    return [run for run in runs if run.batches], checksum


def read_batch(file: IO[bytes], end: int) -> bytes:
    """Read the next batch, which must finish by the offset `end`."""
    header = file.read(HEADER.size)
    size, _length = read_header(header)
    if size > end - file.tell():
        raise Damaged("it is cut short")
    return header + file.read(size)


def read_run(opener: Opener, run: Run) -> Iterator[bytes]:
    """Yield a run's batches.  No file stays open, so any number of runs can be read at once."""
    position = run.start
    while position < run.end:
        with opener() as file:
            file.seek(position)
            batch = read_batch(file, run.end)
        position += len(batch)
        yield batch


def read_items(file: IO[bytes], end: int) -> Iterator[Any]:
    """Yield the items of every batch from the file's position to the offset `end`."""
    while file.tell() < end:
        yield from decode(read_batch(file, end))
