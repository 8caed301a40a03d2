"""The ways in which --check varies a job.  These run in its workers."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from importlib import import_module
from typing import Any, NamedTuple

from mrlib.application.methods import Methods, TaskContext
from mrlib.base.records import Group, Pair
from mrlib.job.from_python import RunJob
from mrlib.job.job import Job


def plain(methods: Methods, context: TaskContext) -> Methods:
    return methods._replace(combine=None, partition=None)


def uncombined(methods: Methods, context: TaskContext) -> Methods:
    return methods._replace(combine=None)


def reordered(methods: Methods, context: TaskContext) -> Methods:
    def reduce(key: Any, values: Sequence[Any]) -> Any:
        # Not simply reversed, which would leave the middle value, and any palindrome, in place.
        shuffled = [*values[1::2], *values[::2]]
        return methods.reduce(key, shuffled[::-1] if len(values) > 2 else shuffled)

    return plain(methods, context)._replace(reduce=reduce)


def recombined(rounds: int, methods: Methods, context: TaskContext) -> Methods:
    """Combine each key's values in groups of 1, 3, 9 and so on, and perhaps the results again."""

    def combine(groups: Iterable[Group]) -> Iterable[Group]:
        assert methods.combine
        for _ in range(rounds):
            rest, start, size = list(groups), 0, 1
            combined: dict[Any, list[Any]] = {key: [] for key, _ in rest}
            while rest := [(key, values) for key, values in rest if len(values) > start]:
                some = [(key, values[start : start + size]) for key, values in rest]
                for key, values in methods.combine(some):
                    combined[key] += values
                start, size = start + size, 3 * size
            groups = [(key, values) for key, values in combined.items() if values]
        return groups

    return methods._replace(combine=combine, partition=None)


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

    hooks = {"before_map": methods.before_map, "after_map": methods.after_map}
    return Methods(methods.map, lambda key, values: [(key, set(values))], regions_of, **hooks)  # type: ignore[arg-type]


class InOneProcess(NamedTuple):
    """An application whose one task runs a whole job inline, and yields its answer."""

    job: Job
    run_job: RunJob
    variables: dict[tuple[str, str], Any]  # to set first, by module and name

    @property
    def name(self) -> str:
        return "inline"

    def defines(self, method: str) -> bool:
        return method == "map"

    def code(self, phase: str) -> Sequence[Any]:
        return ()

    def start(self, context: TaskContext) -> Methods:
        def run(key: Any, value: Any) -> Iterator[Pair]:
            for (module, name), value in self.variables.items():
                *path, last = name.split(".")
                owner = sys.modules.get(module) or import_module(module)
                setattr(reduce(getattr, path, owner), last, value)
            return self.run_job(self.job).pairs()

        return Methods(map=run)
