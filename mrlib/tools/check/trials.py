"""Trials: running a job for its answer or its notes, away from its real output.

--check and --explain both run a job several times, each with other options or with a
wrapper round its application.  The answers go to one temporary folder.
"""

import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from mrlib.application.methods import Application, Wrapped, Wrapper
from mrlib.application.pipelines import Pipeline, stages_of
from mrlib.base.api import users_counters
from mrlib.base.kinds import StorageKind
from mrlib.base.options import TABLE
from mrlib.engines.head_start import HASH_SEED
from mrlib.job.from_python import RunJob
from mrlib.job.job import Job
from mrlib.job.planning import options_of_steps
from mrlib.job.result import JobResult

# A trial is local and quiet, and suffers no fault that it did not ask for.
_WHERE = "engine", "scheduler", "kv_store", "data_service"
_FAULTS = "kill_random", "faults", "chaos", "backups"
_EXTRAS = "keep_intermediate", "resume", "trust_edits", "trace_rpc", "watch", "pace"
CALM: dict[str, Any] = {name: TABLE[name].default for name in _WHERE + _FAULTS + _EXTRAS}
CALM["max_attempts"] = 1


class Trials(ExitStack):
    """Use it in a `with` block, at whose end the answers are removed."""

    def __init__(self, run_job: RunJob) -> None:
        super().__init__()
        self.run_job = run_job
        folder = tempfile.TemporaryDirectory(prefix="mapreduce-", ignore_cleanup_errors=True)
        self._folder = Path(self.enter_context(folder)).resolve()
        self._numbers = count()

    def new_folder(self) -> Path:
        return self._folder / str(next(self._numbers))

    def run(
        self, job: Job, wrapper: Wrapper | None = None, hash_seed: str = HASH_SEED, **changes: Any
    ) -> JobResult:
        """Run a job with a wrapper and other options."""
        options = replace(job.options, **(CALM | changes))
        job = job._replace(options=options, output=self.new_folder(), hash_seed=hash_seed)
        if wrapper:
            job = job._replace(application=Wrapped(application_of(job), wrapper))
        return self.run_job(job._replace(command=()))


def sequential(job: Job) -> dict[str, Any]:
    """Return the options for one mapper that never spills, and at most one reducer."""
    return {
        "N": 1,
        "reducers": min(job.options.regions, 1),
        "map_tasks": 0,
        "storage": StorageKind.FILES,
        "memory_mb": 2.0**30,
    }


def application_of(job: Job) -> Application:
    assert not isinstance(job.application, Pipeline)
    return job.application


def next_step(job: Job, earlier: list[JobResult]) -> tuple[str, Job]:
    """Take the results of the steps so far.  Return the next one's name, and it as a job."""
    stages = stages_of(job.application)
    index = len(earlier)
    stage = stages[index]
    name = f"step {index + 1} of {len(stages)}, {stage.application.name}" if len(stages) > 1 else ""

    counters: Counter[str] = Counter()
    for result in earlier:
        counters.update(users_counters(result.counters))
    calm = job._replace(options=replace(job.options, **CALM))
    options = options_of_steps(calm)[index]
    params = {**counters, **job.params, **stage.params}
    step = job._replace(options=options, application=stage.application, params=params)
    if earlier:
        step = step._replace(inputs=(str(earlier[-1]._location()),))  # hidden only from users
    return name, step
