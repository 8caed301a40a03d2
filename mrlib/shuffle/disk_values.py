"""The values of a key that has too many to hold in memory.

They are written to a scratch file in batches, and `reduce` gets a DiskValues in place of a
list.  It holds the first batch and one other, so a loop, len() and values[i] need little memory.
A method that only a list has, such as sort(), first loads all the values, with a warning.

A change that `reduce` makes inside a value goes when that value's batch is let go.  That does no
harm unless the batch is read again, which is then refused.
"""

import pickle
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial, partialmethod
from itertools import chain
from typing import IO, Any

from mrlib.base.errors import ContractError
from mrlib.base.wording import warn
from mrlib.shuffle.batches import Run, cut, decode, read_batch, write_run
from mrlib.shuffle.values import ATOMS


class DiskValues(Sequence[Any]):
    """It reads like a list.  `advance` is called for each batch, to show that the task is alive."""

    def __init__(self, file: IO[bytes], advance: Callable[[], None] = lambda: None) -> None:
        self._file = file
        self._advance = advance
        self._batches: list[Run] = []  # where each one is in the file
        self._starts = [0]  # the index of each batch's first value, and then the length
        self._held: dict[int, list[Any]] = {}  # the batches that are in memory, by number
        self._changed: set[int] = set()  # those that were let go with changes in them
        self._list: list[Any] | None = None  # all the values, once they have been loaded

    def store(self, values: list[Any]) -> None:
        """Add values at the end."""
        for groups, batch in cut([(None, values)]):
            [(_key, some)] = groups
            self._batches.append(write_run(self._file, [batch]))
            self._starts.append(self._starts[-1] + len(some))

    def _load(self, number: int) -> list[Any]:
        """Return the values of one batch."""
        if number in self._changed:
            raise ContractError(
                "It changed its values in place, and then read them again. They are too many for "
                "memory_mb, so they are on disk, where the changes are lost. Start with "
                "`values = list(values)`, or change copies."
            )
        if number not in self._held:
            for other in self._held.keys() - {0}:  # The rest are often added to values[0].
                self._let_go(other)
            self._held[number] = self._read(number)
        return self._held[number]

    def _read(self, number: int) -> list[Any]:
        place = self._batches[number]
        self._file.seek(place.start)
        [(_key, values)] = decode(read_batch(self._file, place.end))
        self._advance()
        return list(values)

    def _let_go(self, number: int) -> None:
        values = self._held.pop(number)
        may_have_changed = not ATOMS.issuperset(map(type, values))
        if may_have_changed and not _are_the_same(values, self._read(number)):
            self._changed.add(number)

    def __len__(self) -> int:
        if self._list is not None:
            return len(self._list)
        return self._starts[-1]

    def __iter__(self) -> Iterator[Any]:
        if self._list is not None:
            return iter(self._list)
        numbers = range(len(self._batches))
        return chain.from_iterable(map(self._load, numbers))

    def __getitem__(self, index: Any) -> Any:
        if self._list is not None:
            return self._list[index]
        # A range checks the bounds, and understands slices and negative indexes, as a list does.
        position = range(len(self))[index]
        if isinstance(position, range):
            return [self[each] for each in position]
        number = bisect_right(self._starts, position) - 1
        return self._load(number)[position - self._starts[number]]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | DiskValues):
            return NotImplemented
        if len(self) != len(other):
            return False
        return all(mine == theirs for mine, theirs in zip(self, other, strict=True))

    def __radd__(self, other: list[Any]) -> list[Any]:
        return other + list(self)

    def __repr__(self) -> str:
        return repr(list(self))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a list: "call list(), and append these items"."""
        return list, (), None, iter(self)

    def _as_list(self, method: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Load all the values, and call a method of that list."""
        if self._list is None:
            warn(
                f"values.{method}() loads all {len(self):,} of a key's values, which were on disk "
                "because they take more memory than memory_mb allows."
            )
            self._list = list(self)
        return getattr(self._list, method)(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(list, name):
            raise AttributeError(f"A list of values has no attribute {name!r}")
        return partial(self._as_list, name)

    __setitem__ = partialmethod(_as_list, "__setitem__")
    __delitem__ = partialmethod(_as_list, "__delitem__")
    __add__ = partialmethod(_as_list, "__add__")
    __mul__ = partialmethod(_as_list, "__mul__")


def _are_the_same(first: list[Any], second: list[Any]) -> bool:
    """`==` alone will not do: it is false for NaN and most objects, and raises for arrays."""
    with suppress(Exception):
        if first == second:
            return True
    with suppress(Exception):
        return pickle.dumps(first) == pickle.dumps(second)
    return False
