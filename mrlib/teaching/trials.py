"""Running a job for its answer or its notes, away from its real output."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from mrlib.application.methods import Application, Wrapped, Wrapper
from mrlib.application.pipelines import Pipeline, stages_of
from mrlib.base.api import BUILT_IN_COUNTERS
from mrlib.job.from_python import RunJob
from mrlib.job.job import Job
from mrlib.job.result import JobResult
from mrlib.job.steps import options_of_steps

# A trial is local, and suffers no fault that it did not ask for.
CALM: dict[str, Any] = {
    "engine": "xmlrpc",
    "scheduler": "",
    "kv_store": "127.0.0.1:0",
    "data_service": "127.0.0.1:0",
    "kill_random": False,
    "faults": (),
    "chaos": 0,
    "backups": False,
    "max_attempts": 1,
    "keep_intermediate": False,
    "resume": False,
    "trace_rpc": False,
}


class Trials:
    def __init__(self, run_job: RunJob, folder: Path) -> None:
        self.run_job = run_job
        self._folder = folder
        self._numbers = count()

    def new_folder(self) -> Path:
        return self._folder / str(next(self._numbers))

    def run(
        self, job: Job, wrapper: Wrapper | None = None, hash_seed: str = "0", **changes: Any
    ) -> JobResult:
        """Run a job with a wrapper and other options."""
        options = replace(job.options, **{**CALM, **changes})
        job = job._replace(options=options, output=self.new_folder(), hash_seed=hash_seed)
        if wrapper:
            job = job._replace(application=Wrapped(application_of(job), wrapper))
        return self.run_job(job._replace(command=()))


@contextmanager
def trials(run_job: RunJob) -> Iterator[Trials]:
    with tempfile.TemporaryDirectory(prefix="mapreduce-", ignore_cleanup_errors=True) as folder:
        yield Trials(run_job, Path(folder).resolve())


def application_of(job: Job) -> Application:
    assert not isinstance(job.application, Pipeline)
    return job.application


def each_step(job: Job, results: list[JobResult]) -> Iterator[tuple[str, Job]]:
    """Yield each step as a job of its own, after its name if it is one of several.

    The caller adds each step's result to the list, to be the next one's input.
    """
    stages = stages_of(job.application)
    calm = job._replace(options=replace(job.options, **CALM))
    counters: Counter[str] = Counter()
    for number, (stage, options) in enumerate(zip(stages, options_of_steps(calm), strict=True), 1):
        if results:
            own = results[-1].counters.items()
            counters.update({name: n for name, n in own if name not in BUILT_IN_COUNTERS})
            job = job._replace(inputs=(str(results[-1]._location()),))
        name = f"step {number} of {len(stages)}, {stage.application.name}" * (len(stages) > 1)
        params = {**counters, **job.params, **stage.params}
        yield name, job._replace(options=options, application=stage.application, params=params)
