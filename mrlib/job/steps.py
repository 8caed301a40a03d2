"""Making a job into steps that a master can run.  A job that is no pipeline has one.

A step is one round of map and reduce, with its input cut into splits, its code
packed for workers, and its journal.  Each step reads the typed pairs that the
winners of the one before wrote.  Only the last step's parts become the output.
"""

import os
import pickle
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from itertools import starmap
from pathlib import Path
from typing import Any

from mrlib.application import drift
from mrlib.application.methods import Application
from mrlib.application.pins import Pins
from mrlib.application.pipelines import Stage, stages_of
from mrlib.application.shipping import Shipment
from mrlib.application.survey import Survey
from mrlib.base.api import BUILT_IN_COUNTERS
from mrlib.base.errors import ApplicationError, ConfigError, MapReduceError
from mrlib.base.names import INTERMEDIATE, ITEMS, PINS, SIDE_FILES, STAGED, part_name
from mrlib.base.options import FOR_WORKERS, PHASES, TABLE, Options, make_options
from mrlib.base.records import Reply, Struct, Winner
from mrlib.cluster.fault_plan import FaultPlan
from mrlib.data.documents import Document, checksum_of, find_documents, not_text
from mrlib.data.reader import over_limit
from mrlib.data.splits import plan_splits
from mrlib.events.log import Log
from mrlib.job.job import Items, Job
from mrlib.resume import rule
from mrlib.resume.journal import Journal
from mrlib.storage.contract import Storage


def options_of_steps(job: Job) -> list[Options]:
    """Return each step's options, or refuse them."""
    stages = stages_of(job.application)
    each = [make_options({**asdict(job.options), **stage.options}) for stage in stages]
    for number, (stage, options) in enumerate(zip(stages, each, strict=True)):
        if options.storage == "store" and stage.application.defines("partition"):
            raise ConfigError(
                "partition cannot work with storage=store, where each reducer gets an equal "
                "range of the sorted keys. Use storage=files, or remove partition."
            )
        # A fault strikes every step that has the task which it names.
        faults = [
            fault
            for fault in options.faults
            if _has_task(options, fault) or not any(_has_task(other, fault) for other in each)
        ]
        output_format = options.output_format if number == len(stages) - 1 else "pairs"
        each[number] = replace(options, faults=tuple(faults), output_format=output_format)
        FaultPlan(each[number])  # which refuses faults that cannot be injected
    return each


def _has_task(options: Options, fault: str) -> bool:
    _, phase, task = fault
    return int(task) < options.tasks(phase)


def make_steps(job: Job, folder: Path, log: Log, is_resumed: bool) -> Iterator["Step"]:
    """Yield each step when the one before it has finished."""
    stages, options = stages_of(job.application), options_of_steps(job)
    folders = [*(folder / f"step-{number}" for number in range(1, len(stages))), folder]
    documents = _documents(job, options[0], folder, log)
    files = _copy_side_files(job.files, folder / SIDE_FILES)
    if is_resumed:
        applications = [stage.application for stage in stages]
        rule.forget_edited_work(applications, folders, log.not_kept)

    counters: Counter[str] = Counter()
    for number, stage in enumerate(stages):
        if len(stages) > 1:
            log.begin_step(number + 1, len(stages), stage.application.name, options[number])
        folders[number].mkdir(exist_ok=True)
        stage = stage._replace(params={**counters, **job.params, **stage.params})
        step = Step(job, stage, options[number], folders[number], folder, documents, files, log)
        yield step
        counters.update({k: v for k, v in step.counters.items() if k not in BUILT_IN_COUNTERS})
        documents = [
            Document(part_name(index), part["pairs"], os.path.getsize(part["pairs"]), True)
            for index, part in enumerate(step.parts)
        ]


def _documents(job: Job, options: Options, folder: Path, log: Log) -> list[Document]:
    locations = [item for item in job.inputs if isinstance(item, str)]
    passed_over: list[str] = []
    documents = find_documents(locations, options.output, passed_over) if locations else []
    if passed_over:
        log.emit("passed_over", files=passed_over[:100])
    for document in documents if options.input_format != "path" else ():
        if problem := not_text(document):
            # This is how a program had to read bytes before there was input_format=path.
            if options.input_format != "file" or options.encoding == TABLE["encoding"].default:
                raise ConfigError(f"{problem} and open it in map.")
            log.warn(f"{problem}. It is read as {options.encoding} text.")
            break
    for index, items in enumerate(job.inputs):
        if isinstance(items, Items):
            items._save(path := folder / f"{ITEMS}-{index}")
            earlier = [item for item in job.inputs[:index] if isinstance(item, str)]
            place = len(find_documents(earlier, options.output)) if earlier else 0
            document = Document(ITEMS, str(path), path.stat().st_size, True)
            documents.insert(place + index - len(earlier), document)
    return documents


