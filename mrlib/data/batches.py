"""The binary format of the shuffle's data and of typed output.

A batch is a header and a pickled list.  The header is "MRB1" (the format and
its version), the pickle's size, the list's length and a CRC-32 of the last two
and the pickle.  A run is a series of batches of (key, values) groups in key
order.  A key with many values repeats, with some of them each time.
"""

import os
import pickle
import struct
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import IO, Any, NamedTuple
from zlib import crc32

from mrlib.data.values import PROTOCOL
from mrlib.errors import MapReduceError

Group = tuple[Any, list[Any]]
Opener = Callable[[], AbstractContextManager[IO[bytes]]]

MAGIC = b"MRB1"
HEADER = struct.Struct("<4sQII")

# A merge holds one batch of each run, so batches are small.
BATCH_BYTES = 2**15
BATCH_VALUES = 2**13
KEY_COST = 32  # a key takes the room of this many values


class Damaged(MapReduceError):
    """Stored batches are cut short or corrupt."""


class Run(NamedTuple):
    """Where a run is in its file, and what a merge must know about it."""

    shape: Hashable  # of its keys
    start: int
    end: int
    largest: int  # the size of its largest batch
    checksum: int  # of its batches' headers


def encode(items: list[Any]) -> bytes:
    data = pickle.dumps(items, PROTOCOL)
    return HEADER.pack(MAGIC, len(data), len(items), crc32(data, len(items))) + data


def verify(batch: bytes) -> memoryview:
    """Return a batch's pickle, if it is as it was written."""
    data = memoryview(batch)[HEADER.size :]
    size, length = read_header(batch[: HEADER.size])
    if size != len(data) or crc32(data, length) != HEADER.unpack_from(batch)[-1]:
        raise Damaged("its checksum is wrong")
    return data


def decode(batch: bytes) -> list[Any]:
    items: list[Any] = pickle.loads(verify(batch))
    return items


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
    """Yield some groups and their batch: about BATCH_BYTES, or one value if that is larger."""
    pending: list[Group] = []
    room = BATCH_VALUES
    for group in groups:
        room -= KEY_COST + len(group[1])
        pending.append(group)
        if room <= 0:
            yield from _fit(pending, BATCH_VALUES - room)
            pending, room = [], BATCH_VALUES
    if pending:
        yield from _fit(pending, BATCH_VALUES - room)


def _fit(groups: list[Group], size: int = 0) -> Iterator[tuple[list[Group], bytes]]:
    """Encode groups as one batch, or as several if their size, guessed or seen, is too great."""
    key, values = groups[0]
    if size <= 2 * BATCH_BYTES:
        batch = encode(groups)
        size = len(batch)
        if size <= 2 * BATCH_BYTES or len(groups) == len(values) == 1:
            yield groups, batch
            return
        del batch
    if len(groups) > 1:
        step = max(1, len(groups) * BATCH_BYTES // size)
        for start in range(0, len(groups), step):
            part = groups[start : start + step]
            yield from _fit(part, sum(len(values) for _, values in part))
    else:
        step = max(1, min(BATCH_VALUES, len(values) * BATCH_BYTES // size))
        for start in range(0, len(values), step):
            yield from _fit([(key, values[start : start + step])])


def write_run(file: IO[bytes], shape: Hashable, batches: Iterable[bytes]) -> Run:
    """Append a run to a file, which whatever makes the batches may be reading."""
    start = end = file.seek(0, os.SEEK_END)
    largest = checksum = 0
    for batch in batches:
        file.seek(end)
        end += file.write(batch)
        largest = max(largest, len(batch))
        checksum = crc32(batch[: HEADER.size], checksum)
    return Run(shape, start, end, largest, checksum)


def read_batch(file: IO[bytes], end: int) -> bytes:
    """Read the next batch, which must finish by the offset `end`."""
    header = file.read(HEADER.size)
    size, _ = read_header(header)
    if size > end - file.tell():
        raise Damaged("it is cut short")
    return header + file.read(size)


def read_run(opener: Opener, run: Run) -> Iterator[bytes]:
    """Yield a run's batches.  No file stays open, so any number of runs can be read at once."""
    position, checksum = run.start, 0
    while position < run.end:
        with opener() as file:
            file.seek(position)
            batch = read_batch(file, run.end)
        position += len(batch)
        checksum = crc32(batch[: HEADER.size], checksum)
        yield batch
    if checksum != run.checksum:
        raise Damaged("its checksum is wrong")


def read_items(file: IO[bytes], end: int) -> Iterator[Any]:
    """Yield the items of every batch from the file's position to the offset `end`."""
    while file.tell() < end:
        yield from decode(read_batch(file, end))
