"""What passes between the master and its workers.

A Job is cut into Tasks.  A task is tried by one or more Attempts, each of
which writes privately and ends in a Result or a Failure.  The master names one
result the task's winner, and only winners exist for the rest of the job.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mrlib.application import Application
from mrlib.options import Options

if TYPE_CHECKING:
    from mrlib.result import JobResult
    from mrlib.storage import TaskStorage


@dataclass(frozen=True)
class Job:
    options: Options
    application: Application
    output: Path  # options.output, unless this is a trial run for --check or --explain
    command: tuple[str, ...] = ()  # that would run it again, if it came from the command line
    hash_seed: str = "0"  # one for all workers, so that every attempt orders its sets alike
    id: str = field(default_factory=lambda: os.urandom(6).hex())
    secret: str = field(default_factory=lambda: os.urandom(24).hex(), repr=False)

    @property
    def folder(self) -> Path:
        """Where the job works: beside its output, so that publishing is a rename."""
        return self.output.with_name(f".{self.output.name}.work-{self.id}")

    @property
    def staged(self) -> Path:
        """The folder that will become the output."""
        return self.folder / "output"


# The master, run_job(job, *listeners), as it is handed to the code that it imports.
RunJob = Callable[..., "JobResult"]


@dataclass(frozen=True)
class Task:
    phase: str  # "map" or "reduce"
    index: int
    description: str  # of its input, for people
    size: int  # of its input, in bytes
    storage: "TaskStorage"  # which knows where that input is, and where output goes


@dataclass(frozen=True)
class Attempt:
    task: Task
    number: int  # from 1
    fault: str | None = None  # one to suffer on purpose


@dataclass(frozen=True)
class Result:
    output: Any  # where the attempt put it; only its storage can tell what this means
    counters: dict[str, float]
    notes: dict[str, list[Any]]  # plain data for listeners, by topic


@dataclass(frozen=True)
class Failure:
    """Why an attempt has no result.  It is text, because exceptions may not unpickle."""

    kind: str  # "died", "hung", "error", "fatal" (retrying cannot help) or "lost" (its input)
    message: str
    signature: str = ""  # of an error: equal for the same exception in the same place
    lost: tuple[int, ...] = ()  # the map tasks whose output is lost


def worker_name(phase: str, index: int) -> str:
    return f"{'mapper' if phase == 'map' else 'reducer'} {index}"
