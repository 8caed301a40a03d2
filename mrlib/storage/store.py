"""storage=store: workers share no files, and reach everything through two services.

    Data Service --chunks--> mappers --put--> key-value store
    Data Service <--upload-- reducers <--get-- (sealed, its keys numbered)

An attempt writes under a random number of its own, its `writer`.  Even an
attempt that Dask executes twice therefore has two, and the master names one.
"""

import os
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import groupby
from typing import IO, NamedTuple

from mrlib.context import Context
from mrlib.data import batches
from mrlib.data.documents import TYPED_PAIRS
from mrlib.data.keys import sort_key
from mrlib.data.merging import Source
from mrlib.data.output import Block, part_name
from mrlib.data.splits import describe, split_size
from mrlib.data.text import Piece
from mrlib.errors import LostOutput, MapReduceError, ServiceError
from mrlib.events import Events
from mrlib.model import Job, Result, Task
from mrlib.storage import SortedRun
from mrlib.storage.services import TRANSFER, Service, ServiceProcess

DATABASE = "kv_store.sqlite3"


class Row(NamedTuple):
    """A batch as a mapper puts it."""

    number: int  # among all of the attempt's batches
    run: int
    keys: bytes
    groups: bytes


class Slice(NamedTuple):
    """A batch as a reducer gets it."""

    mapper: int
    number: int
    run: int
    groups: bytes
    part: slice | None  # which of them are in the reducer's range, if not all


class Written(NamedTuple):
    """What a mapper put: the shape of each run, and the numbers of its batches."""

    writer: int
    runs: list[tuple[Hashable, range]]
    size: int


@contextmanager
def open_store(job: Job, events: Events) -> Iterator["Store"]:
    with (
        ServiceProcess("kv_store", job).running() as kv_store,
        ServiceProcess("data_service", job, *job.options.input).running() as data_service,
    ):
        processes = kv_store, data_service
        services = [process.wait_until_ready() for process in processes]
        for process, service in zip(processes, services, strict=True):
            pid = process.child.pid
            events.emit("service_started", name=process.name, pid=pid, address=service.address)
        store = Store(job, processes, TaskStore(services[0], services[1]))
        try:
            yield store
        except ServiceError:
            store.check()  # for a plainer message, if the service has died
            raise


