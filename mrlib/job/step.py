"""A step: one round of map and reduce, made ready for the master.

plan() cuts its input into splits, packs its code for the workers, and opens its
journal.  The master then asks it for each attempt's `job`, and hands it each winner.
"""

import pickle
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from queue import Queue
from typing import Any, NamedTuple

from mrlib.application.methods import Application, AtHand
from mrlib.base.api import BUILT_IN_COUNTERS
from mrlib.base.errors import MapReduceError
from mrlib.base.kinds import EngineKind, FaultKind, Phase
from mrlib.base.names import INTERMEDIATE, PINS, SIDE_FILES, STAGED, VALUES
from mrlib.base.notes import Journey, Notes
from mrlib.base.options import Options
from mrlib.base.records import Attempt, Reply, Winner
from mrlib.base.structs import from_struct, to_struct
from mrlib.engines.head_start import servers_variables
from mrlib.history import events
from mrlib.history.log import Log
from mrlib.input.documents import Document
from mrlib.input.reader import over_limit
from mrlib.input.splits import Split, plan_splits, split_size
from mrlib.job.job import Job
from mrlib.resume import grounds
from mrlib.resume.grounds import Grounds
from mrlib.resume.rule import StepJournal
from mrlib.rpc.job_struct import JobStruct
from mrlib.rpc.trace import Trace
from mrlib.scheduling.failures import DEADLY
from mrlib.scheduling.fault_plan import FaultPlan
from mrlib.scheduling.news import News
from mrlib.shipping.scope import Scope
from mrlib.shipping.sending import make_shipment, with_its_files
from mrlib.storage.contract import Storage
from mrlib.worker.reads import Reads


class StepInput(NamedTuple):
    """All that a step's answer depends on."""

    application: Application
    options: Options
    documents: list[Document]
    params: Mapping[str, Any]
    side_files: dict[str, str]  # their paths, by name


