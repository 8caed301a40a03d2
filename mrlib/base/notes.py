"""Notes: what a task tells its master besides its output, for the report.

They travel in the task's reply, and stay in the job's log.  So a later release may
add a field here, but must not change one.  Keys and values are noted as short texts,
since XML-RPC cannot carry every Python object.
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
class Journey:
    """What one task saw of the key that --explain follows."""

    # In a mapper.
    emitted: int = 0
    origins: list[str] = field(default_factory=list)  # the first records that emitted it
    combined: list[str] = field(default_factory=list)  # what each call of combine did to it
    # In a reducer.
    values: str = ""  # empty if the key did not come here
    written: int = 0
    lines: list[str] = field(default_factory=list)  # the first that were written
    error: str = ""


@dataclass
class Sample:
    """A mapper's first record that gave any pairs."""

    place: str
    record: str = ""
    pairs: list[str] = field(default_factory=list)  # the first few
    has_more: bool = False
    key: str = ""  # of the first pair
    pickled_key: str = ""  # the same in hex, for the reducers to look for
    line: str = ""  # that the first pair became, in a map-only job


@dataclass
class Meeting:
    """What became of a sampled key in its reducer."""

    values: str = ""
    lines: list[str] = field(default_factory=list)  # the first few that were written for it
    has_more: bool = False


@dataclass
class Notes:
    loading: float = 0.0  # seconds spent on loading the application, and in its before_ hook
    journey: Journey | None = None
    # From a mapper.
    skipped: list[Skipped] = field(default_factory=list)
    sample: Sample | None = None
    wrote: list[float] = field(default_factory=list)  # the size of each of its regions, in bytes
    # From a reducer.
    meeting: Meeting | None = None
    received: list[int] = field(default_factory=list)  # how many values each mapper sent it
    heaviest: list[HeavyKey] = field(default_factory=list)  # the heaviest first
    ties: list[int] = field(default_factory=list)  # how many keys are as heavy as each of those
    key_range: list[str] = field(default_factory=list)  # its first key and its last
