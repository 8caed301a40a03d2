"""Running a job for a Python caller, who may give no output and cannot use flags."""

import shutil
import weakref
from collections.abc import Callable
from pathlib import Path

from mrlib.base.errors import MapReduceError
from mrlib.job.job import Job
from mrlib.job.result import JobResult
from mrlib.views.narration import narrators

# The master, run_job(job, *listeners), as it is handed to this folder.
RunJob = Callable[..., JobResult]

_KEYWORDS = {
    "add --engine inline.": 'add engine="inline".',
    "in the config, or --param.": "in the config, or pass params={...}.",
}


def run_for_python(job: Job, run_job: RunJob, quiet: bool | None, verbose: bool) -> JobResult:
    """With quiet=None, as in a trial, not even warnings are printed."""
    folder = None
    if not job.options.output and job.output == Path():
        import tempfile

        folder = tempfile.mkdtemp(prefix="mapreduce-")
        job = job._replace(output=Path(folder, "Output").resolve())
    try:
        result = run_job(job, *([] if quiet is None else narrators(quiet and not verbose, verbose)))
        if folder:
            weakref.finalize(result, shutil.rmtree, folder, ignore_errors=True)
            folder = None
        return result
    except MapReduceError as error:
        message = str(error)
        for flag, keyword in _KEYWORDS.items():
            message = message.replace(flag, keyword)
        raise type(error)(message) from error.__cause__
    finally:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)
