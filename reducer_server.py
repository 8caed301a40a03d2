"""A reduce task, and the server that offers it.

    every mapper's runs --merge--> key, values --reduce--> pairs --render--> one part

The master launches this file once for each attempt at a reduce task.
"""

import heapq
from collections.abc import Iterator
from itertools import chain
from typing import Any

from mrlib.application import Steps
from mrlib.context import Context
from mrlib.data.merging import Merge
from mrlib.data.output import Block, render
from mrlib.errors import brief
from mrlib.storage import TaskStorage

HEAVIEST = 5  # how many keys a reducer names for the report


def reduce_task(steps: Steps, storage: TaskStorage, context: Context) -> Any:
    """Reduce one region, and return the location of what it wrote."""
    context.step = "fetching"
    runs = storage.read_groups(context)
    groups = Merge(runs, context.options.memory, context.scratch, context.advance)
    pairs = chain.from_iterable(reduce_groups(steps, groups, context))
    location = storage.write_output(
        counted(render(pairs, context.options.output_format), context), context
    )
    context.counters["reduce_input_groups"] = context.records
    context.notes["received"] = [groups.received[mapper] for mapper in range(context.options.N)]
    return location


def reduce_groups(steps: Steps, groups: Merge, context: Context) -> Iterator[Any]:
    """Call `reduce` once for each key, in key order, and yield each call's pairs."""
    context.step = "before_reduce"
    steps.before_reduce()

    user_reduce = steps.reduce
    heaviest = [(0, "")] * HEAVIEST  # a heap of (number of values, key)
    context.step = "merging"
    for key, values in groups:
        context.step, context.key = "reduce", key  # so that an error can name it
        context.records += 1
        if len(values) > heaviest[0][0]:
            heapq.heapreplace(heaviest, (len(values), brief(key, 60)))
        context.pairs = pairs = user_reduce(key, values)
        yield pairs
        context.step = "merging"
    context.notes["heaviest"] = sorted((entry for entry in heaviest if entry[0]), reverse=True)

    context.step = "after_reduce"
    context.pairs = steps.after_reduce()
    yield context.pairs


def counted(blocks: Iterator[Block], context: Context) -> Iterator[Block]:
    context.counters["reduce_output_records"] = 0
    for block in blocks:
        context.counters["reduce_output_records"] += block.pairs
        yield block


if __name__ == "__main__":
    from mrlib.cluster.serving import serve_task

    serve_task(reduce_task)
