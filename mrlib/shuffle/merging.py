"""The reduce side of the shuffle: merging sorted runs in a bounded amount of memory.

    run 0      a  c  f ...
    run 1      b  c  h ...      --heapq.merge-->  a b c c f h  --by key-->  a b c f h

A merge holds one batch of each run.  When even that would not fit, neighbouring runs are first
merged into longer ones in a scratch file.  Runs come in input order and every merge is stable,
so a key's values stay in input order.  If one key's values do not fit, they wait on disk.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain, islice, repeat
from operator import itemgetter, length_hint
from typing import IO, Any, NamedTuple

from mrlib.base.errors import LostOutput
from mrlib.base.records import Group
from mrlib.shuffle import batches, keys
from mrlib.shuffle.batches import Opener, Run
from mrlib.shuffle.disk_values import DiskValues
from mrlib.shuffle.grouping import group
from mrlib.shuffle.values import EXPANSION, footprint

WholeGroup = tuple[Any, Sequence[Any]]  # a key, and all of its values

_values_of = itemgetter(1)


class Source(NamedTuple):
    """A run, and how to get at it."""

    file: str | None  # the mapper's location that holds it; None for a run that a merge made
    opener: Opener
    run: Run

    @classmethod
    def written_to(cls, scratch: IO[bytes], run: Iterable[bytes], file: str | None) -> "Source":
        """Append a run's batches to a scratch file, which must stay open."""
        return cls(file, lambda: nullcontext(scratch), batches.write_run(scratch, run))

    @property
    def memory(self) -> int:
        """Estimate what a merge holds of it, from the size of its batches on disk."""
        weight = EXPANSION * self.run.largest
        if self.run.batches == 1:  # it may be tiny, but small containers weigh more than this
            return 2 * weight
        return max(weight, batches.BATCH_MEMORY)


