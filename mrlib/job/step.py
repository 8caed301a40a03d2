"""A step: one round of map and reduce, made ready for the master.

Making one cuts its input into splits, packs its code for the workers, and opens its
journal.  The master then asks it for each attempt's `job`, and hands it each winner.
"""

import pickle
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mrlib.application import drift
from mrlib.application.methods import Application, AtHand
from mrlib.application.pins import Pins
from mrlib.application.shipping import Shipment
from mrlib.application.survey import Survey
from mrlib.base.api import BUILT_IN_COUNTERS
from mrlib.base.errors import ApplicationError, MapReduceError
from mrlib.base.kinds import EngineKind, Phase
from mrlib.base.names import INTERMEDIATE, PINS, STAGED
from mrlib.base.notes import Notes
from mrlib.base.options import Options
from mrlib.base.records import Attempt, Reply
from mrlib.base.structs import from_struct
from mrlib.cluster.fault_plan import FaultPlan
from mrlib.cluster.job_struct import JobStruct
from mrlib.cluster.trace import Trace
from mrlib.data.documents import Document, checksum_of
from mrlib.data.reader import over_limit
from mrlib.data.splits import Split, plan_splits, split_size
from mrlib.history import events
from mrlib.history.log import Log
from mrlib.job.job import Job
from mrlib.resume import rule
from mrlib.resume.journal import Journal
from mrlib.storage.contract import Storage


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
        self.hash_seed = job.hash_seed
        self.is_from_command_line = bool(job.command)
        self.splits = plan_splits(given.documents, given.options, log.warn)
        # These two are filled in when it has finished.
        self.parts: list[Reply] = []
        self.counters: Counter[str] = Counter(dict.fromkeys(BUILT_IN_COUNTERS, 0))
        self._given = given
        self._is_verbose = job.is_verbose
        self._work_folder = work_folder
        self._log = log
        self._state = log.state.step
        self._faults = FaultPlan(given.options)

        # Parameters that are text can be read on the wire.  The others travel with the code.
        application = given.application
        self._text_params = {}
        self.at_hand = AtHand(application, params={})
        for name, value in given.params.items():
            if type(name) is str and type(value) is str:
                self._text_params[name] = value
            else:
                self.at_hand.params[name] = value

        roots = {phase: list(application.code(phase)) for phase in Phase}
        roots[Phase.MAP].append(self.at_hand.params)  # which may hold functions
        surveys = {phase: Survey(roots[phase]) for phase in Phase}
        self._code = self._pack(surveys[Phase.MAP].imported | surveys[Phase.REDUCE].imported)

        defines = [name for name in ("combine", "partition") if application.defines(name)]
        uncut = [_uncut_document(split) for split in self.splits]
        log.emit(events.StepPlanned(application.name, defines, uncut))

        checksums = {name: checksum_of(path) for name, path in given.side_files.items()}
        digests = {phase: survey.digests for phase, survey in surveys.items()}
        now = rule.dependencies(self.options, application, given.params, checksums, digests)
        self._inputs = [rule.split_digest(split, self.options) for split in self.splits]
        self._journal = Journal(folder)
        rule.forget_stale_work(self._journal, folder, now, self._inputs, log.not_kept)

    def _pack(self, variables: dict[drift.Variable, str]) -> bytes:
        """Return the `code` of the step's job, which a worker in this process does without."""
        engine, pins = self.options.engine, str(self._work_folder / PINS)
        try:
            shipment = Shipment.of(*self.at_hand, variables)
        except ApplicationError:
            if engine == EngineKind.INLINE:
                return b""
            raise
        if engine != EngineKind.XMLRPC:  # whose workers pin what they import themselves
            sources = shipment.sources(everything=False)
            files = {name: Pins(pins).source(path) for name, path in sources.items()}
        if engine == EngineKind.INLINE:
            return b""
        if engine == EngineKind.DASK:
            for name, path in shipment.sources(everything=True).items():
                files.setdefault(name, Path(path).read_bytes())
            shipment = shipment._replace(files=files)
        return pickle.dumps(shipment._replace(pins=pins))

    def job_for(self, attempt: Attempt) -> JobStruct:
        return JobStruct(
            application=self._given.application.name,
            folder=str(self.folder),
            options=self.options,
            params=self._text_params,
            task=attempt.task,
            code=self._code,
            files=self._given.side_files,
            fault=self._faults.fault(*attempt),
        )

    def trace_for(self, attempt: Attempt) -> Trace | None:
        if not self.options.trace_rpc:
            return None
        return Trace("master", attempt.name, shows_private_fields=self._is_verbose)

    def kept(self, storage: Storage) -> dict[Phase, dict[int, Reply]]:
        """Return the replies that an earlier run left and that still hold, by phase and task."""
        log = self._log
        kept = rule.sound_work(self._journal, len(self.splits), storage.is_whole, log.not_kept)
        for phase, replies in kept.items():
            for task, reply in sorted(replies.items()):
                notes = from_struct(Notes, reply["notes"])
                log.emit(events.TaskKept(phase, task, reply["counters"], notes))
        self._check_all_skipped()
        return kept

    def record(self, attempt: Attempt, reply: Reply) -> None:
        """Put a winner in the journal."""
        phase, task, _ = attempt
        self._journal.record(phase, task, self._inputs[task] if phase == "map" else "", reply)

    def check_skipped(self, winner: Attempt) -> None:
        """Each mapper may skip as many records as the job may, so the master adds them up."""
        win = self._state.phase(winner.phase).winners[winner.task]
        if win.notes.skipped:
            self._check_all_skipped()

    def _check_all_skipped(self) -> None:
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

        self._give_warnings()
        self._log.emit(events.StepFinished(self.counters))

    def _give_warnings(self) -> None:
        all_notes = self._state.notes()
        by_topic: dict[str, str] = {}
        for notes in all_notes:
            for topic, message in notes.warnings:
                by_topic.setdefault(topic, message)
        for message in by_topic.values():
            self._log.warn(message)
        for module, name in drift.drifted(all_notes):
            self._log.warn(drift.warning(module, name))


def _uncut_document(split: Split) -> str:
    """Name the document that is most of a split, if it cannot be cut."""
    size = split_size(split)
    for piece in split:
        if piece.end_line is None and 2 * piece.document.size > size:
            return piece.document.name
    return ""
