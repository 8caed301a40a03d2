"""storage=store: workers share no files, and reach everything through two services.

    Data Service --fetch--> mappers --put--> key-value store
    Data Service <--upload-- reducers <--get-- (sealed, its keys dealt out)

An attempt writes under a random name of its own, its *writer*.  Even an attempt
that Dask executes twice therefore has two, and the master names one.

This file has the master's half, and store_worker.py the worker's.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mrlib.base.kinds import InputFormat, Phase
from mrlib.base.options import Options
from mrlib.base.records import Location, Reply, Struct, Task
from mrlib.history import events
from mrlib.history.log import Log
from mrlib.input.splits import Split
from mrlib.rpc.job_struct import JobStruct
from mrlib.storage.contract import Storage, size_of
from mrlib.storage.files import link
from mrlib.storage.services import NAMES, OwnService

DATABASE = "kv_store.sqlite3"


@contextmanager
def open_store(
    options: Options, folder: Path, variables: Mapping[str, str], log: Log
) -> Iterator["Store"]:
    """Launch the two services side by side, and end them afterwards."""
    with ExitStack() as stack:
        services = []
        for option in NAMES:
            services.append(OwnService(option, options, folder / option, variables))
            stack.callback(services[-1].process.close)
        for service in services:
            service.wait_until_ready()
            log.emit(events.ServiceStarted(service.name, service.process.pid, service.address))
        yield Store(options, folder, *services)


class Store(Storage):
    """The master's half."""

    def __init__(self, options: Options, folder: Path, store: OwnService, data: OwnService) -> None:
        self._options = options
        self._folder = folder
        self._store = store
        self._data = data

    def add_addresses(self, job: JobStruct) -> None:
        job.kv_store = self._store.url
        job.data_service = self._data.url

    def plan_maps(self, splits: list[Split]) -> list[Task]:
        """Have the Data Service copy each piece to a *chunk*, which its mapper will fetch."""
        tasks = super().plan_maps(splits)
        documents: dict[str, int] = {}  # their numbers, by path
        chunks: Counter[int] = Counter()  # of each document so far
        for task in tasks:
            pieces = list(filter(self._is_fetched, task.input))
            for piece in pieces:
                document = documents.setdefault(piece["file"], len(documents))
                piece["chunk"] = f"{task.number}/{document}_{chunks[document]}"
                chunks[document] += 1
            if pieces:
                self._data.call("divide", pieces)
        return tasks

    def _is_fetched(self, piece: Struct) -> bool:
        """With input_format=path, the application opens a document itself."""
        return "typed" in piece or self._options.input_format != InputFormat.PATH

    def plan_reduces(self, mapped: list[Reply]) -> list[Task]:
        """Seal the store, which gives each reducer an equal range of the sorted keys."""
        regions = self._options.regions
        if not regions:
            return []
        locations = [reply["regions"][0] for reply in mapped]
        count = self._store.call("seal", locations, regions, self._options.memory_mb)
        size = size_of(locations) // regions  # near enough, for the progress line
        tasks = []
        for region in range(regions):
            start = count * region // regions
            stop = count * (region + 1) // regions
            description = f"keys {start}-{stop - 1} of {count}" if stop > start else "no keys"
            tasks.append(Task(Phase.REDUCE, region, description, size, locations))
        return tasks

    def is_whole(self, location: Location) -> bool:
        return bool(self._store.call("verify", location))

    def lose(self, mapped: Reply) -> None:
        self._store.call("lose", mapped["regions"][0]["file"])

    def gather(self, reduced: list[Reply]) -> list[Reply]:
        writers = [Path(part["file"]).stem for part in reduced]
        text, pairs = self._data.call("aggregate", writers)
        return [Reply(file=text, pairs=pairs)]

    def keep(self, mapped: list[Reply], folder: Path) -> None:
        link(self._folder / "kv_store" / DATABASE, folder / DATABASE)
        chunks = self._folder / "data_service" / "mapper_store"
        if chunks.exists():
            chunks.rename(folder / chunks.name)

    def check(self) -> None:
        self._store.check()
        self._data.check()

    def is_stalled(self) -> bool:
        return self._store.is_stalled() or self._data.is_stalled()
