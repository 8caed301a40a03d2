"""The ways in which --check varies a job.  These run in its workers.

Each but InOneProcess is a wrapper: it takes an application's methods, and returns others.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from mrlib.application.methods import Methods, TaskContext
from mrlib.application.pipelines import stages_of
from mrlib.base.kinds import Phase
from mrlib.base.records import Group, Pair
from mrlib.job.from_python import RunJob
from mrlib.job.job import Job
from mrlib.shuffle.keys import rank_of


def plain(methods: Methods, context: TaskContext) -> Methods:
    return methods._replace(combine=None, partition=None)


def uncombined(methods: Methods, context: TaskContext) -> Methods:
    return methods._replace(combine=None)


def reordered(methods: Methods, context: TaskContext) -> Methods:
    """Give reduce each key's values in another order."""

    def reduce(key: Any, values: Sequence[Any]) -> Iterable[Pair]:
        # Not simply reversed, which would leave the middle value, and any palindrome, in place.
        shuffled = list(values[1::2]) + list(values[::2])
        if len(shuffled) > 2:
            shuffled.reverse()
        return methods.reduce(key, shuffled)

    return plain(methods, context)._replace(reduce=reduce)


def recombined(rounds: int, methods: Methods, context: TaskContext) -> Methods:
    """Combine each key's values in uneven lots, and with two rounds, the results again."""

    def combine(groups: Iterable[Group]) -> Iterable[Group]:
        result = list(groups)
        for _ in range(rounds):
            result = _combine_in_lots(methods, result)
        return result

    return methods._replace(combine=combine, partition=None)


def _combine_in_lots(methods: Methods, groups: list[Group]) -> list[Group]:
    """Combine the first value of each key, then its next 3, its next 9, and so on."""
    assert methods.combine
    combined: dict[Any, list[Any]] = {key: [] for key, _ in groups}
    start = 0
    size = 1
    while groups:
        lots = [(key, values[start : start + size]) for key, values in groups]
        for key, values in methods.combine(lots):
            combined.setdefault(key, []).extend(values)  # On Hadoop's line, it may be a new key.
        start += size
        size *= 3
        groups = [(key, values) for key, values in groups if len(values) > start]
    left = [(key, values) for key, values in combined.items() if values]
    return sorted(left, key=rank_of)


def probe(regions: int, methods: Methods, context: TaskContext) -> Methods:
    """Give each key the set of regions that its pairs are sent to."""

    def regions_of(groups: Iterable[Group]) -> Iterable[Group]:
        assert methods.partition
        groups = list(groups)
        found: dict[Any, list[int]] = {key: [] for key, _ in groups}
        # Twice, to catch one that deals keys out in turn, or by chance.
        for region, (key, _) in methods.partition(groups + groups[::-1], regions):
            found[key].append(region)
        return found.items()

    def as_a_set(key: Any, values: Sequence[int]) -> Iterable[Pair]:
        return [(key, set(values))]

    return Methods(
        before_map=methods.before_map,
        map=methods.map,
        after_map=methods.after_map,
        combine=regions_of,
        reduce=as_a_set,
    )


class InOneProcess(NamedTuple):
    """An application whose one task runs a whole job inline, and yields its answer."""

    job: Job
    run_job: RunJob

    @property
    def name(self) -> str:
        return "inline"

    def defines(self, method: str) -> bool:
        return method == "map"

    def code(self, phase: Phase) -> Sequence[Any]:
        parts = [self.job.params]
        for stage in stages_of(self.job.application):
            parts += [stage.params, *stage.application.code(Phase.MAP)]
            parts += stage.application.code(Phase.REDUCE)
        return parts if phase is Phase.MAP else ()

    def start(self, context: TaskContext) -> Methods:
        return Methods(map=self._run)

    def _run(self, key: Any, value: Any) -> Iterator[Pair]:
        return self.run_job(self.job).pairs()


def with_one_more_key(methods: Methods, context: TaskContext) -> Methods:
    """Give a reducer script its first key again, after its last.  The first pair names the last."""
    first: list[Group] = []
    last_key = b""

    def reduce(key: bytes, values: Sequence[bytes]) -> Iterable[Pair]:
        nonlocal last_key
        last_key = key
        if not first:
            first.append((key, list(islice(values, 1))))
        return methods.reduce(key, values)

    def after_reduce() -> Iterator[Pair]:
        yield last_key.decode("utf-8", "surrogateescape").partition("\t")[0], None
        for key, values in first:
            yield from methods.reduce(key, values)
        yield from methods.after_reduce()

    return methods._replace(reduce=reduce, after_reduce=after_reduce)
