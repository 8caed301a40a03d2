"""A task as its server sees it: the `job` struct, made into methods, a reader and a storage."""

import operator
import os
import pickle
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from xmlrpc.client import Fault
from zlib import crc32

from mrlib.application import loading
from mrlib.application.methods import Application, Methods, TaskContext
from mrlib.application.pipelines import Pipeline
from mrlib.base import errors
from mrlib.base.api import Counters
from mrlib.base.errors import MapReduceError, brief, printable, shorten, suggest
from mrlib.base.kinds import InputFormat, OutputFormat
from mrlib.base.options import FOR_WORKERS, Options, make_options, parse_option
from mrlib.base.progress import Progress
from mrlib.base.records import Notes, Pair, Reply, Struct, worker_name
from mrlib.data.output import Block, render
from mrlib.data.reader import Reader, over_limit
from mrlib.data.scratch import Scratch
from mrlib.data.values import as_pair, capture
from mrlib.storage.contract import WorkerStorage
from mrlib.storage.files import WorkerFiles
from mrlib.worker.blame import blame

# The application, and its parameters that are not text, where the master is in this process.
AtHand = tuple[Application, dict[str, Any]]


@contextmanager
def open_task(
    phase: str, job: Struct, progress: Progress, at_hand: AtHand | None
) -> Iterator["RunningTask"]:
    """Load a job's application for one task.  Whatever is raised inside becomes a Fault."""
    options = _options_in(job)
    progress.begin(worker_name(phase, job["task"]) if "task" in job else "this server")
    try:
        with Scratch(job["folder"]) as scratch:
            try:
                yield RunningTask(phase, job, options, progress, scratch, at_hand)
            except BaseException as error:
                if at_hand and isinstance(error, KeyboardInterrupt | errors.Terminated):
                    raise  # it is meant for the master
                code, text = blame(error, progress)
                raise Fault(code, printable(text)) from error
    finally:
        progress.begin("", "idle")


class RunningTask:
    def __init__(
        self,
        phase: str,
        job: Struct,
        options: Options,
        progress: Progress,
        scratch: Scratch,
        at_hand: AtHand | None,
    ) -> None:
        self.options = options
        self.progress = progress
        self.scratch = scratch
        self.counters = Counters()
        self.notes: Notes = {}
        self.reader = Reader(options, progress.advance)
        self.storage = self._open_storage(job)

        files = job.get("files", {})
        files = {name: self.storage.side_file(name, path) for name, path in files.items()}
        params = {**job.get("params", {}), **files, **(at_hand[1] if at_hand else {})}
        context = TaskContext(
            phase, options, params, files, progress, self.counters, self.notes, scratch, self.reader
        )
        self.methods = self._load(job, at_hand).start(context)
        if options.skip_bad_records:
            self.methods = self._skipping_bad_records(self.methods)
        progress.state = "working"

    def _open_storage(self, job: Struct) -> Any:
        storage: WorkerStorage
        if "kv_store" in job:
            from mrlib.storage.store import WorkerStore

            storage = WorkerStore(job, self.progress, self.scratch)
        else:
            if "task" not in job:  # our master makes its own
                os.makedirs(job["folder"], exist_ok=True)
            storage = WorkerFiles(os.path.abspath(job["folder"]), self.options.regions)
        if "fault" in job:
            from mrlib.worker.sabotage import Faulty

            return Faulty(storage, job["fault"], self.progress)
        return storage

    def _load(self, job: Struct, at_hand: AtHand | None) -> Application:
        if at_hand:
            return at_hand[0]
        if "code" in job:
            shipment: Application = pickle.loads(job["code"])
            return shipment
        self.scratch.enter_context(loading.afresh())
        application = loading.find_application(job["application"], ".")
        if isinstance(application, Pipeline):
            raise MapReduceError(f"{job['application']} is a pipeline. A server runs one step.")
        return application

    def _skipping_bad_records(self, methods: Methods) -> Methods:
        """Hold back each record's pairs until `map` has got through the whole record."""

        def careful_map(key: Any, value: Any) -> list[Pair]:
            try:
                pairs = methods.map(key, value)
                return [capture(as_pair(pair))[0] for pair in pairs]
            except MapReduceError:
                raise  # the application is wrong, not the record
            except Exception as error:
                record, reader = self.progress.item, self.reader
                cause = shorten(traceback.format_exception_only(error)[-1].strip())
                if reader.skip(record[0], reader.format.last_line(record), value, cause):
                    return []
                _, text = blame(error, self.progress)
                raise MapReduceError(f"{text}\n{over_limit(self.options)}") from error

        return methods._replace(map=careful_map)

    def write_part(self, pairs: Iterable[Pair], counter: str) -> Reply:
        """Write pairs as a part of the output, and count them."""
        checksums = [0, 0]

        def counted(blocks: Iterable[Block]) -> Iterator[Block]:
            self.counters.add(counter, 0)
            for block in blocks:
                self.counters.add(counter, block.pairs)
                checksums[:] = crc32(block.text, checksums[0]), crc32(block.typed, checksums[1])
                yield block

        text, typed = self.storage.write_part(counted(render(pairs, self.options.output_format)))
        return Reply(file=text, pairs=typed, checksum="{:08x}-{:08x}".format(*checksums))

    def finish(self, reply: Reply) -> Reply:
        """Add the counters and the notes to a reply."""
        taken = self.progress.taken
        if "map" in taken:
            self.counters.add("map_input_records", taken["map"] + self.reader.rejected)
        else:
            self.counters.add("reduce_input_groups", taken["reduce"])
        if self.reader.skipped:
            self.notes["skipped"] = self.reader.skipped
        reply["counters"] = {  # as Python's own numbers, whatever the user added up
            str(name): operator.index(total) if hasattr(total, "__index__") else float(total)
            for name, total in self.counters.totals.items()
        }
        reply["notes"] = self.notes
        return reply


def _options_in(job: Any) -> Options:
    kinds = {"application": str, "folder": str, "reducers": int}
    if not isinstance(job, dict) or not all(type(job.get(n)) is t for n, t in kinds.items()):
        raise MapReduceError(
            "A job is a struct with application (a file's name), folder (a folder's) and reducers "
            f"(a number), which {brief(job)} is not."
        )
    if not isinstance(job.get("params", {}), dict):
        raise MapReduceError(f"params must be a struct, not {brief(job['params'])}.")
    settings = {"reducers": parse_option("reducers", job["reducers"]), "max_workers": 2**31}
    for name, value in job.items():
        if name.endswith("_format") and "task" in job:  # our master has some of its own
            settings[name] = (InputFormat if name == "input_format" else OutputFormat)(value)
        elif name in FOR_WORKERS:
            settings[name] = parse_option(name, value)
        elif "task" not in job and name not in kinds and (hint := suggest(name, FOR_WORKERS, 0.8)):
            raise MapReduceError(f"A job has no field {name}.{hint}")
    return make_options(settings)


def check_input(items: Any, what: str) -> None:
    """Refuse a split, or a list of locations, that is not a list of structs with `file`."""
    if not isinstance(items, list) or not all(
        isinstance(item, dict) and isinstance(item.get("file"), str) for item in items
    ):
        raise MapReduceError(f"{what} must be a list of structs with `file`, not {brief(items)}.")
    for item in items:
        first, last = item.get("first_line", 1), item.get("last_line", 0)
        if not (str(first).isdecimal() and str(last).isdecimal() and int(first) > 0):
            raise MapReduceError(
                f"Lines are whole numbers that count from 1, unlike {brief(item)}."
            )
