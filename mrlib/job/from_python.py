"""Running a job for a Python caller, who need not name an output.

Such a job's answer goes to a temporary folder, which lasts as long as its result.
"""

import shutil
import weakref
from collections.abc import Callable
from pathlib import Path

from mrlib.job.job import Job
from mrlib.job.result import JobResult
from mrlib.views.narration import narrators

# The master, run_job(job, *listeners), as it is handed to the files below mapreduce.py.
RunJob = Callable[..., JobResult]


def run_for_python(job: Job, run_job: RunJob, quiet: bool, verbose: bool) -> JobResult:
    listeners = narrators(quiet and not verbose, verbose)
    job = job._replace(is_verbose=verbose)
    if job.options.output:
        return run_job(job, *listeners)

    import tempfile

    folder = tempfile.mkdtemp(prefix="mapreduce-")
    job = job._replace(output=Path(folder, "Output").resolve())
    try:
        result = run_job(job, *listeners)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(result, shutil.rmtree, folder, ignore_errors=True)
    return result
