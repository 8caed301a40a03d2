"""The reduce side of the shuffle: merging sorted runs in a bounded amount of memory.

A merge holds about one batch of each run, and goes in rounds:

               in memory     still on disk
    run 0      a  c  f   |   f  g ...
    run 1      b  c  h   |   k ...

The *bound* is the smallest key at which a run must read on: here, f.  Every group below
the bound is in memory already, so one sort puts them all in order (a, b, c, c).  That is
much quicker in Python than a heap, which takes one group at a time.  The bound's own values
may go on for many batches, so they are gathered run by run, on disk if need be.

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

WholeGroup = tuple[Any, Sequence[Any]]  # a key, and all of its values

_values_of = itemgetter(1)
_NO_KEY = object()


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
        weight = max(weight, batches.BATCH_MEMORY)
        return weight * 5 // 4  # a cursor reads on when a quarter of a batch is left


class _Cursor:
    """The groups of a run that have been read and not yet merged."""

    def __init__(self, unread: Iterator[list[Group]], count: int) -> None:
        self.groups: list[Group] = []
        self.batches_left = count
        self._unread = unread
        self._enough = 1

    @property
    def finished(self) -> bool:
        return not self.groups and not self.batches_left

    def top_up(self) -> None:
        """Read a batch if few groups are left.  To wait until none are makes the rounds short."""
        if self.batches_left and len(self.groups) < self._enough:
            batch = next(self._unread)
            self.groups += batch
            self.batches_left -= 1
            self._enough = len(batch) // 4 + 1


class _Round(NamedTuple):
    below: list[Group]  # the groups below the bound, sorted.  A key may be in several.
    at_bound: Iterator[Group]  # it reads as it goes, and must be used up before the next round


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
        self._merge_room = memory * 3 // 4  # for a batch of each run
        self._key_room = memory // 2  # for one key's values
        self._loaded = 0  # the weight of all the batches that have been read so far

    def __iter__(self) -> Iterator[WholeGroup]:
        return chain.from_iterable(self.rounds())

    def rounds(self) -> Iterator[Sequence[WholeGroup]]:
        """Yield the same, a list at a time."""
        sources = self._few_enough(self._sources)
        for below, at_bound in self._rounds(sources):
            yield self._joined(below)
            below.clear()  # to make room for the bound's values
            first = next(at_bound, None)
            if first is not None:
                key, _ = first
                yield [(key, self._gathered(chain([first], at_bound)))]

    def _rounds(self, sources: list[Source]) -> Iterator[_Round]:
        cursors = [_Cursor(self._read(source), source.run.batches) for source in sources]
        while True:
            cursors = [cursor for cursor in cursors if not cursor.finished]
            if not cursors:
                return
            for cursor in cursors:
                cursor.top_up()
            try:
                next_round = self._take_round(cursors)
            except TypeError:  # plain keys of several types, which only their ranks can order
                self._order = keys.rank_of
                next_round = self._take_round(cursors)
            yield next_round

    def _take_round(self, cursors: list[_Cursor]) -> _Round:
        """Take the groups below the bound.  If a comparison raises, nothing has been taken."""
        order = self._order
        last_groups = [cursor.groups[-1] for cursor in cursors if cursor.batches_left]
        if last_groups:
            bound = min(map(order, last_groups))
            stops = [bisect_left(cursor.groups, bound, key=order) for cursor in cursors]
        else:  # everything has been read, so this round takes all
            bound = _NO_KEY
            stops = [len(cursor.groups) for cursor in cursors]

        below: list[Group] = []
        for cursor, stop in zip(cursors, stops, strict=True):
            below += cursor.groups[:stop]
        below.sort(key=order)

        for cursor, stop in zip(cursors, stops, strict=True):
            del cursor.groups[:stop]
        return _Round(below, self._groups_at(bound, cursors))

    def _groups_at(self, bound: Any, cursors: list[_Cursor]) -> Iterator[Group]:
        for cursor in cursors:
            while cursor.groups and self._order(cursor.groups[0]) == bound:
                yield cursor.groups.pop(0)
                if not cursor.groups:
                    cursor.top_up()

    def _joined(self, groups: list[Group]) -> list[Group]:
        """Make one group of neighbours with equal keys.  The first of those keys stands for all."""
        order = self._order
        joined = []
        values: list[Any] = []  # of the last group in `joined`
        previous = _NO_KEY
        for each in groups:
            place = order(each)
            if place == previous:
                values += each[1]
            else:
                joined.append(each)
                values = each[1]
                previous = place
        return joined

    def _gathered(self, groups: Iterator[Group]) -> Sequence[Any]:
        """Return all the values of one key's groups: as a list if they fit, or else on disk."""
        values: list[Any] = []
        limit = self._loaded + self._key_room
        for _key, some in groups:
            values += some
            if self._loaded > limit:
                break
        else:
            return values

        on_disk = DiskValues(self._scratch(), self._advance)
        on_disk.store(values)
        values.clear()
        for _key, some in groups:
            on_disk.store(some)
        return on_disk

    def _read(self, source: Source) -> Iterator[list[Group]]:
        """Yield a source's batches as lists, and keep count of them."""
        try:
            for batch in batches.read_run(source.opener, source.run):
                groups = batches.decode(batch)
                self._loaded += footprint(batch)
                if source.file is None:  # these were counted when an earlier merge read them
                    self._advance(0)
                else:
                    self._advance(len(batch))
                    self.received[source.file] += sum(map(len, map(_values_of, groups)))
                yield groups
        except (batches.Damaged, FileNotFoundError) as error:
            if source.file is None:  # no mapper is to blame
                raise
            reason = str(error) if isinstance(error, batches.Damaged) else "it is missing"
            raise LostOutput([source.file], reason) from None

    def _few_enough(self, sources: list[Source]) -> list[Source]:
        """Merge neighbours, no more than needed, until what is held of each source fits."""
        sources = list(sources)
        start = 0
        while len(sources) > 2:
            sizes = [source.memory for source in sources]
            excess = sum(sizes) - self._merge_room
            if excess <= 0:
                break
            if start + 2 > len(sources):
                start = 0  # another pass
            stop = start + self._how_many_to_merge(sizes[start:], excess)
            run = self._one_run(sources[start:stop])
            sources[start:stop] = [Source.written_to(self._scratch(), run, None)]
            start += 1
        return sources

    def _how_many_to_merge(self, sizes: list[int], excess: int) -> int:
        """Take two sources, and more while they fit and the excess is not yet freed."""
        count = 2
        total = sizes[0] + sizes[1]
        for size in sizes[2:]:
            freed = total - 2 * batches.BATCH_MEMORY  # the merged run will need room too
            if freed >= excess or total + size > self._merge_room:
                break
            count += 1
            total += size
        return count

    def _one_run(self, sources: list[Source]) -> Iterator[bytes]:
        """Merge some sources into the batches of one run.

        pack() counts values and does not weigh them, so it might wait for hundreds of large
        ones.  It is therefore given a portion at a time, whose weight is known here.
        """
        room = min(self._key_room, 16 * batches.BATCH_MEMORY)
        portion: list[Group] = []
        limit = self._loaded + room
        for below, at_bound in self._rounds(sources):
            portion += below
            below.clear()
            for each in at_bound:  # every round but the last has some
                portion.append(each)
                if self._loaded > limit:
                    yield from batches.pack(portion)
                    portion = []
                    limit = self._loaded + room
        yield from batches.pack(portion)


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
