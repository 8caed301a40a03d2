"""What passes between the master and its workers.

A job is cut into Tasks.  A task is tried by one or more Attempts, each of which
writes privately and ends in a Reply or a failure.  The master names one attempt
the task's Winner, and only winners exist for the rest of the job.

The TypedDicts are XML-RPC structs.  docs/protocol.md explains their fields.
"""

from typing import Any, NamedTuple, TypedDict

from mrlib.base.kinds import FaultKind, Phase, ServerState

Pair = tuple[Any, Any]
Group = tuple[Any, list[Any]]  # a key, and some of its values

Struct = dict[str, Any]  # any other XML-RPC struct, as it arrives


class Location(TypedDict, total=False):
    """Where a mapper put one region."""

    file: str
    size: float  # in bytes: an int, unless it is more than XML-RPC's integers hold
    checksum: str
    plain_keys: bool  # see mrlib/shuffle/keys.py


class Reply(TypedDict, total=False):
    """What a task returns: regions, or else a part."""

    regions: list[Location]
    file: str  # the part, as text
    pairs: str  # the part, as Python objects
    checksum: str  # of both
    counters: dict[str, Any]
    notes: Struct  # see notes.py
    reads: Struct  # see reads.py


class Status(TypedDict, total=False):
    """What status() returns."""

    progress: int
    where: str
    state: ServerState
    bytes: int  # of the task's input that it has been through
    loading: float  # as in notes.py, so far
    call: Struct  # as in notes.py, if the job is watched
    stack: str  # the user's lines that are running, if there has been no progress


class Task(NamedTuple):
    phase: Phase
    number: int  # from 0
    description: str  # of its input, for people
    size: int  # of its input, in bytes
    input: list[Any]  # a mapper's split, or a reducer's locations


class Attempt(NamedTuple):
    phase: Phase
    task: int
    number: int  # from 1.  A winner that an earlier run left has 0.

    @property
    def name(self) -> str:
        return worker_name(self.phase, self.task)


class Winner(NamedTuple):
    attempt: Attempt
    reply: Reply


class Address(NamedTuple):
    """Where an attempt's server runs."""

    pid: int
    port: int | None  # None if it runs inline
    host: str = ""  # its Dask worker


class RecordName(NamedTuple):
    """One record of a split."""

    identity: str  # the same in every attempt
    words: str  # such as "on line 7 of a.txt: 'oops'"


class InjectedFault(NamedTuple):
    """One item of the option `faults`."""

    kind: FaultKind
    phase: Phase
    task: int

    def __str__(self) -> str:
        return f"{self.kind}:{self.phase}:{self.task}"


def worker_name(phase: Phase, task: int) -> str:
    return f"{phase.worker} {task}"
