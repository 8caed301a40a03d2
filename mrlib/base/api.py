"""The base classes of an application, and its counters.

A worker makes an instance for each task, and gives it that task's `params` and Counters.
The counters go back in the task's reply, so only winning attempts count.
"""

import os
import threading
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any

from mrlib.base.errors import ContractError
from mrlib.base.records import Pair
from mrlib.base.wording import brief

BUILT_IN_COUNTERS = (
    "map_input_records",
    "map_output_records",
    "reduce_input_groups",
    "reduce_output_records",
)


def users_counters(counters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: total for name, total in counters.items() if name not in BUILT_IN_COUNTERS}


class Counters:
    """One attempt's counters.  The user's threads may all add to them, but no other process."""

    def __init__(self, is_a_copy: bool = False) -> None:
        self.totals: dict[str, Any] = {}
        self._lock = threading.RLock()
        self._pid = None if is_a_copy else os.getpid()  # A forked process has a copy too.

    def add(self, name: str, amount: float) -> None:
        if self._pid != os.getpid():
            raise ContractError(
                f"self.count({name!r}) was called on a copy of the application, as in a Pool, "
                "where it would be lost. Return the amount, and count it in the method."
            )
        with self._lock:
            self.totals[name] = self.totals.get(name, 0) + amount

    def __reduce__(self) -> tuple[type, tuple[bool]]:
        return Counters, (True,)


class _Base:
    """What mappers and reducers share: parameters and counters."""

    params: Mapping[str, Any] = MappingProxyType({})
    _mapreduce_counters: Counters | None = None  # None outside a job

    def count(self, name: str, amount: float = 1) -> None:
        """Add to one of the job's counters.  Only winning attempts count."""
        if not isinstance(name, str) or name in BUILT_IN_COUNTERS:
            raise ContractError(
                f"A counter's name is a string that is not built in, so not {brief(name)}."
            )
        if self._mapreduce_counters is not None:
            self._mapreduce_counters.add(name, amount)


class Mapper(_Base):
    """The map half of an application.  Each task gets an instance of its own.

    Override map().  You may also define:

    combine(key, values)      yield pairs that stand for these, to shrink the shuffle
    partition(key, regions)   return the key's region, from 0 to regions - 1
    before_map()              called before a task's first record
    after_map()               called after its last; may yield pairs
    """

    def map(self, key: Any, value: Any) -> Iterable[Pair] | None:
        """Yield pairs for one record: by default, a document's name and one line."""
        raise NotImplementedError


class Reducer(_Base):
    """The reduce half of an application.  Each task gets an instance of its own.

    Override reduce().  You may also define:

    before_reduce()           called before a task's first key
    after_reduce()            called after its last; may yield pairs
    """

    def reduce(self, key: Any, values: Any) -> Iterable[Pair] | None:
        """Yield pairs for one key, given the sequence of its values in input order."""
        raise NotImplementedError
