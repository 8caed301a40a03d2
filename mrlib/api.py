"""The base classes of an application."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any

from mrlib.errors import ContractError, brief

Pair = tuple[Any, Any]

BUILT_IN_COUNTERS = (
    "map_input_records",
    "map_output_records",
    "reduce_input_groups",
    "reduce_output_records",
)


class _Base:
    """What mappers and reducers share: parameters and counters."""

    params: Mapping[str, Any] = MappingProxyType({})
    _mapreduce_counters: dict[str, float] | None = None  # None outside a job

    def count(self, name: str, amount: float = 1) -> None:
        """Add to one of the job's counters.  Only winning attempts count."""
        if not isinstance(name, str) or name in BUILT_IN_COUNTERS:
            raise ContractError(
                f"A counter's name is a string that is not built in, so not {brief(name)}."
            )
        counters = self._mapreduce_counters
        if counters is not None:
            counters[name] = counters.get(name, 0) + amount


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
