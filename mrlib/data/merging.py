"""The reduce side of the shuffle: merging sorted runs in a bounded amount of memory.

A merge holds about one batch of each run, and goes in rounds.  The *bound* is
the smallest key at which a run must read on.  Every group below the bound is in
memory already, so one sort puts them all in order.  The bound's own values may
go on for many batches, so they are gathered run by run, on disk if need be.

When a batch of each run would not fit, neighbouring runs are first merged into
longer ones in a scratch file.  Runs come in input order and every merge is
stable, so a key's values stay in input order.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain, repeat
from operator import itemgetter
from typing import IO, Any, NamedTuple

from mrlib.base.errors import LostOutput
from mrlib.base.records import Group
from mrlib.data import batches, keys
from mrlib.data.batches import Opener, Run
from mrlib.data.disk_values import DiskValues
from mrlib.data.grouping import group
from mrlib.data.values import EXPANSION, footprint


class Source(NamedTuple):
    """A run, and how to get at it."""

    file: str | None  # the mapper's location that holds it; None for a run that a merge made
    opener: Opener
    run: Run

    @classmethod
    def written_to(cls, scratch: IO[bytes], run: Iterable[bytes], file: str | None) -> "Source":
        return cls(file, lambda: nullcontext(scratch), batches.write_run(scratch, run))

    @property
    def memory(self) -> int:
        """What a merge holds of it."""
        batch = EXPANSION * self.run.largest
        return 2 * batch if self.run.batches == 1 else max(batch, batches.BATCH_MEMORY) * 5 // 4


class _Cursor:
    """The groups of a run that have been read and not yet merged."""

    def __init__(self, unread: Iterator[list[Group]], count: int) -> None:
        self.groups: list[Group] = []
        self.left = count  # batches
        self._unread = unread
        self._enough = 1

    def top_up(self) -> None:
        if self.left and len(self.groups) < self._enough:
            batch = next(self._unread)
            self.groups += batch
            self.left -= 1
            self._enough = len(batch) // 4 + 1


class Merge:
    """An iterable of (key, values), one for each distinct key of the sources, in key order.

    `scratch` returns the file to use when memory is not enough.  `advance` is
    told of every batch that is read, with the number of bytes that it adds to
    those consumed from the original sources.
    """

    def __init__(
        self,
        sources: list[Source],
        plain_keys: bool,
        memory: int,
        scratch: Callable[[], IO[bytes]],
        advance: Callable[[int], None] = lambda size: None,
    ) -> None:
        self.received: Counter[str] = Counter()  # values, by the location that held them
        self._sources = sources
        self._order: Callable[[Group], Any] = keys.key_of if plain_keys else keys.rank_of
        self._scratch = scratch
        self._advance = advance
        self._merge_room = memory * 3 // 4
        self._key_room = memory // 2
        self._loaded = 0  # the memory that all the batches so far have taken

    def __iter__(self) -> Iterator[tuple[Any, Sequence[Any]]]:
        return chain.from_iterable(self.rounds())

    def rounds(self) -> Iterator[Sequence[tuple[Any, Sequence[Any]]]]:
        """Yield the same, a list at a time."""
        for below, at_bound in self._rounds(self._few_enough(self._sources)):
            yield self._joined(below)
            del below[:]
            if first := next(at_bound, None):
                yield [(first[0], self._gathered(chain([first], at_bound)))]

    def _rounds(self, sources: list[Source]) -> Iterator[tuple[list[Group], Iterator[Group]]]:
        """Yield each round's groups: those below the bound, sorted, and those at it."""
        cursors = [_Cursor(self._read(source), source.run.batches) for source in sources]
        while cursors := [cursor for cursor in cursors if cursor.groups or cursor.left]:
            for cursor in cursors:
                cursor.top_up()
            try:
                bound, stops, below = self._plan_round(cursors)
            except TypeError:  # keys of several types
                self._order = keys.rank_of
                bound, stops, below = self._plan_round(cursors)
            for cursor, stop in zip(cursors, stops, strict=True):
                del cursor.groups[:stop]
            yield below, self._at(bound, cursors)

    def _plan_round(self, cursors: list[_Cursor]) -> tuple[Any, list[int], list[Group]]:
        order = self._order
        if ends := [order(cursor.groups[-1]) for cursor in cursors if cursor.left]:
            bound = min(ends)
            stops = [bisect_left(cursor.groups, bound, key=order) for cursor in cursors]
        else:  # the last round, which takes all
            bound, stops = None, [len(cursor.groups) for cursor in cursors]
        below: list[Group] = []
        for cursor, stop in zip(cursors, stops, strict=True):
            below += cursor.groups[:stop]
        below.sort(key=order)
        return bound, stops, below

    def _at(self, bound: Any, cursors: list[_Cursor]) -> Iterator[Group]:
        for cursor in cursors:
            while cursor.groups and self._order(cursor.groups[0]) == bound:
                yield cursor.groups.pop(0)
                if not cursor.groups:
                    cursor.top_up()

    def _joined(self, groups: list[Group]) -> list[Group]:
        """Make one group of neighbours with equal keys."""
        joined = []
        values: list[Any] = []
        previous: Any = self  # which equals no key
        for rank, each in zip(map(self._order, groups), groups, strict=True):
            if rank == previous:
                values += each[1]
            else:
                previous, values = rank, each[1]
                joined.append(each)
        return joined

    def _gathered(self, groups: Iterator[Group]) -> Sequence[Any]:
        values: list[Any] = []
        limit = self._loaded + self._key_room
        for _, some in groups:
            values += some
            if self._loaded > limit:
                on_disk = DiskValues(self._scratch(), self._advance)
                on_disk.store(values)
                values.clear()
                for _, rest in groups:
                    on_disk.store(rest)
                return on_disk
        return values

    def _read(self, source: Source) -> Iterator[list[Group]]:
        try:
            for batch in batches.read_run(source.opener, source.run):
                groups = batches.decode(batch)
                self._loaded += footprint(batch)
                self._advance(0 if source.file is None else len(batch))
                if source.file is not None:
                    self.received[source.file] += sum(map(len, map(itemgetter(1), groups)))
                yield groups
        except (batches.Damaged, FileNotFoundError) as error:
            if source.file is None:
                raise
            reason = str(error) if isinstance(error, batches.Damaged) else "it is missing"
            raise LostOutput([source.file], reason) from None

    def _few_enough(self, sources: list[Source]) -> list[Source]:
        """Merge neighbours, no more than needed, until what is held of each source fits."""
        sources, start = list(sources), 0
        while len(sources) > 2:
            sizes = [source.memory for source in sources]
            excess = sum(sizes) - self._merge_room
            if excess <= 0:
                break
            if start + 2 > len(sources):
                start = 0  # another pass
            stop, size = start + 2, sizes[start] + sizes[start + 1]
            while stop < len(sources) and size + sizes[stop] <= self._merge_room:
                if size - 2 * batches.BATCH_MEMORY >= excess:
                    break  # that frees enough, even if the merged run's batches are large
                stop, size = stop + 1, size + sizes[stop]
            merged = chain.from_iterable(chain.from_iterable(self._rounds(sources[start:stop])))
            sources[start:stop] = [Source.written_to(self._scratch(), batches.pack(merged), None)]
            start += 1
        return sources


def in_order(values: Sequence[Any], memory: int, scratch: Callable[[], IO[bytes]]) -> Iterable[Any]:
    """Sort plain values, however many, by making them the keys of a shuffle of their own."""
    if isinstance(values, list):
        return sorted(values)
    sources = []
    for spill in group(zip(values, repeat(None)), memory):
        run = batches.pack(keys.take_sorted(spill.groups, True))
        sources.append(Source.written_to(scratch(), run, None))
    merge = Merge(sources, True, memory, scratch)
    return chain.from_iterable(repeat(value, len(times)) for value, times in merge)
