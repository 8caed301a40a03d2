"""Making a job into steps that a master can run.  A job that is no pipeline has one.

The first step reads the job's input.  Each later one reads the typed pairs that the
winners of the one before wrote.  Only the last step's parts become the output.
"""

import os
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from mrlib.application.pipelines import stages_of
from mrlib.base.api import users_counters
from mrlib.base.errors import ConfigError
from mrlib.base.kinds import FaultKind, InputFormat, OutputFormat, StorageKind
from mrlib.base.names import ITEMS, PINS, SIDE_FILES, part_name
from mrlib.base.options import Options, make_options
from mrlib.base.records import InjectedFault
from mrlib.history import events
from mrlib.history.log import Log
from mrlib.input.documents import Document, find_documents, not_text
from mrlib.job.job import Items, Job
from mrlib.job.step import Step, StepInput
from mrlib.resume import rule
from mrlib.scheduling.fault_plan import FaultPlan

PASSED_OVER_LOGGED = 100


def options_of_steps(job: Job) -> list[Options]:
    """Return each step's options, or refuse them."""
    stages = stages_of(job.application)
    asked = [make_options({**vars(job.options), **stage.options}) for stage in stages]
    final = []
    for stage, options in zip(stages, asked, strict=True):
        if options.storage == StorageKind.STORE and stage.application.defines("partition"):
            raise ConfigError(
                "partition cannot work with storage=store, where each reducer gets an equal "
                "range of the sorted keys. Use storage=files, or remove partition."
            )
        if options is not asked[-1]:  # Nobody will read its text.
            options = replace(options, output_format=OutputFormat.PAIRS)
        options = replace(options, faults=_faults_for(options, asked))
        FaultPlan(options)  # which refuses faults that cannot be injected
        final.append(options)
    return final


def _faults_for(step: Options, all_steps: list[Options]) -> tuple[InjectedFault, ...]:
    """A fault strikes every step that has its task.  If none has, it stays, to be refused."""
    faults = []
    for fault in step.faults:
        is_possible_anywhere = any(_can_suffer(options, fault) for options in all_steps)
        if _can_suffer(step, fault) or not is_possible_anywhere:
            faults.append(fault)
    return tuple(faults)


def _can_suffer(step: Options, fault: InjectedFault) -> bool:
    if fault.kind is FaultKind.LOSE and not step.regions:  # It has no intermediate file to lose.
        return False
    return fault.task < step.tasks(fault.phase)


def make_steps(job: Job, work_folder: Path, log: Log, is_resumed: bool) -> Iterator[Step]:
    """Yield each step when the one before it has finished."""
    stages = stages_of(job.application)
    options = options_of_steps(job)
    folders = [work_folder / f"step-{number}" for number in range(1, len(stages))]
    folders.append(work_folder)
    documents = _documents(job, options[0], work_folder, log)
    side_files = _copy_side_files(job.files, work_folder / SIDE_FILES)
    if is_resumed:
        applications = [stage.application for stage in stages]
        rule.forget_edited_work(applications, folders, log)
    (work_folder / PINS).mkdir(exist_ok=True)

    counters: Counter[str] = Counter()  # of the earlier steps, which a step sees as parameters
    for index, stage in enumerate(stages):
        application = stage.application
        if len(stages) > 1:
            log.emit(events.StepStarted(index + 1, len(stages), application.name, options[index]))
        folders[index].mkdir(exist_ok=True)
        params = {**counters, **job.params, **stage.params}
        given = StepInput(application, options[index], documents, params, side_files)
        step = Step(job, given, folders[index], work_folder, log)
        step.plan()
        yield step
        counters.update(users_counters(step.counters))
        documents = _typed_parts(step)


def _typed_parts(step: Step) -> list[Document]:
    documents = []
    for index, part in enumerate(step.parts):
        path = part["pairs"]
        documents.append(Document(part_name(index), path, os.path.getsize(path), is_typed=True))
    return documents


def _documents(job: Job, options: Options, work_folder: Path, log: Log) -> list[Document]:
    """List the job's input.  Items are written to a file, which takes their place in the list."""
    locations = [each for each in job.inputs if isinstance(each, str)]
    documents = []
    if locations:  # All at once, since each is named by its path below their common folder.
        passed_over: list[str] = []
        documents = find_documents(locations, options.output, passed_over)
        if passed_over:
            log.emit(events.PassedOver(passed_over[:PASSED_OVER_LOGGED]))
        if options.input_format != InputFormat.PATH:
            _refuse_what_is_not_text(documents)
    for index, each in enumerate(job.inputs):
        if isinstance(each, Items):
            path = work_folder / f"{ITEMS}-{index}"
            each._save(path)
            earlier = [other for other in job.inputs[:index] if isinstance(other, str)]
            place = index - len(earlier)  # after the earlier items, and the earlier files
            if earlier:
                place += len(find_documents(earlier, options.output))
            documents.insert(place, Document(ITEMS, str(path), path.stat().st_size, is_typed=True))
    return documents


def _refuse_what_is_not_text(documents: list[Document]) -> None:
    for document in documents:
        if problem := not_text(document):
            raise ConfigError(problem)


def _copy_side_files(files: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Copy them into the job's folder, so that all its workers see one version."""
    shutil.rmtree(folder, ignore_errors=True)
    copies = {}
    for name, path in files.items():
        (folder / name).mkdir(parents=True)
        if os.path.exists(path) and not os.path.isfile(path):  # A device may have no end.
            raise ConfigError(f"The side file {path} is not a regular file. Save it in one.")
        try:
            copies[name] = str(shutil.copy(path, folder / name))
        except OSError as error:
            raise ConfigError(f"Cannot read the side file {path}: {error.strerror}.") from None
    return copies