class Store:
    """The master's half."""

    def __init__(self, job: Job, processes: Iterable[ServiceProcess], access: "TaskStore") -> None:
        self._job = job
        self._processes = processes
        self._access = access

    def plan_maps(self) -> list[Task]:
        tasks = []
        for index, (split, names) in enumerate(self._access.data.call("divide", self._job.options)):
            access = replace(self._access, split=tuple(split), chunks=tuple(names))
            tasks.append(Task("map", index, describe(split), split_size(split), access))
        return tasks

    def plan_reduces(self, mapped: list[Result]) -> list[Task]:
        options = self._job.options
        winners: list[Written] = [result.output for result in mapped]
        count = self._access.store.call("seal", winners, options.memory)
        shapes = tuple(tuple(shape for shape, _ in winner.runs) for winner in winners)
        size = sum(winner.size for winner in winners) // options.regions  # near enough
        tasks = []
        for index in range(options.regions):
            keys = range(count * index // options.regions, count * (index + 1) // options.regions)
            description = f"keys {keys.start}-{keys.stop - 1} of {count}" if keys else "no keys"
            access = replace(self._access, keys=keys, shapes=shapes)
            tasks.append(Task("reduce", index, description, size, access))
        return tasks

    def commit(self, mapped: list[Result], reduced: list[Result]) -> None:
        folder, staged = self._job.folder, self._job.staged
        self._access.data.call("aggregate", [result.output for result in reduced])
        (folder / "data_service" / "output.text").rename(staged / part_name(0))
        (folder / "data_service" / "output.typed").rename(staged / TYPED_PAIRS / part_name(0))
        if self._job.options.keep_intermediate:
            self._access.store.call("drop_losers")
            for process in self._processes:
                process.child.close()  # Windows cannot move a file that is open
            kept = staged / "_job" / "intermediate"
            kept.mkdir()
            (folder / "kv_store" / DATABASE).rename(kept / DATABASE)
            (folder / "data_service" / "mapper_store").rename(kept / "mapper_store")

    def check(self) -> None:
        for process in self._processes:
            process.check()


@dataclass(frozen=True)
class TaskStore:
    """The worker's half: a mapper's has a split in chunks, and a reducer's has a range of keys."""

    store: Service
    data: Service
    split: tuple[Piece, ...] = ()
    chunks: tuple[tuple[int, int], ...] = ()
    keys: range = range(0)
    shapes: tuple[tuple[Hashable, ...], ...] = ()  # of each mapper's runs

    regions = 1  # the keys are divided later, when their number is known

    def read_input(self, context: Context) -> Iterator[tuple[Piece, IO[bytes]]]:
        fetched = memoryview(b"")  # one call may bring many small chunks, or part of a large one
        local = context.scratch()
        for position, piece in enumerate(self.split):
            size = piece.end - piece.start
            local.truncate(local.seek(0))
            while local.tell() < size:
                if not fetched:
                    names = self.chunks[position : position + 1000]
                    fetched = memoryview(
                        self.data.call("fetch", context.index, names, local.tell())
                    )
                    if not fetched:
                        raise MapReduceError(f"The Data Service's copy of {piece} is cut short.")
                    context.advance()
                fetched = fetched[local.write(fetched[: size - local.tell()]) :]
            local.seek(0)
            yield piece, local

    def write_groups(self, runs: Iterable[SortedRun]) -> Written:
        writer = _new_writer()
        written: list[tuple[Hashable, range]] = []
        rows: list[Row] = []
        number = size = waiting = 0
        for _, shape, groups in runs:
            first = number
            for part, batch in batches.cut(groups):
                keys = batches.encode([sort_key(key) for key, _ in part])
                rows.append(Row(number, len(written), keys, batch))
                number, size = number + 1, size + len(batch)
                if (waiting := waiting + len(keys) + len(batch)) >= TRANSFER:
                    self.store.call("put", writer, rows)
                    rows, waiting = [], 0
            written.append((shape, range(first, number)))
        self.store.call("put", writer, rows)
        return Written(writer, written, size)

    def read_groups(self, context: Context) -> list[Source]:
        """Copy this reducer's part of each run to local disk, to merge it as files are merged."""
        local = context.scratch()
        sources = []
        for (mapper, run), slices in groupby(self._get(context), lambda got: (got.mapper, got.run)):
            copy = batches.write_run(local, self.shapes[mapper][run], map(_trimmed, slices))
            sources.append(Source(mapper, lambda: nullcontext(local), copy))
        return sources

    def _get(self, context: Context) -> Iterator[Slice]:
        after = -1, -1
        while self.keys and (slices := self.store.call("get", self.keys, after)):
            context.advance()
            yield from slices
            after = slices[-1].mapper, slices[-1].number

    def write_output(self, blocks: Iterable[Block], context: Context) -> int:
        writer = _new_writer()
        with context.temporary_file() as text, context.temporary_file() as typed:
            for block in blocks:
                text.write(block.text)
                typed.write(block.typed)
            context.step = "uploading"
            for form, file in ("text", text), ("typed", typed):
                for offset in range(0, file.tell() or 1, TRANSFER):
                    file.seek(offset)
                    self.data.call("upload", writer, form, offset, file.read(TRANSFER))
                    context.advance()
        return writer


def _new_writer() -> int:
    return int.from_bytes(os.urandom(7), "big")


def _trimmed(got: Slice) -> bytes:
    if got.part is None:
        return got.groups
    try:
        return batches.encode(batches.decode(got.groups)[got.part])
    except batches.Damaged as error:
        raise LostOutput([got.mapper], str(error)) from None
