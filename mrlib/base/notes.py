"""Notes: what a task tells its master besides its output, for the report.

They travel in the task's reply, and stay in the job's log.  JobResult reads `skipped` from the
logs of earlier releases, so that must keep its fields.  Keys and values are noted as short
texts, since XML-RPC cannot carry every Python object.
"""

from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass
class Skipped:
    """A bad record that was left out."""

    file: str
    line: int
    last: int  # its last line
    place: str  # the same in words, such as "line 3 of grades.txt"
    record: str
    error: str


class HeavyKey(NamedTuple):
    values: int
    key: str  # empty if it may be private


@dataclass
class Call:
    """One call of the user's `map` or `reduce`, or of an after_ hook."""

    place: str = ""  # of its record
    given: str = ""  # that record, or its key
    values: list[str] = field(default_factory=list)  # the key's first few
    value_count: int = 0
    gave: list[str] = field(default_factory=list)  # its first few pairs, or their lines of output
    gave_count: int = 0
    regions: list[int] = field(default_factory=list)  # of those pairs, if that can be known yet
    error: str = ""


@dataclass
class Journey:
    """What one task saw of its data, for --watch, and of the key that is followed."""

    # In a mapper, its first call that gave a pair.  In a reducer, the followed key's call.
    call: Call | None = None
    latest: Call | None = None
    # In a mapper.
    key: str = ""  # of that call's first pair
    pickled_key: str = ""  # the same in hex, for the reducers to follow
    emitted: int = 0  # pairs with the followed key
    origins: list[str] = field(default_factory=list)  # the first records that gave those
    combined: list[str] = field(default_factory=list)  # what each call of combine did to them
    combining: Call | None = None  # a call of combine: that with the most values
    # In a reducer.
    at_the_end: Call | None = None  # of after_reduce
    key_range: list[str] = field(default_factory=list)  # its first key and its last


@dataclass
class Notes:
    loading: float = 0.0  # seconds spent on loading the application, and in its before_ hook
    journey: Journey | None = None
    counter_groups: dict[str, str] = field(default_factory=dict)  # a command's, by their names
    # From a mapper.
    skipped: list[Skipped] = field(default_factory=list)
    wrote: list[float] = field(default_factory=list)  # the size of each of its regions, in bytes
    # From a reducer.
    received: list[int] = field(default_factory=list)  # how many values each mapper sent it
    heaviest: list[HeavyKey] = field(default_factory=list)  # the heaviest first
    ties: list[int] = field(default_factory=list)  # how many keys are as heavy as each of those
