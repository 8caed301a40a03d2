"""What passes between the master and its workers.

A job is cut into Tasks.  A task is tried by one or more Attempts, each of which
writes privately and ends in a Reply or a failure.  The master names one attempt
the task's Winner, and only winners exist for the rest of the job.

The TypedDicts are XML-RPC structs.  docs/protocol.md explains their fields.

The *kinds* of things come first, each as an enum.  Their words are typed in configs, sent in calls
and stored in logs.  So each is also a string: `Phase.MAP == "map"`.
"""

from enum import Enum, IntEnum
from typing import Any, NamedTuple, TypedDict


class Word(str, Enum):
    """An enum that prints as its word.  (enum.StrEnum needs Python 3.11.)"""

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return repr(self.value)


class Phase(Word):
    MAP = "map"
    REDUCE = "reduce"

    @property
    def worker(self) -> str:
        """What this phase's servers are called."""
        return "mapper" if self is Phase.MAP else "reducer"


class InputFormat(Word):
    """What a record is."""

    LINES = "lines"
    FILE = "file"
    CSV = "csv"
    JSONL = "jsonl"
    JSON = "json"
    PATH = "path"
    # No option names the rest.  They come with the kind of application.
    CHUNKS = "chunks"  # many lines at once, for a plain function
    BYTES = "bytes"  # a whole piece, for a command
    UNCUT_BYTES = "uncut_bytes"  # a whole document, for a command


class OutputFormat(Word):
    """How a pair is written in a part."""

    TEXT = "text"
    JSONL = "jsonl"
    VALUES = "values"
    PAIRS = "pairs"  # not as text at all, but only as Python objects
    # No option names this one.
    BYTES = "bytes"  # as a command printed it


class StorageKind(Word):
    FILES = "files"
    STORE = "store"


class EngineKind(Word):
    XMLRPC = "xmlrpc"
    INLINE = "inline"
    DASK = "dask"


class FaultKind(Word):
    """A fault that is injected on purpose."""

    KILL = "kill"  # the server pauses in the middle of its task, and the master kills it
    HANG = "hang"  # it stops making progress
    SLOW = "slow"  # it takes some seconds longer
    TEAR = "tear"  # it is killed with its output half written
    DROP = "drop"  # it does its task, but its reply is lost
    LOSE = "lose"  # it wins, and then one of its intermediate files is lost


class ServerState(Word):
    """What a server is doing, as status() tells it."""

    IDLE = "idle"
    STARTING = "starting"  # it has a task, and is loading the application
    WORKING = "working"
    PAUSED = "paused"  # it is waiting for the kill switch


class Outcome(Word):
    """What became of an attempt."""

    RUNNING = "running"  # nothing yet
    WON = "won"  # it is the one that counts
    DIED = "died"
    HUNG = "hung"
    ERROR = "error"  # the application raised
    FATAL = "fatal"  # it met an error that no retry can cure
    LOST = "lost"  # it found a mapper's output missing or damaged
    SUPERSEDED = "superseded"  # another attempt at its task finished first
    CANCELLED = "cancelled"  # it was stopped with its phase
    DISCARDED = "discarded"  # it had won, but map output was lost


class DeathKind(Word):
    """How a server's process ended."""

    KILLED = "killed"
    EXITED = "exited"  # by itself
    CRASHED = "crashed"  # or it was lost with its machine, or never started
    UNHEARD = "unheard"  # its reply was lost, so the master takes it for dead


class Killer(Word):
    """Why the master killed a server whose attempt it still wanted."""

    TIMEOUT = "timeout"  # it made no progress
    SWITCH = "kill switch"  # it had paused for an injected fault
    BUTTON = "button"  # someone pressed Kill, on the page of --watch


class Trouble(Word):
    """What kept a job from its end, as a gradebook's `detail` gives it."""

    IMPORT = "import"
    TIMEOUT = "timeout"
    CRASH = "crash"


class FaultCode(IntEnum):
    """The protocol's three kinds of XML-RPC Fault."""

    RAISED = 1  # the application raised; another attempt may do better
    REFUSED = 2  # the call is wrong, or no retry can help
    LOST = 3  # an intermediate file is lost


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
