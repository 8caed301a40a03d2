"""The kinds of things in a job, each as an enum.

Their words are typed in configs, sent in calls and stored in logs.  So each member is also a
string: `Phase.MAP == "map"`, and `Phase("map") is Phase.MAP`.
"""

from enum import Enum, IntEnum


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
