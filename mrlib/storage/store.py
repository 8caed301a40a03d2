"""storage=store: workers share no files, and reach everything through two services.

    Data Service --fetch--> mappers --put--> key-value store
    Data Service <--upload-- reducers <--get-- (sealed, its keys dealt out)

An attempt writes under a random name of its own, its *writer*.  Even an attempt
that Dask executes twice therefore has two, and the master names one.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import groupby, repeat
from pathlib import Path
from typing import IO

from mrlib.base.errors import LostOutput, MapReduceError
from mrlib.base.names import last_name
from mrlib.base.options import Options
from mrlib.base.progress import Progress
from mrlib.base.records import Location, Reply, Struct, Task
from mrlib.data import batches
from mrlib.data.keys import key_of, rank_of
from mrlib.data.merging import Source
from mrlib.data.output import Block
from mrlib.data.reader import open_in_place
from mrlib.data.scratch import Scratch
from mrlib.data.splits import Split, map_task
from mrlib.storage.contract import SortedRun
from mrlib.storage.files import link
from mrlib.storage.services import NAMES, TRANSFER, OwnService, Service

DATABASE = "kv_store.sqlite3"


@contextmanager
def open_store(options: Options, folder: Path, emit: Callable[..., None]) -> Iterator["Store"]:
    with ExitStack() as stack:
        services = [OwnService(option, options, folder / option) for option in NAMES]
        for service in services:
            stack.callback(service.process.close)
            service.launch()
        for service in services:
            service.wait_until_ready()
            pid = service.process.pid
            emit("service_started", name=service.name, pid=pid, address=service.address)
        yield Store(options, folder, *services)


class Store:
    """The master's half."""

    def __init__(self, options: Options, folder: Path, store: OwnService, data: OwnService) -> None:
        self._options = options
        self._folder = folder
        self._store = store
        self._data = data
        self.fields: Struct = {"kv_store": store.url, "data_service": data.url}

    def plan_maps(self, splits: list[Split]) -> list[Task]:
        tasks = [map_task(number, split) for number, split in enumerate(splits)]
        documents: dict[str, int] = {}
        chunks: Counter[int] = Counter()  # of each document so far
        for task in tasks:
            opens_them = self._options.input_format == "path"
            pieces = [piece for piece in task.input if "typed" in piece or not opens_them]
            for piece in pieces:
                document = documents.setdefault(piece["file"], len(documents))
                piece["chunk"] = f"{task.number}/{document}_{chunks[document]}"
                chunks[document] += 1
            if pieces:
                self._data.call("divide", pieces)
        return tasks

    def plan_reduces(self, mapped: list[Reply]) -> list[Task]:
        if not (regions := self._options.regions):
            return []
        locations = [reply["regions"][0] for reply in mapped]
        count = self._store.call("seal", locations, regions, self._options.memory_mb)
        size = sum(int(location["size"]) for location in locations) // regions  # near enough
        tasks = []
        for region in range(regions):
            keys = range(count * region // regions, count * (region + 1) // regions)
            description = f"keys {keys.start}-{keys.stop - 1} of {count}" if keys else "no keys"
            tasks.append(Task("reduce", region, description, size, locations))
        return tasks

    def is_whole(self, location: Location) -> bool:
        return bool(self._store.call("verify", location))

    def gather(self, reduced: list[Reply]) -> list[Reply]:
        text, pairs = self._data.call("aggregate", [Path(part["file"]).stem for part in reduced])
        return [Reply(file=text, pairs=pairs)]

    def keep(self, mapped: list[Reply], folder: Path) -> None:
        self._store.call("drop_losers")
        link(self._folder / "kv_store" / DATABASE, folder / DATABASE)
        if (chunks := self._folder / "data_service" / "mapper_store").exists():
            chunks.rename(folder / chunks.name)

    def check(self) -> None:
        self._store.check()
        self._data.check()

    def was_stalled(self, still_matters: Callable[[], bool]) -> bool:
        return self._store.was_stalled(still_matters) | self._data.was_stalled(still_matters)


class WorkerStore:
    """The worker's half."""

    regions = 1  # the keys are dealt out later, when their number is known

    def __init__(self, job: Struct, progress: Progress, scratch: Scratch) -> None:
        traced_as = progress.worker if job.get("trace_rpc") else None
        self._store = Service("kv_store", job["kv_store"], traced_as)
        self._data = Service("data_service", job["data_service"], traced_as)
        self._advance = progress.advance
        self._scratch = scratch
        self._writer = os.urandom(8).hex()

    def side_file(self, name: str, path: str) -> str:
        if os.path.isfile(path):  # it is in the job's own folder, so it can be no other
            return path
        folder = self._scratch.enter_context(self._scratch.new_folder())
        with open(os.path.join(folder, last_name(path)), "wb") as file:
            while data := self._data.call("fetch_side_file", name, file.tell()):
                file.write(data)
                self._advance()
        return file.name

    def open_pieces(self, split: list[Struct]) -> Iterator[IO[bytes]]:
        fetched = memoryview(b"")  # one call may bring many small chunks, or part of a large one
        with self._scratch.new_file() as local:
            for position, piece in enumerate(split):
                if "chunk" not in piece:
                    yield from open_in_place([piece])
                    continue
                size = int(piece["end"]) - int(piece["start"])
                local.truncate(local.seek(0))
                while local.tell() < size:
                    if not fetched:
                        names = [p["chunk"] for p in split[position:][:1000] if "chunk" in p]
                        fetched = memoryview(self._data.call("fetch", names, local.tell()))
                        if not fetched:
                            raise MapReduceError(f"The chunk {piece['chunk']} is cut short.")
                        self._advance()
                    fetched = fetched[local.write(fetched[: size - local.tell()]) :]
                local.seek(0)
                yield local

    def write_regions(self, runs: Iterable[SortedRun]) -> list[Location]:
        rows: list[Struct] = []
        number = size = waiting = 0
        all_plain = True
        for run, (_, plain_keys, groups) in enumerate(runs):
            all_plain &= plain_keys
            for some, batch in batches.cut(groups):
                # Other keys may be of the user's classes, so the store gets their sort keys.
                # Each has a value of no meaning, so that the reducers' merge can count them.
                names = map(key_of if plain_keys else rank_of, some)
                keys = batches.encode(list(zip(names, repeat((0,)))))
                row = {"number": number, "run": run, "is_ranked": not plain_keys}
                rows.append({**row, "keys": keys, "groups": batch})
                number, size = number + 1, size + len(batch)
                if (waiting := waiting + len(keys) + len(batch)) >= TRANSFER:
                    self._store.call("put", self._writer, rows)
                    rows, waiting = [], 0
        if rows:
            self._store.call("put", self._writer, rows)
        return [Location(file=self._writer, size=size, plain_keys=all_plain)]

    def read_region(self, region: int, locations: list[Location]) -> list[Source]:
        """Copy this reducer's share of each run to local disk, to merge it as files are merged."""
        sources = []
        for (mapper, _), rows in groupby(self._get(region), lambda r: (r["mapper"], r["run"])):
            writer = locations[mapper]["file"]
            try:
                run = map(_trimmed, rows)
                sources.append(Source.written_to(self._scratch.shared_file(), run, writer))
            except batches.Damaged as error:
                raise LostOutput([writer], str(error)) from None
        return sources

    def _get(self, region: int) -> Iterator[Struct]:
        after = [-1, -1]
        while rows := self._store.call("get", region, after):
            self._advance()
            yield from rows
            after = [rows[-1]["mapper"], rows[-1]["number"]]

    def write_part(self, blocks: Iterable[Block]) -> tuple[str, str]:
        waiting = {"text": bytearray(), "pairs": bytearray()}
        sent = dict.fromkeys(waiting, 0)

        def upload(form: str) -> str:
            data = bytes(waiting[form][:TRANSFER])
            del waiting[form][:TRANSFER]
            sent[form] += len(data)
            return str(self._data.call("upload", self._writer, form, sent[form] - len(data), data))

        for block in blocks:
            for form, data in ("text", block.text), ("pairs", block.typed):
                waiting[form] += data
                while len(waiting[form]) >= TRANSFER:
                    upload(form)
        return upload("text"), upload("pairs")


def _trimmed(row: Struct) -> bytes:
    batch: bytes = row["groups"]
    if "start" not in row:
        batches.verify(batch)
        return batch
    stop = None if row["stop"] < 0 else row["stop"]
    return batches.encode(batches.decode(batch)[row["start"] : stop])
