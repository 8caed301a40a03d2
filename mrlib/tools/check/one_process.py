"""The trial in which a whole job runs in one process, so that all its tasks share their globals.

That process must not be the checker's own, which the job could then harm.  So the job runs with
engine=inline inside a worker, as the one record of an *outer* job.
"""

from dataclasses import replace
from pathlib import Path

from mrlib.base.kinds import EngineKind, OutputFormat
from mrlib.base.names import ITEMS, TYPED_PAIRS
from mrlib.job.job import Items, Job
from mrlib.job.result import JobResult
from mrlib.tools.check import variations
from mrlib.tools.check.trials import CALM, Trials, sequential


def run_in_one_process(job: Job, trials: Trials, usual_seconds: float) -> JobResult:
    folder = trials.new_folder()
    application = variations.InOneProcess(_inline(job, folder), trials.run_job)
    outer = Job(job.options, application, (Items([None]),), {}, {}, folder)
    changes = sequential(job)
    changes.update(reducers=0, skip_bad_records=0, output_format=OutputFormat.PAIRS)
    if job.options.task_timeout:  # The outer job makes no progress until the inner has ended.
        changes["task_timeout"] = job.options.task_timeout + 5 * usual_seconds
    return trials.run(outer, **changes)


def _inline(job: Job, folder: Path) -> Job:
    """Return the job as it is to run in that worker."""
    inputs = []
    for number, each in enumerate(job.inputs):
        if isinstance(each, Items):  # whose file has no name to pass on
            path = folder / str(number) / TYPED_PAIRS / ITEMS
            path.parent.mkdir(parents=True)
            each._save(path)  # The underscore only hides it from users.
            inputs.append(str(path))
        else:
            inputs.append(each)
    changes = CALM | sequential(job)
    changes["engine"] = EngineKind.INLINE
    changes["memory_mb"] = job.options.memory_mb
    options = replace(job.options, **changes)
    return job._replace(options=options, inputs=tuple(inputs), output=folder / "inline")
