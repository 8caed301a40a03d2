"""The reduce side of the shuffle: merging sorted runs in a bounded amount of memory.

A merge holds one batch of each run.  When those would not fit together,
neighbouring runs are first merged into longer ones in a scratch file.  Runs
come in input order and every merge is stable, so a key's values stay in input
order.  A key whose values do not fit gets a sequence that is backed by disk.
"""

import heapq
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain, groupby
from operator import itemgetter
from typing import IO, Any, NamedTuple

from mrlib.data import keys
from mrlib.data.batches import (
    BATCH_BYTES,
    Damaged,
    Group,
    Opener,
    Run,
    cut,
    decode,
    pack,
    read_run,
    write_run,
)
from mrlib.data.values import EXPANSION
from mrlib.errors import LostOutput

_key, _values = itemgetter(0), itemgetter(1)


class Source(NamedTuple):
    """A run, and how to get at it."""

    mapper: int | None  # the map task that wrote it; None for a run that a merge made
    opener: Opener
    run: Run


class Merge:
    """An iterable of (key, values), one for each distinct key of the sources, in key order.

    `scratch` returns the file to use when memory is not enough.  `advance` is
    told of every batch that is read, with the number of bytes that it adds to
    those consumed from the original sources.
    """

    def __init__(
        self,
        sources: list[Source],
        memory: int,
        scratch: Callable[[], IO[bytes]],
        advance: Callable[[int], None] = lambda size: None,
    ) -> None:
        self.received: Counter[int] = Counter()  # values, by the map task that sent them
        self._sources = sources
        self._shape = keys.common_shape({source.run.shape for source in sources})
        self._scratch = scratch
        self._advance = advance
        # These count the bytes of batches: held by the merge, held for one key, read so far.
        self._merge_room = memory * 3 // 4 // EXPANSION
        self._key_room = memory // 2 // EXPANSION
        self._read = 0

    def __iter__(self) -> Iterator[tuple[Any, Sequence[Any]]]:
        for key, pieces in groupby(self._merge(self._few_enough(self._sources)), _key):
            values: list[Any] = []
            limit = self._read + self._key_room
            for _, piece in pieces:
                values += piece
                if self._read > limit:
                    rest = map(_values, pieces)  # noqa: B031 (those that the loop has not taken)
                    yield key, DiskValues(chain([values], rest), self._scratch(), self._advance)
                    break
            else:
                yield key, values

    def _merge(self, sources: list[Source]) -> Iterable[Group]:
        runs = [chain.from_iterable(self._batches(source)) for source in sources]
        if self._shape is keys.MIXED:
            return heapq.merge(*runs, key=lambda group: keys.sort_key(group[0]))
        return heapq.merge(*runs, key=_key)

    def _batches(self, source: Source) -> Iterator[list[Group]]:
        try:
            for batch in read_run(source.opener, source.run):
                groups = decode(batch)
                self._read += len(batch)
                self._advance(0 if source.mapper is None else len(batch))
                if source.mapper is not None:
                    self.received[source.mapper] += sum(map(len, map(_values, groups)))
                yield groups
        except (Damaged, FileNotFoundError) as error:
            if source.mapper is None:
                raise
            reason = str(error) if isinstance(error, Damaged) else "it is missing"
            raise LostOutput([source.mapper], reason) from None

    def _few_enough(self, sources: list[Source]) -> list[Source]:
        """Merge neighbours, no more than needed, until one batch of each source fits."""
        sources, start = list(sources), 0
        while len(sources) > 2:
            sizes = [source.run.largest for source in sources]
            excess = sum(sizes) - self._merge_room
            if excess <= 0:
                break
            if start + 2 > len(sources):
                start = 0  # another pass
            stop = start + 2
            while stop < len(sources) and sum(sizes[start : stop + 1]) <= self._merge_room:
                if sum(sizes[start:stop]) - 2 * BATCH_BYTES >= excess:
                    break  # that frees enough, even if the merged run's batches are large
                stop += 1
            sources[start:stop] = [self._merge_to_disk(sources[start:stop])]
            start += 1
        return sources

    def _merge_to_disk(self, sources: list[Source]) -> Source:
        def batches() -> Iterator[bytes]:
            window, limit = [], self._read + self._key_room // 8
            for group in self._merge(sources):
                window.append(group)
                if self._read > limit:
                    yield from pack(window)
                    window, limit = [], self._read + self._key_room // 8
            yield from pack(window)

        file = self._scratch()
        return Source(None, lambda: nullcontext(file), write_run(file, self._shape, batches()))


class DiskValues(Sequence[Any]):
    """The values of a key that has too many to hold.  It reads like a list."""

    def __init__(
        self, pieces: Iterable[list[Any]], file: IO[bytes], advance: Callable[[int], None]
    ) -> None:
        self._file = file
        self._advance = advance
        self._runs: list[Run] = []  # one batch each
        self._starts = [0]  # the index of each batch's first value, and then the length
        self._cached: tuple[int, list[Any]] = -1, []
        for piece in pieces:
            for ((_, values),), batch in cut([(None, piece)]):
                self._runs.append(write_run(file, keys.MIXED, [batch]))
                self._starts.append(self._starts[-1] + len(values))

    def _load(self, number: int) -> list[Any]:
        if self._cached[0] != number:
            (batch,) = read_run(lambda: nullcontext(self._file), self._runs[number])
            self._cached = number, decode(batch)[0][1]
            self._advance(0)
        return self._cached[1]

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(map(self._load, range(len(self._runs))))

    def __getitem__(self, index: Any) -> Any:
        position = range(len(self))[index]  # which checks the bounds and resolves a slice
        if isinstance(position, range):
            return [self[each] for each in position]
        number = bisect_right(self._starts, position) - 1
        return self._load(number)[position - self._starts[number]]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | DiskValues):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"values has no {name}(): this key's values are on disk, so they can only be read. "
            "Use sorted(values) or list(values), or raise memory_mb."
        )

    def __repr__(self) -> str:
        return repr(list(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)
