"""One shape for every application, be it classes, plain functions or commands.

A worker starts the application, gets its Methods and calls those.  A wrapper
changes a job's behaviour by replacing some of the methods, so the loops that
call them need no branches.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from mrlib.base.api import Counters
from mrlib.base.kinds import Phase
from mrlib.base.notes import Notes
from mrlib.base.options import Options
from mrlib.base.progress import Progress
from mrlib.base.records import Group, Pair
from mrlib.base.wording import brief

if TYPE_CHECKING:  # `import mapreduce` comes through here, and should be quick
    from mrlib.input.reader import Reader
    from mrlib.shuffle.scratch import Scratch

METHODS = {
    Phase.MAP: ("map", "combine", "partition", "before_map", "after_map"),
    Phase.REDUCE: ("reduce", "before_reduce", "after_reduce"),
}


def _no_pairs(*arguments: Any) -> Iterable[Pair]:
    return ()


def _as_it_is(key: Any, value: Any) -> Iterable[Pair]:
    return ((key, value),)


def _unreduced(key: Any, values: Sequence[Any]) -> Iterator[Pair]:
    for value in values:
        yield key, value


class Wording:
    """How an application's data is shown to people.  Commands have a way of their own."""

    def item(self, key_or_value: Any) -> str:
        return brief(key_or_value, 150)

    def value(self, value: Any) -> str:
        return self.item(value)

    def pair(self, key: Any, value: Any) -> str:
        return f"({self.item(key)}, {self.value(value)})"

    def is_key(self, followed: Any, key: Any) -> bool:
        return bool(key == followed)

    def may_be_for(self, key: Any, pair: Pair) -> bool:
        """Tell whether a pair from after_reduce may be about a key."""
        return True


class Methods(NamedTuple):
    """What a task calls.  combine and partition take many groups at once, as a command must."""

    map: Callable[[Any, Any], Iterable[Pair]] = _as_it_is
    reduce: Callable[[Any, Sequence[Any]], Iterable[Pair]] = _unreduced
    combine: Callable[[Iterable[Group]], Iterable[Group]] | None = None
    partition: Callable[[Iterable[Group], int], Iterable[tuple[int, Group]]] | None = None
    before_map: Callable[[], object] = _no_pairs
    after_map: Callable[[], Iterable[Pair]] = _no_pairs
    before_reduce: Callable[[], object] = _no_pairs
    after_reduce: Callable[[], Iterable[Pair]] = _no_pairs
    # These two are only for showing a job's data.
    wording: Wording = Wording()
    region_of: Callable[[Any, int], int] | None = None  # as partition, if it can do one key


class TaskContext(NamedTuple):
    """What a task lends to the application that it runs."""

    phase: Phase
    task: int
    options: Options
    params: Mapping[str, Any]
    files: Mapping[str, str]  # the side files' paths, by name
    progress: Progress
    counters: Counters
    notes: Notes
    scratch: "Scratch"  # which also ends, with the task, whatever is pushed on it
    reader: "Reader"
    sent: str = ""  # on a cluster, the folder that the application's files were sent to


class Application(Protocol):
    @property
    def name(self) -> str: ...

    def defines(self, method: str) -> bool: ...

    def code(self, phase: Phase) -> Sequence[Any]:
        """Return what a phase runs: functions, commands, or (class, method's name) pairs."""

    def start(self, context: TaskContext) -> Methods:
        """Return the methods for one attempt."""


class AtHand(NamedTuple):
    """What a server need not be sent if it runs inline, in the master's process."""

    application: Application
    params: dict[str, Any]  # those that are not text


Wrapper = Callable[[Methods, TaskContext], Methods]


class Wrapped(NamedTuple):
    """An application whose methods go through a function."""

    application: Application
    wrapper: Wrapper

    @property
    def name(self) -> str:
        return self.application.name

    def defines(self, method: str) -> bool:
        return self.application.defines(method)

    def code(self, phase: Phase) -> Sequence[Any]:
        return self.application.code(phase)

    def start(self, context: TaskContext) -> Methods:
        return self.wrapper(self.application.start(context), context)