class Step:
    def __init__(
        self, job: Job, given: StepInput, folder: Path, work_folder: Path, log: Log
    ) -> None:
        self.options = given.options
        self.folder = folder
        self.variables = servers_variables(job.hash_seed)
        self.news: Queue[News] = Queue()  # for its master
        self.is_from_command_line = bool(job.command)
        self.splits: list[Split] = []
        # These two are filled in when it has finished.
        self.parts: list[Reply] = []
        self.counters: Counter[str] = Counter(dict.fromkeys(BUILT_IN_COUNTERS, 0))
        self._given = given
        self._job = job
        self._work_folder = work_folder
        self._log = log
        self._state = log.state.step
        self._faults = FaultPlan(given.options)

        # Parameters that are text can be read on the wire.  The others travel with the code.
        self._text_params = {}
        self.at_hand = AtHand(given.application, params={})
        for name, value in given.params.items():
            if type(name) is str and type(value) is str:
                self._text_params[name] = value
            else:
                self.at_hand.params[name] = value

        self._code = b""  # which a worker in this process does without
        self._journal: StepJournal | None = None

    def plan(self) -> None:
        application = self._given.application
        self.splits = plan_splits(self._given.documents, self.options)
        grounds_now = {}
        if not self._job.is_temporary:  # which nobody could resume
            # This comes first, since packing draws from the generators of random numbers.
            grounds_now = {phase: self._grounds(phase) for phase in Phase}
        if self.options.engine != EngineKind.INLINE:
            self._code = self._pack()

        defines = [name for name in ("combine", "partition") if application.defines(name)]
        uncut = [_uncut_document(split) for split in self.splits]
        self._log.emit(events.StepPlanned(application.name, defines, uncut))
        if grounds_now:
            inputs = [grounds.of_a_split(split, self.options) for split in self.splits]
            self._journal = StepJournal(self.folder, grounds_now, inputs, self._log)

    @cached_property
    def _scope(self) -> Scope:
        typed_inputs = [document.path for document in self._given.documents if document.is_typed]
        return Scope(self.at_hand, typed_inputs)

    def _grounds(self, phase: Phase) -> Grounds:
        """Find what a phase's results depend on, for --resume."""
        application, options, _, params, side_files = self._given
        found = Grounds(grounds.of_the_job(phase, application, options, params, side_files))
        if options.is_streaming:
            from mrlib.resume.scripts import add_commands

            add_commands(found, application, phase, self._job.files, options.output)
        else:
            grounds.add_python(found, self._scope, phase, params, options.output)
        return found

    def _pack(self) -> bytes:
        """Return the `code` of the step's job."""
        folder = self._work_folder / SIDE_FILES / VALUES
        folder.mkdir(parents=True, exist_ok=True)
        is_for_a_cluster = self.options.engine == EngineKind.DASK
        shipment = make_shipment(self.at_hand, self._scope, str(folder / VALUES), is_for_a_cluster)
        shipment = shipment._replace(pins=str(self._work_folder / PINS))
        if is_for_a_cluster:  # whose workers cannot reach our files
            shipment = with_its_files(shipment)
        return pickle.dumps(shipment)

    @property
    def _needs_reads(self) -> bool:
        """What a command reads is found from its words alone."""
        return bool(self._journal) and not self.options.is_streaming

    def job_for(self, attempt: Attempt) -> JobStruct:
        follow = ""
        if self.options.watch and attempt.phase is Phase.REDUCE:
            _, journey = self._state.followed() or (0, Journey())
            follow = journey.pickled_key
        return JobStruct(
            application=self._given.application.name,
            folder=str(self.folder),
            options=self.options,
            params=self._text_params,
            task=attempt.task,
            code=self._code,
            files=self._given.side_files,
            fault=self._faults.fault(*attempt),
            follow=follow,
            notes_reads=self._needs_reads and self.options.engine != EngineKind.INLINE,
        )

    def trace_for(self, attempt: Attempt) -> Trace | None:
        if not self.options.trace_rpc:
            return None
        return Trace("master", attempt.name, shows_private_fields=self._job.is_verbose)

    def inject_losses(self, storage: Storage, mappers: Iterable[Winner]) -> None:
        """Inflict the fault `lose` on the winners that are to suffer it."""
        for attempt, reply in mappers:
            if attempt.number > 0 and self._faults.fault(*attempt) is FaultKind.LOSE:
                storage.lose(reply)

    def kept(self, storage: Storage) -> dict[Phase, dict[int, Reply]]:
        """Return the replies that an earlier run left and that still hold, by phase and task."""
        if not self._journal:
            return {}
        kept = self._journal.kept(storage.is_whole)
        for phase, replies in kept.items():
            for task, reply in sorted(replies.items()):
                notes = from_struct(Notes, reply["notes"])
                self._log.emit(events.TaskKept(phase, task, reply["counters"], notes))
        self.check_skipped()
        return kept

    def record(self, attempt: Attempt, reply: Reply) -> None:
        """Put a winner in the journal."""
        if not self._journal:
            return
        errors = [bad["error"] for bad in reply["notes"]["skipped"]]
        if any(error.startswith(DEADLY) for error in errors):
            return  # Another run may have more time or more luck, and not skip that record.
        if self._needs_reads and "reads" not in reply:  # It ran inline, where nobody may listen.
            reply["reads"] = to_struct(Reads(is_whole=False))
        self._journal.record(attempt, reply)

    def check_skipped(self) -> None:
        """Each mapper may skip as many records as the job may, so the master adds them up."""
        skipped = self._state.skipped()
        limit = self.options.skip_bad_records
        if len(skipped) > limit:
            bad = skipped[limit]
            problem = f"map failed on {bad.place}: {bad.record}\n{bad.error}"
            raise MapReduceError(f"{problem}\n{over_limit(self.options)}")

    def finish(self, storage: Storage, mapped: list[Reply], reduced: list[Reply]) -> None:
        """Take the winners' replies."""
        for reply in mapped + reduced:
            self.counters.update(reply["counters"])
        is_last = self.folder == self._work_folder
        self.parts = reduced or mapped
        if reduced and is_last:
            self.parts = storage.gather(reduced)

        if reduced and self.options.keep_intermediate:
            kept = self._work_folder / STAGED / INTERMEDIATE
            if not is_last:
                kept /= self.folder.name
            kept.mkdir(parents=True, exist_ok=True)
            storage.keep(mapped, kept)

        self._log.emit(events.StepFinished(self.counters))


def _uncut_document(split: Split) -> str:
    """Name the document that is most of a split, if it cannot be cut."""
    size = split_size(split)
    for piece in split:
        if piece.end_line is None and 2 * piece.document.size > size:
            return piece.document.name
    return ""
