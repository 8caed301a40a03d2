"""storage=store, the worker's half.  store.py has the master's, and the picture.

A worker opens none of the job's files.  It fetches its input from the Data Service, puts
its pairs in the key-value store, and uploads its part, each about a MiB at a call.
"""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import IO

from mrlib.base.errors import LostOutput
from mrlib.base.names import last_name
from mrlib.base.progress import Progress
from mrlib.base.records import Group, Location, Struct
from mrlib.input.reader import open_in_place
from mrlib.output.parts import Block
from mrlib.rpc.job_struct import JobStruct
from mrlib.shuffle import batches
from mrlib.shuffle.keys import key_of, rank_of
from mrlib.shuffle.merging import Source
from mrlib.shuffle.scratch import Scratch
from mrlib.storage.contract import PartFiles, SortedRun, wire_size
from mrlib.storage.services import TRANSFER, Service

CHUNKS_AT_ONCE = 1000  # the most that one call asks for


class WorkerStore:
    regions = 1  # the keys are dealt out later, when their number is known

    def __init__(self, job: JobStruct, progress: Progress, scratch: Scratch) -> None:
        traced_as = progress.worker if job.options.trace_rpc else None
        self._store = Service("kv_store", job.kv_store, traced_as)
        self._data = Service("data_service", job.data_service, traced_as)
        self._advance = progress.advance
        self._scratch = scratch
        self._writer = os.urandom(8).hex()

    def side_file(self, name: str, path: str) -> str:
        if os.path.isfile(path):  # it is in the job's own folder, so it can be no other
            return path
        folder = self._scratch.enter_context(self._scratch.new_folder())
        with open(os.path.join(folder, last_name(path)), "wb") as file:
            self._download("fetch_side_file", name, file)
        return file.name

    def open_pieces(self, split: list[Struct]) -> Iterator[IO[bytes]]:
        for start in range(0, len(split), CHUNKS_AT_ONCE):
            pieces = split[start : start + CHUNKS_AT_ONCE]
            chunks = [piece["chunk"] for piece in pieces if "chunk" in piece]
            with self._scratch.new_file() as local:
                self._download("fetch", chunks, local)
                offset = 0
                for piece in pieces:
                    if "chunk" in piece:
                        local.seek(offset)
                        offset += int(piece["end"]) - int(piece["start"])
                        yield local
                    else:  # with input_format=path, the application opens it
                        yield from open_in_place([piece])

    def _download(self, method: str, what: object, file: IO[bytes]) -> None:
        while file.write(self._data.call(method, what, file.tell())) == TRANSFER:
            self._advance()

    def write_regions(self, runs: Iterable[SortedRun]) -> list[Location]:
        unsent: list[Struct] = []
        unsent_size = 0
        size = 0
        plain_keys = True
        for row in _rows(runs):
            self._advance()
            size += len(row["groups"])
            if row["is_ranked"]:
                plain_keys = False
            unsent.append(row)
            unsent_size += len(row["keys"]) + len(row["groups"])
            if unsent_size >= TRANSFER:
                self._store.call("put", self._writer, unsent)
                unsent = []
                unsent_size = 0
        if unsent:
            self._store.call("put", self._writer, unsent)
        return [Location(file=self._writer, size=wire_size(size), plain_keys=plain_keys)]

    def read_region(self, region: int, locations: list[Location]) -> list[Source]:
        """Copy this reducer's share of each run to local disk, to merge it as files are merged."""
        sources = []
        for (mapper, _run), rows in groupby(self._get(region), itemgetter("mapper", "run")):
            writer = locations[mapper]["file"]
            try:
                share = map(_share_of, rows)
                sources.append(Source.written_to(self._scratch.shared_file(), share, writer))
            except batches.Damaged as error:
                raise LostOutput([writer], str(error)) from None
        return sources

    def _get(self, region: int) -> Iterator[Struct]:
        after = [-1, -1]  # a mapper, and the number of one of its batches
        while rows := self._store.call("get", region, after):
            self._advance()
            yield from rows
            after = [rows[-1]["mapper"], rows[-1]["number"]]

    def write_part(self, blocks: Iterable[Block]) -> PartFiles:
        with self._scratch.new_file() as text, self._scratch.new_file() as pairs:
            for block in blocks:
                text.write(block.text)
                pairs.write(block.typed)
            return PartFiles(self._upload(text, "text"), self._upload(pairs, "pairs"))

    def _upload(self, file: IO[bytes], form: str) -> str:
        """Return the path at which the service keeps the file."""
        for offset in range(0, file.tell() + 1, TRANSFER):
            file.seek(offset)
            path: str = self._data.call("upload", self._writer, form, offset, file.read(TRANSFER))
            self._advance()
        return path


def _rows(runs: Iterable[SortedRun]) -> Iterator[Struct]:
    """Yield a row of the store's table for each batch."""
    number = 0
    for run_number, run in enumerate(runs):
        for groups, batch in batches.cut(run.groups):
            yield {
                "number": number,
                "run": run_number,
                "is_ranked": not run.plain_keys,
                "keys": _keys_alone(groups, run.plain_keys),
                "groups": batch,
            }
            number += 1


def _keys_alone(groups: list[Group], are_plain: bool) -> bytes:
    # Other keys may be of the user's classes, so the store gets their sort keys.
    keys = map(key_of if are_plain else rank_of, groups)
    # Each has a value of no meaning, so that the reducers' merge can count them.
    return batches.encode([(key, (0,)) for key in keys])


def _share_of(row: Struct) -> bytes:
    """Return a row's batch, without the groups that are in another reducer's range."""
    batch: bytes = row["groups"]
    if "start" not in row:
        batches.verify(batch)
        return batch
    groups = batches.decode(batch)
    stop = len(groups) if row["stop"] < 0 else row["stop"]
    return batches.encode(groups[row["start"] : stop])
