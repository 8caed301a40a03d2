"""The values of a key that has too many to hold in memory."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partialmethod
from itertools import chain
from typing import IO, Any

from mrlib.base.errors import warn
from mrlib.data.batches import Run, cut, decode, read_run, write_run


class DiskValues(Sequence[Any]):
    """It reads like a list, a batch at a time.  To be changed, it becomes one."""

    def __init__(self, file: IO[bytes], advance: Callable[[int], None]) -> None:
        self._file = file
        self._advance = advance
        self._runs: list[Run] = []  # one batch each
        self._starts = [0]  # the index of each batch's first value, and then the length
        self._cached: tuple[int, list[Any]] = -1, []
        self._list: list[Any] | None = None

    def store(self, values: list[Any]) -> None:
        for ((_, some),), batch in cut([(None, values)]):
            self._runs.append(write_run(self._file, [batch]))
            self._starts.append(self._starts[-1] + len(some))

    def _load(self, number: int) -> list[Any]:
        if self._cached[0] != number:
            (batch,) = read_run(lambda: nullcontext(self._file), self._runs[number])
            self._cached = number, decode(batch)[0][1]
            self._advance(0)
        return self._cached[1]

    def __len__(self) -> int:
        return self._starts[-1] if self._list is None else len(self._list)

    def __iter__(self) -> Iterator[Any]:
        if self._list is not None:
            return iter(self._list)
        return chain.from_iterable(map(self._load, range(len(self._runs))))

    def __getitem__(self, index: Any) -> Any:
        if self._list is not None:
            return self._list[index]
        position = range(len(self))[index]  # which checks the bounds and resolves a slice
        if isinstance(position, range):
            return [self[each] for each in position]
        number = bisect_right(self._starts, position) - 1
        return self._load(number)[position - self._starts[number]]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | DiskValues):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def _as_list(self, method: str, /, *arguments: Any, **keywords: Any) -> Any:
        if self._list is None:
            warn(
                f"values.{method}() loads all {len(self):,} of a key's values, which were on disk "
                "because they take more memory than memory_mb allows."
            )
            self._list = list(self)
        return getattr(self._list, method)(*arguments, **keywords)

    def __radd__(self, other: list[Any]) -> list[Any]:
        return other + list(self)

    def __repr__(self) -> str:
        return repr(list(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)


for _method in (
    *("sort", "reverse", "append", "extend", "insert", "pop", "remove", "clear", "copy"),
    *("__setitem__", "__delitem__", "__add__", "__mul__"),
):
    setattr(DiskValues, _method, partialmethod(DiskValues._as_list, _method))