def _copy_side_files(files: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Copy them into the job's folder, so that all its workers see one version."""
    shutil.rmtree(folder, ignore_errors=True)
    copies = {}
    for name, path in files.items():
        (folder / name).mkdir(parents=True)
        try:
            copies[name] = str(shutil.copy(path, folder / name))
        except OSError as error:
            raise ConfigError(f"Cannot read the side file {path}: {error.strerror}.") from None
    return copies


class Step:
    """What the master needs for one round: the splits, the `job` struct and the journal."""

    def __init__(
        self,
        job: Job,
        stage: Stage,
        options: Options,
        folder: Path,
        work_folder: Path,
        documents: list[Document],
        files: dict[str, str],
        log: Log,
    ) -> None:
        self.options = options
        self.application: Application = stage.application
        self.folder = folder
        self.hash_seed = job.hash_seed
        self.faults = FaultPlan(options)
        self.splits = plan_splits(documents, options, log.warn)
        self.parts: list[Reply] = []  # when it has finished
        self.counters: Counter[str] = Counter(dict.fromkeys(BUILT_IN_COUNTERS, 0))
        self._work_folder = work_folder
        self._log = log
        self._skipped: dict[int, list[Any]] = {}  # by map task

        # Text can be read on the wire.  Other parameters travel with the code.
        params = stage.params
        plain = {name: v for name, v in params.items() if type(name) is type(v) is str}
        self.typed_params = {name: v for name, v in params.items() if name not in plain}
        roots = {phase: list(self.application.code(phase)) for phase in PHASES}
        roots["map"].append(self.typed_params)  # which may hold functions
        surveys = {phase: Survey(roots[phase]) for phase in PHASES}
        code = self._packed(surveys["map"].imported | surveys["reduce"].imported)
        extras = {"params": plain, "files": files, "code": code}
        self.job = self._plain_job() | {name: value for name, value in extras.items() if value}

        methods = [name for name in ("combine", "partition") if self.application.defines(name)]
        log.emit("step_planned", application=self.application.name, defines=methods)

        # What the journal's work depends on.  Work that depended on anything else is stale.
        checksums = {name: checksum_of(path) for name, path in files.items()}
        digests = {phase: survey.digests for phase, survey in surveys.items()}
        now = rule.dependencies(options, self.application, params, checksums, digests)
        self._inputs = [rule.split_digest(split, options) for split in self.splits]
        self._journal = Journal(folder)
        rule.forget_stale_work(self._journal, folder, now, self._inputs, log.not_kept)

    def _plain_job(self) -> Struct:
        """Return the `job` struct as a student's master would send it."""
        name, regions = self.application.name, self.options.regions
        job: Struct = {"application": name, "folder": str(self.folder), "reducers": regions}
        for option in FOR_WORKERS:
            if (value := getattr(self.options, option)) != TABLE[option].default:
                job[option] = value
        return job

    def _packed(self, variables: dict[drift.Variable, str]) -> bytes:
        """Return the `code` of the step's job, which a worker in this process does without."""
        engine, pins = self.options.engine, str(self._work_folder / PINS)
        try:
            shipment = Shipment.of(self.application, self.typed_params, variables)
        except ApplicationError:
            if engine == "inline":
                return b""
            raise
        if engine != "xmlrpc":  # whose workers pin what they import themselves
            sources = shipment.sources(everything=False)
            files = {name: Pins(pins).source(path) for name, path in sources.items()}
        if engine == "dask":
            for name, path in shipment.sources(everything=True).items():
                files.setdefault(name, Path(path).read_bytes())
            shipment = shipment._replace(files=files)
        return b"" if engine == "inline" else pickle.dumps(shipment._replace(pins=pins))

    def kept(self, storage: Storage) -> dict[str, dict[int, Reply]]:
        """Return the replies that an earlier run left and that still hold, by phase and task."""
        log = self._log
        kept = rule.sound_work(self._journal, len(self.splits), storage.is_whole, log.not_kept)
        for phase, replies in kept.items():
            for task, reply in sorted(replies.items()):
                details = {"counters": reply["counters"], "notes": reply["notes"]}
                log.emit("task_kept", phase=phase, task=task, **details)
        for task, reply in kept["map"].items():
            self.check_skipped(task, reply)
        return kept

    def record(self, winner: Winner) -> None:
        """Put a winner in the journal."""
        (phase, task, _), reply = winner
        self._journal.record(phase, task, self._inputs[task] if phase == "map" else "", reply)

    def check_skipped(self, task: int, reply: Reply) -> None:
        """Each mapper may skip as many records as the job may, so the master adds them up."""
        if "skipped" in reply["notes"]:
            self._skipped[task] = reply["notes"]["skipped"]
            if sum(map(len, self._skipped.values())) > (limit := self.options.skip_bad_records):
                bad = [each for _, some in sorted(self._skipped.items()) for each in some][limit]
                problem = f"map failed on {bad['place']}: {bad['record']}\n{bad['error']}"
                raise MapReduceError(f"{problem}\n{over_limit(self.options)}")

    def finish(self, storage: Storage, mapped: list[Reply], reduced: list[Reply]) -> None:
        """Take the winners' replies."""
        for reply in mapped + reduced:
            self.counters.update(reply["counters"])
        is_last = self.folder == self._work_folder
        self.parts = storage.gather(reduced) if reduced and is_last else reduced or mapped
        if self.options.keep_intermediate and reduced:
            kept = self._work_folder / STAGED / INTERMEDIATE / ("" if is_last else self.folder.name)
            kept.mkdir(parents=True, exist_ok=True)
            storage.keep(mapped, kept)
        notes = [reply["notes"] for reply in mapped + reduced]
        by_topic = dict(reversed([each for some in notes for each in some.get("warnings", ())]))
        for message in *by_topic.values(), *starmap(drift.warning, drift.drifted(notes)):
            self._log.warn(message)
        self._log.emit("step_finished", counters=self.counters)
