"""Reading a step's state for what slowed it: uneven mappers, or an uneven load on the reducers.

Advice is given only where the state shows that following it would help.
"""

import math
from operator import attrgetter, itemgetter

from mrlib.base.kinds import EngineKind, InputFormat
from mrlib.base.options import MOST_MAP_TASKS
from mrlib.base.wording import plural
from mrlib.history.state import StepState, Win

SKEW = 1.5  # the busiest reducer is skewed if it has this many times the average load
UNEVEN = 2  # the slowest mapper is, if it works this many times as long as the others' average
UNEVEN_SECONDS = 1  # and this much longer
LOADING_SECONDS = 0.2  # Loading is costly if it takes this long, and a quarter of each task.


def about_time(step: StepState) -> list[str]:
    """Return what would make the step quicker, if anything."""
    return list(filter(None, [_uneven_mappers(step), _reloading(step)]))


def _reloading(step: StepState) -> str:
    """Notice a job that loads a model, say, in every one of many tasks."""
    options = step.options
    if options.reuse_workers or options.engine != EngineKind.XMLRPC or options.is_streaming:
        return ""
    mappers = [win.by.times() for win in step.mappers.wins() if win.by]
    if len(mappers) <= options.N:  # No server would have a second task.
        return ""
    loading = sum(times.loading for times in mappers)
    if loading < LOADING_SECONDS * len(mappers) or 4 * loading < sum(map(sum, mappers)):
        return ""
    return (
        f"{len(mappers):,} map tasks spent {loading:.1f} s in all on loading the application and "
        "in before_map. With reuse_workers, what a module keeps in a global or a functools.cache "
        f"is loaded only {plural(options.N, 'time')}."
    )


def _uneven_mappers(step: StepState) -> str:
    wins = step.mappers.wins()
    times = {win.task: win.by.times() for win in wins if win.by and not win.by.fault}
    if len(times) < 2:
        return ""
    working = {task: each.working for task, each in times.items()}
    task, slowest = max(working.items(), key=itemgetter(1))
    total = sum(working.values())
    others = (total - slowest) / (len(working) - 1)
    # Among many tasks, a slow one matters only if the phase has to wait for it.
    whole_phase = total / step.options.N
    if slowest < max(UNEVEN * others, others + UNEVEN_SECONDS, whole_phase):
        return ""
    return (
        f"mapper {task} took {sum(times[task]):.1f} s. It worked for {slowest:.1f} s of that, and "
        f"the other mappers for {others:.1f} s on average. {_how_to_share(step, task)}"
    )


def _how_to_share(step: StepState, task: int) -> str:
    if document := step.plan.uncut[task]:
        return f"It had all of {document}, which is not cut. Smaller files would share that out."
    records = step.mappers.winners[task].counters["map_input_records"]
    if records <= 1 and step.options.input_format != InputFormat.CHUNKS:
        return "It had one record, which cannot be shared out."
    more_tasks = min(4 * len(step.mappers.sizes), MOST_MAP_TASKS)
    return f"map_tasks={more_tasks} would share that work out."


def load_summary(step: StepState) -> str:
    reducers = step.reducers.wins()
    tasks = len(step.reducers.sizes)
    if len(reducers) < tasks:
        return f"{len(reducers)} of the {tasks} reducers finished, and only those are shown."
    loads = [win.load for win in reducers]
    total = sum(loads)
    if not total:
        return "No values reached the reducers."

    keys = _keys(step)
    sentences = [f"The reducers received {plural(total, 'value')} for {plural(keys, 'key')}."]
    if tasks > 1:
        most = max(loads)
        who = f"reducer {loads.index(most)}"
        if loads.count(most) > 1:
            who += f" (tied with {loads.count(most) - 1} more)"
        sentences.append(f"The busiest, {who}, got {most * tasks / total:.2f} times the average.")
    mapped = sum(win.counters["map_output_records"] for win in step.mappers.wins())
    if "combine" in step.plan.defines and mapped:
        # Rounded down, so that it never says 100% while some pairs remain.
        saved = math.floor(1000 * max(mapped - total, 0) / mapped) / 10
        sentences.append(f"The combiner saved {saved:g}% of the map's {plural(mapped, 'pair')}.")
    if keys < tasks:
        idle = loads.count(0)
        sentences.append(f"There are more reducers than keys, so {idle} had nothing to do.")
    return " ".join(sentences)


def _keys(step: StepState) -> int:
    return sum(win.counters["reduce_input_groups"] for win in step.reducers.wins())


def find_skew(step: StepState) -> Win | None:
    """Return the reducer that has far more than its share, if there is one."""
    reducers = step.reducers.wins()
    if len(reducers) < len(step.reducers.sizes):
        return None
    busiest = max(reducers, key=attrgetter("load"))
    load, average = busiest.load, average_load(step)
    # With a handful of values on each reducer, an uneven deal is only chance.
    if load < SKEW * average or load - average <= 3 * math.sqrt(average):
        return None
    return busiest


def average_load(step: StepState) -> float:
    return step.reducers.load / len(step.reducers.sizes)


def cure_for(busiest: Win, step: StepState) -> str:
    key_load = busiest.notes.heaviest[0].values
    excess = busiest.load - average_load(step)
    one_key_explains_it = busiest.notes.ties[0] == 1 and 2 * key_load >= excess
    floor = (
        "A key goes to one reducer, so however many reducers there are, one gets at least "
        f"{plural(key_load, 'value')}."
    )
    if one_key_explains_it and "combine" not in step.plan.defines:
        cure = "A combiner would shrink that, if the key's values can be combined."
        return f"That key explains it. {floor} {cure}"
    if _keys(step) < len(step.reducers.sizes):
        return f"A key goes to one reducer, so use at most {plural(_keys(step), 'reducer')}."
    if one_key_explains_it:
        return f"That key explains it, even after the combiner. {floor}"
    if "partition" in step.plan.defines:
        return "No one key explains it, so look at how your partitioner deals the keys out."
    return "No one key explains it: several heavy keys fell to one reducer."
