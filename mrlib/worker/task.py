"""A task as its server sees it.

open_task() makes the `job` struct into a RunningTask, which has all that the loops in
mapper_server.py and reducer_server.py need:

    methods     the application's map, reduce and so on
    reader      the records of a split
    storage     where regions and parts are written, and read
    progress    what status() tells
"""

import operator
import os
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, cast
from xmlrpc.client import Fault
from zlib import crc32

from mrlib.application import audit, loading
from mrlib.application.functions import Functions
from mrlib.application.methods import Application, AtHand, Methods, TaskContext
from mrlib.application.pipelines import Pipeline
from mrlib.base.api import Counters
from mrlib.base.errors import MapReduceError, Terminated
from mrlib.base.kinds import FaultKind, InputFormat, Phase, ServerState
from mrlib.base.names import VALUES
from mrlib.base.notes import Notes
from mrlib.base.progress import NOTHING, Progress
from mrlib.base.records import Pair, Reply, Struct, worker_name
from mrlib.base.structs import to_struct
from mrlib.base.wording import brief
from mrlib.input.reader import Reader
from mrlib.output.parts import Block, render
from mrlib.rpc import lifeline
from mrlib.rpc.job_struct import JobStruct
from mrlib.shipping.shipment import Shipment
from mrlib.shuffle.scratch import Scratch
from mrlib.storage.contract import WorkerStorage, part_checksum
from mrlib.storage.files import WorkerFiles
from mrlib.worker.blame import blame
from mrlib.worker.heavy_keys import HeavyKeys
from mrlib.worker.reads import Listener


@contextmanager
def open_task(
    phase: Phase, struct: Struct, progress: Progress, at_hand: AtHand | None
) -> Iterator["RunningTask"]:
    """Load a job's application for one task.  Whatever is raised inside becomes a Fault."""
    job = JobStruct.from_wire(struct)
    progress.begin_task("this server" if job.task is None else worker_name(phase, job.task))
    try:
        with Scratch(job.folder) as scratch:
            try:
                yield RunningTask(phase, job, progress, scratch, at_hand)
            except BaseException as error:
                if at_hand and isinstance(error, KeyboardInterrupt | Terminated):
                    raise  # it is meant for the master
                fault = blame(error, progress)
                if job.is_from_our_master:
                    raise fault from error
                raise Fault(fault.faultCode, fault.faultString) from error
    finally:
        progress.end_task()


