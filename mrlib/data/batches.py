"""The binary format of the shuffle's data and of typed output.

A batch is a header and a pickled list.  The header is "MRB1" (the format and
its version), the pickle's size, the list's length and a CRC-32 of the last two
and the pickle.  A run is a series of batches of (key, values) groups in key
order.  A key with many values repeats, with some of them each time.  In an
intermediate file, an empty batch stands between two runs.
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
from mrlib.base.names import SCRIPT
from mrlib.base.records import Group
from mrlib.data.values import PROTOCOL, does_not_pickle, footprint

Opener = Callable[[], AbstractContextManager[IO[bytes]]]

MAGIC = b"MRB1"
HEADER = struct.Struct("<4sQII")

# A merge holds one batch of each run, so batches are small.
BATCH_MEMORY = 2**17  # what one should take when it has been read
KEY_COST = 4  # a key takes the room of this many values


class Damaged(MapReduceError):
    """Stored batches are cut short or corrupt."""


class MissingClass(MapReduceError):
    pass


class Run(NamedTuple):
    """Where a run is in its file, and what a merge must know about it."""

    start: int
    end: int
    batches: int
    largest: int  # the size of its largest batch


def encode(items: list[Any]) -> bytes:
    try:
        data = pickle.dumps(items, PROTOCOL)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise does_not_pickle("A key or a value", error) from None
    return HEADER.pack(MAGIC, len(data), len(items), crc32(data, len(items))) + data


def verify(batch: bytes) -> memoryview:
    """Return a batch's pickle, if it is as it was written."""
    data = memoryview(batch)[HEADER.size :]
    size, length = read_header(batch[: HEADER.size])
    if size != len(data) or crc32(data, length) != HEADER.unpack_from(batch)[-1]:
        raise Damaged("its checksum is wrong")
    return data


def decode(batch: bytes) -> list[Any]:
    try:
        items: list[Any] = pickle.loads(data := verify(batch))
    except (AttributeError, ImportError):
        items = _Unpickler(io.BytesIO(data)).load()  # again, to say which class is missing
    return items


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        try:
            return super().find_class(module, name)
        except (AttributeError, ImportError):
            source = "the job's script" if module in (SCRIPT, "__main__") else module
            raise MissingClass(
                f"its pairs hold objects of the class {name}, which is not known here. Import "
                f"{name} from {source} first"
            ) from None


def read_header(header: bytes) -> tuple[int, int]:
    """Return the size of the pickle that follows, and the number of items in it."""
    if len(header) < HEADER.size:
        raise Damaged("it is cut short")
    magic, size, length, _ = HEADER.unpack(header)
    if magic != MAGIC:
        raise Damaged("it does not hold batches of pairs")
    return size, length


def pack(groups: Iterable[Group]) -> Iterator[bytes]:
    return (batch for _, batch in cut(groups))


def cut(groups: Iterable[Group]) -> Iterator[tuple[list[Group], bytes]]:
    """Yield some groups and their batch.  Each batch's weight tells how full to make the next."""
    pending: list[Group] = []
    room = capacity = 256  # in values
    for group in groups:
        key, values = group
        start = 0
        while len(values) - start >= room:
            pending.append((key, values[start : start + room]))
            start += room
            weight = yield from _fit(pending)
            room = capacity = min(capacity * BATCH_MEMORY // weight + 1, 4 * capacity)
            pending = []
        if left := len(values) - start:
            pending.append((key, values[start:]) if start else group)
            room = room - KEY_COST - left if room > KEY_COST + left else 1
    if pending:
        yield from _fit(pending)


def _fit(groups: list[Group]) -> Generator[tuple[list[Group], bytes], None, int]:
    """Yield groups as one batch, or in halves if that is far too heavy.  Return their weight."""
    batch = encode(groups)
    weight = footprint(batch)
    key, values = groups[0]
    if weight <= 3 * BATCH_MEMORY or len(groups) == len(values) == 1:
        yield groups, batch
        return weight
    del batch
    if half := len(groups) // 2:
        halves = groups[:half], groups[half:]
    else:
        halves = [(key, values[: len(values) // 2])], [(key, values[len(values) // 2 :])]
    for part in halves:
        yield from _fit(part)
    return weight


def write_run(file: IO[bytes], batches: Iterable[bytes]) -> Run:
    """Append a run to a file, which whatever makes the batches may be reading."""
    start = end = file.seek(0, os.SEEK_END)
    count = largest = 0
    for batch in batches:
        file.seek(end)
        end += file.write(batch)
        count, largest = count + 1, max(largest, len(batch))
    return Run(start, end, count, largest)


def find_runs(file: IO[bytes], end: int) -> tuple[list[Run], int]:
    """Read a file's headers alone.  Return its runs, and a checksum of those headers."""
    runs, checksum = [Run(0, 0, 0, 0)], 0
    while file.tell() < end:
        header = file.read(HEADER.size)
        size, length = read_header(header)
        if size > end - file.tell():
            raise Damaged("it is cut short")
        checksum, position = crc32(header, checksum), file.seek(size, os.SEEK_CUR)
        if length:
            start, _, count, largest = runs[-1]
            runs[-1] = Run(start, position, count + 1, max(largest, size))
        else:
            runs.append(Run(position, position, 0, 0))
    return [run for run in runs if run.batches], checksum


def read_batch(file: IO[bytes], end: int) -> bytes:
    """Read the next batch, which must finish by the offset `end`."""
    header = file.read(HEADER.size)
    size, _ = read_header(header)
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
