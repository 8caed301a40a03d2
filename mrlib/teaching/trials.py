"""Running a job for its answer or its notes, away from its real output."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from mrlib.application import Steps, Wrapped
from mrlib.context import Context
from mrlib.model import Job, RunJob
from mrlib.result import JobResult

Wrapper = Callable[[Steps, Context], Steps]
Trial = Callable[..., JobResult]

# A trial is local, and suffers no fault that it did not ask for.
_CALM: dict[str, Any] = {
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
}


@contextmanager
def trials(job: Job, run_job: RunJob) -> Iterator[Trial]:
    """Yield a function that runs the job with a wrapper and other options."""
    with tempfile.TemporaryDirectory(prefix="mapreduce-") as folder:
        numbers = count()

        def trial(
            wrapper: Wrapper | None = None, hash_seed: str = "0", **changes: Any
        ) -> JobResult:
            options = replace(job.options, **{**_CALM, **changes})
            application = Wrapped(job.application, wrapper) if wrapper else job.application
            output = Path(folder, str(next(numbers))).resolve()
            return run_job(Job(options, application, output, hash_seed=hash_seed))

        yield trial