class RunningTask:
    def __init__(
        self,
        phase: Phase,
        job: JobStruct,
        progress: Progress,
        scratch: Scratch,
        at_hand: AtHand | None,
    ) -> None:
        self.options = job.options
        self.progress = progress
        self.scratch = scratch
        self.counters = Counters()
        self.notes = Notes()
        self.heavy_keys = HeavyKeys(job.options)
        self.reader = Reader(job.options, progress)
        self.storage = self._open_storage(job)
        self._phase = phase
        progress.advice_on = self.reader.advice_on

        files = {name: self.storage.side_file(name, path) for name, path in job.files.items()}
        self._listener = None
        if job.notes_reads:
            maps_paths = job.options.input_format == InputFormat.PATH
            self._listener = Listener(files.values(), progress, maps_paths)
            scratch.enter_context(audit.listening(self._listener))
        params = {**job.params, **files}
        if at_hand:
            params.update(at_hand.params)
        context = TaskContext(
            phase=phase,
            task=job.task or 0,
            options=job.options,
            params=params,
            files=files,
            progress=progress,
            counters=self.counters,
            notes=self.notes,
            scratch=scratch,
            reader=self.reader,
        )
        self.methods = _wrapped(self._start(job, at_hand, context), job, context)
        progress.state = ServerState.WORKING

    def _open_storage(self, job: JobStruct) -> WorkerStorage:
        storage: WorkerStorage
        if job.kv_store:
            from mrlib.storage.store_worker import WorkerStore

            storage = WorkerStore(job, self.progress, self.scratch)
        else:
            if not job.is_from_our_master:  # which makes its own
                os.makedirs(job.folder, exist_ok=True)
            storage = WorkerFiles(os.path.abspath(job.folder), job.options.regions, self.progress)
        if job.fault and job.fault is not FaultKind.LOSE:  # which strikes after the task has won
            from mrlib.worker.sabotage import Sabotage

            return cast(WorkerStorage, Sabotage(storage, job.fault, self.progress))
        return storage

    def _start(self, job: JobStruct, at_hand: AtHand | None, context: TaskContext) -> Methods:
        if at_hand:
            return at_hand.application.start(context)
        if job.code:
            shipment: Shipment = pickle.loads(job.code)
            shipment = shipment._replace(file=self.storage.side_file(VALUES, shipment.file))
            return shipment.start(context, lifeline.say_log)
        return self._import(job).start(context)

    def _import(self, job: JobStruct) -> Application:
        """A caller that is not our master gives only the name of the application's file."""
        self.scratch.enter_context(loading.afresh())
        application = loading.find_application(job.application, ".")
        if isinstance(application, Pipeline):
            raise MapReduceError(f"{job.application} is a pipeline. A server runs one step.")
        if isinstance(application, Functions):  # whose chunks the protocol does not offer
            raise MapReduceError(f"{job.application} has plain functions. A server needs a Mapper.")
        return application

    def write_part(self, pairs: Iterable[Pair]) -> Reply:
        """Write pairs as a part of the output, and count them."""
        count = text_checksum = typed_checksum = 0

        def blocks() -> Iterator[Block]:
            nonlocal count, text_checksum, typed_checksum
            for block in render(pairs, self.options.output_format):
                count += block.pairs
                self.heavy_keys.look_in(block.text)
                text_checksum = crc32(block.text, text_checksum)
                typed_checksum = crc32(block.typed, typed_checksum)
                yield block

        files = self.storage.write_part(blocks())
        self.counters.add(f"{self._phase}_output_records", count)
        checksum = part_checksum(text_checksum, typed_checksum)
        return Reply(file=files.text, pairs=files.typed, checksum=checksum)

    def finish(self, reply: Reply) -> Reply:
        """Add the counters and the notes to a reply."""
        self.scratch.close()  # What ends with the task may have something to note.
        taken = self.progress.taken[self._phase]
        if self._phase is Phase.MAP:
            self.counters.add("map_input_records", taken + self.reader.rejected)
        else:
            self.counters.add("reduce_input_groups", taken)
        totals = self.counters.totals
        reply["counters"] = {str(name): _plain_number(total) for name, total in totals.items()}
        self.heavy_keys.add_to(self.notes)
        self.notes.skipped = self.reader.skipped
        self.notes.wrote = [location["size"] for location in reply.get("regions", ())]
        self.notes.loading = self.progress.loading_seconds
        reply["notes"] = to_struct(self.notes)
        if self._listener:
            reply["reads"] = to_struct(self._listener.reads)
        return reply


def _wrapped(methods: Methods, job: JobStruct, context: TaskContext) -> Methods:
    """Put each extra that the job asks for round the application's methods."""
    if job.names_records:
        from mrlib.worker.skipping import naming_each_record

        methods = naming_each_record(methods, context)
    if job.options.skip_bad_records:
        from mrlib.worker.skipping import skipping_bad_records

        methods = skipping_bad_records(methods, context, job.deadly)
    if job.options.watch:
        from mrlib.worker.tracing import traced

        followed = pickle.loads(bytes.fromhex(job.follow)) if job.follow else NOTHING
        methods = traced(followed, methods, context)
    if job.options.pace:
        from mrlib.worker.pacing import paced

        methods = paced(methods, context)
    return methods


def _plain_number(total: Any) -> float:
    """Return Python's own int or float, whatever kind of number the user added up."""
    if hasattr(total, "__index__"):
        return operator.index(total)
    return float(total)


def check_input(items: Any, what: str) -> None:
    """Refuse a split, or a list of locations, that is not a list of structs with `file`."""
    if not isinstance(items, list) or not all(map(_names_a_file, items)):
        raise MapReduceError(f"{what} must be a list of structs with `file`, not {brief(items)}.")
    for item in items:
        first = str(item.get("first_line", 1))
        last = str(item.get("last_line", 0))
        if not (first.isdecimal() and last.isdecimal() and int(first) > 0):
            raise MapReduceError(
                f"Lines are whole numbers that count from 1, unlike {brief(item)}."
            )


def _names_a_file(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("file"), str)