class Merge:
    """An iterable of (key, values), one for each distinct key of the sources, in key order.

    `scratch` returns the file to use when memory is not enough.  `advance` is
    called for every batch that is read, to show that the task is alive.
    """

    def __init__(
        self,
        sources: list[Source],
        plain_keys: bool,
        memory: int,
        scratch: Callable[[], IO[bytes]],
        advance: Callable[[], None] = lambda: None,
    ) -> None:
        self.received: Counter[str] = Counter()  # values, by the location that held them
        self._sources = sources
        self._order: Callable[[Group], Any] = keys.key_of if plain_keys else keys.rank_of
        self._scratch = scratch
        self._advance = advance
        self._merge_room = memory * 3 // 4  # for a batch of each run
        self._key_room = memory // 2  # for one key's values
        self._given = 0  # how many keys have been yielded
        self._loaded = 0  # the weight of all the batches that have been read so far
        self._places: dict[Source, Callable[[], float]] = {}  # how many of its bytes are done

    def __iter__(self) -> Iterator[WholeGroup]:
        try:
            yield from self._by_key(self._merged(self._few_enough()))
        except TypeError:  # Plain keys of several types have met, and only ranks can order them.
            if self._order is keys.rank_of:
                raise
            self._order = keys.rank_of
            self.received.clear()
            given, self._given = self._given, 0
            yield from islice(self, given, None)

    def bytes_done(self) -> int:
        places = list(self._places.values())  # Another thread is adding to them.
        done = [place() for place in places]
        return int(sum(done))

    def _by_key(self, groups: Iterator[Group]) -> Iterator[WholeGroup]:
        """Join the neighbours that have one key.  This loop runs once for every group.

        The first group is taken before it, so that it can be a `for` loop.  A `while` loop would
        be shorter, but it adds 1% to a job with many keys.
        """
        order = self._order
        first = next(groups, None)
        if first is None:
            return
        place = order(first)
        key = first[0]
        values: Any = [*first[1]]  # a copy, or its batch would keep them all alive
        limit = self._loaded + self._key_room
        for each in groups:
            next_place = order(each)
            if next_place != place:
                self._given += 1
                yield key, values
                place = next_place
                key, its_first = each
                values = [*its_first]
                limit = self._loaded + self._key_room
            elif self._loaded > limit:
                values = self._on_disk(values, each[1])
            else:
                values += each[1]
        yield key, values

    def _on_disk(self, values: list[Any] | DiskValues, more: list[Any]) -> DiskValues:
        """Add to one key's values, which no longer fit in memory."""
        if isinstance(values, list):
            held, values = values, DiskValues(self._scratch(), self._advance)
            values.store(held)
        values.store(more)
        return values

    def _merged(self, sources: list[Source]) -> Iterator[Group]:
        runs = [chain.from_iterable(self._read(source)) for source in sources]
        return iter(heapq.merge(*runs, key=self._order))

    def _read(self, source: Source) -> Iterator[Iterator[Group]]:
        """Yield the groups of each of a source's batches, and keep count of them."""
        bytes_read = 0
        try:
            for batch in batches.read_run(source.opener, source.run):
                groups = batches.decode(batch)
                unmerged = iter(groups)
                bytes_read += len(batch)
                self._loaded += footprint(batch)
                self._advance()
                if source.file:  # Otherwise these were counted when an earlier merge read them.
                    self.received[source.file] += sum(map(len, map(_values_of, groups)))
                    each = len(batch) / len(groups)
                    self._places[source] = partial(_bytes_before, unmerged, bytes_read, each)
                yield unmerged
        except (batches.Damaged, FileNotFoundError) as error:
            if source.file is None:  # no mapper is to blame
                raise
            reason = str(error) if isinstance(error, batches.Damaged) else "it is missing"
            raise LostOutput([source.file], reason) from None

    def _few_enough(self) -> list[Source]:
        """Merge neighbours, as many at a time as fit, until a batch of each source fits."""
        sources = self._sources
        while (at_once := self._how_many_fit(sources)) < len(sources):
            lots = [sources[start : start + at_once] for start in range(0, len(sources), at_once)]
            sources = [Source.written_to(self._scratch(), self._one_run(lot), None) for lot in lots]
        return sources

    def _how_many_fit(self, sources: list[Source]) -> int:
        average = sum(source.memory for source in sources) // max(len(sources), 1)
        return max(self._merge_room // (average + 1), 2)

    def _one_run(self, sources: list[Source]) -> Iterator[bytes]:
        """Merge some sources into the batches of one run.

        pack() counts values and does not weigh them, so it might wait for hundreds of large
        ones.  It is therefore given a portion at a time, whose weight is known here.
        """
        room = min(self._key_room // 2, 16 * batches.BATCH_MEMORY)
        portion: list[Group] = []
        limit = self._loaded + room
        for each in self._merged(sources):
            portion.append(each)
            if self._loaded > limit:
                yield from batches.pack(portion)
                portion = []
                limit = self._loaded + room
        yield from batches.pack(portion)


def _bytes_before(unmerged: Iterator[Group], bytes_read: int, bytes_each: float) -> float:
    """Reading runs a batch ahead of the work, and the heap holds one more group."""
    return bytes_read - (length_hint(unmerged) + 1) * bytes_each


def in_order(values: Iterable[Any], memory: int, scratch: Callable[[], IO[bytes]]) -> Iterable[Any]:
    """Sort plain values, however many, by making them the keys of a shuffle of their own."""
    if isinstance(values, list):
        return sorted(values)
    pairs = zip(values, repeat(None))
    sources = []
    for spill in group(pairs, memory):
        run = batches.pack(keys.take_sorted(spill.groups, plain=True))
        sources.append(Source.written_to(scratch(), run, None))
    merge = Merge(sources, plain_keys=True, memory=memory, scratch=scratch)
    # A value that came three times is now a key with three Nones.
    repeats = (repeat(value, len(nones)) for value, nones in merge)
    return chain.from_iterable(repeats)
