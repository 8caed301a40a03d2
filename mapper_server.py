"""A map task, and the server that offers it.

    split --map--> pairs --group--> key: [values] --combine, partition, sort--> R runs

The master launches this file once for each attempt at a map task.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from mrlib.api import Pair
from mrlib.application import Steps
from mrlib.context import Context
from mrlib.data.batches import Group
from mrlib.data.grouping import Spill, checked, combined_values, group
from mrlib.data.keys import default_partition
from mrlib.storage import SortedRun, TaskStorage


def map_task(steps: Steps, storage: TaskStorage, context: Context) -> Any:
    """Map one split, and return the locations of what it wrote."""
    pairs = chain.from_iterable(map_records(steps, storage, context))
    locations = storage.write_groups(sorted_runs(pairs, steps, storage.regions, context))
    context.counters["map_input_records"] = context.records
    return locations


def map_records(steps: Steps, storage: TaskStorage, context: Context) -> Iterator[Any]:
    """Call `map` on each record, and yield each call's pairs."""
    context.step = "before_map"
    steps.before_map()

    context.step = "map"
    user_map = steps.map
    for piece, file in storage.read_input(context):
        for record in context.read(piece, file):
            context.record = record  # so that an error can name it
            context.records += 1
            _, key, value = record
            context.pairs = pairs = user_map(key, value)
            yield pairs

    context.step = "after_map"
    context.pairs = steps.after_map()
    yield context.pairs


def sorted_runs(
    pairs: Iterator[Pair], steps: Steps, regions: int, context: Context
) -> Iterator[SortedRun]:
    """Yield a run for each region, and again whenever memory has filled up."""
    context.counters["map_output_records"] = 0
    spilled_at = None
    for spill in group(pairs, context.options.memory):
        context.counters["map_output_records"] += sum(map(len, spill.groups.values()))
        # Spilling is progress, unless one call of `map` is yielding without end.
        progress, spilled_at = spilled_at != context.records, context.records
        with context.aside():
            for region, keys in enumerate(partition(spill, steps, regions, context, progress)):
                if keys:
                    groups = combine(spill, spill.sort(keys), steps, context, progress)
                    yield SortedRun(region, spill.shape, groups)


def partition(
    spill: Spill, steps: Steps, regions: int, context: Context, progress: bool
) -> list[list[Any]]:
    """Deal the distinct keys into regions."""
    if regions == 1 and not steps.partition:
        return [list(spill.groups)]
    context.step, context.pairs = "partition", ()
    region_of = checked(steps.partition) if steps.partition else default_partition
    keys_in: list[list[Any]] = [[] for _ in range(regions)]
    for key in spill.groups:
        context.key = key
        context.chores += progress
        keys_in[region_of(key, regions)].append(key)
    return keys_in


def combine(
    spill: Spill, keys: list[Any], steps: Steps, context: Context, progress: bool
) -> Iterator[Group]:
    """Yield each key with its values, or with what `combine` makes of them."""
    context.step = "combine" if steps.combine else "writing"
    for key in keys:
        context.chores += progress
        values = spill.groups[key]
        if steps.combine:
            context.key = key
            context.pairs = steps.combine(key, values)
            values = combined_values(key, context.pairs)
        if values:
            yield key, values


if __name__ == "__main__":
    from mrlib.cluster.serving import serve_task

    serve_task(map_task)
