"""Reading a step's log for what slowed it: uneven mappers, or an uneven load on the reducers.

Advice is given only where the log shows that it would help.
"""

import math
from typing import NamedTuple

from mrlib.base.errors import plural
from mrlib.events.log import Event, wins_in

SKEW = 1.5  # the busiest reducer is skewed if it has this many times the average load
UNEVEN = 2  # the slowest mapper is, if it takes this many times the others' average
UNEVEN_SECONDS = 1  # and this much longer


def uneven_mappers(step: list[Event]) -> str | None:
    """Return advice, if one map task took far longer than the rest."""
    events = {(e["event"], e["task"], e["attempt"]): e for e in step if _is_about_a_mapper(e)}
    times = []
    for win in wins_in(step, "map"):
        name = win["task"], win.get("attempt")
        start, launch = (
            events.get(("attempt_started", *name)),
            events.get(("attempt_launched", *name)),
        )
        if start and launch and not start["fault"]:
            times.append(
                (win["time"] - launch["time"], win["task"], start["input"], win["counters"])
            )
    if len(times) < 2:
        return None
    slowest, task, its_input, counters = max(times, key=lambda entry: entry[0])
    total, options = sum(entry[0] for entry in times), step[0]["options"]
    others = (total - slowest) / (len(times) - 1)
    # Among many tasks, a slow one matters only if the phase has to wait for it.
    if slowest < max(UNEVEN * others, others + UNEVEN_SECONDS, total / options["N"]):
        return None
    advice = f"map_tasks={min(4 * len(times), 10_000)} would share that work out."
    if its_input.startswith("all of") and " and " not in its_input:
        advice = f"It had {its_input}, which is not cut. Smaller files would share that work out."
    elif counters["map_input_records"] <= 1 and options["input_format"] != "chunks":
        advice = "It had one record, which cannot be shared out."
    return f"mapper {task} took {slowest:.1f} s, and the others {others:.1f} s on average. {advice}"


def _is_about_a_mapper(event: Event) -> bool:
    return "attempt" in event and event["phase"] == "map"


class Load(NamedTuple):
    """What can be said of the reducers' load.  In `skew`, {key} stands for `key`."""

    summary: str
    skew: str = ""
    key: str = ""


def reducers_load(step: list[Event]) -> Load:
    reduced = wins_in(step, "reduce")
    loads = [sum(win["notes"]["received"]) for win in reduced]
    most, total = max(loads), sum(loads)
    if not total:
        return Load("No values reached the reducers.")
    busiest, average = reduced[loads.index(most)], total / len(loads)
    keys = sum(win["counters"]["reduce_input_groups"] for win in reduced)
    defines = next(event["defines"] for event in step if event["event"] == "step_planned")
    tasks = next(len(e["sizes"]) for e in step if e.get("phase") == "reduce" and "sizes" in e)
    if len(reduced) < tasks:
        return Load(f"Only {len(reduced)} of the {tasks} reducers finished, and are shown.")

    summary = f"The reducers received {plural(total, 'value')} for {plural(keys, 'key')}."
    if len(loads) > 1:
        who = f"reducer {busiest['task']}"
        who += f" (tied with {loads.count(most) - 1} more)" * (loads.count(most) > 1)
        summary += f" The busiest, {who}, got {most / average:.2f} times the average."
    mapped = sum(win["counters"]["map_output_records"] for win in wins_in(step, "map"))
    if "combine" in defines and mapped:
        saved = math.floor(1000 * max(mapped - total, 0) / mapped) / 10
        summary += f" The combiner saved {saved:g}% of the map's {plural(mapped, 'pair')}."
    if keys < len(loads):
        summary += f" There are more reducers than keys, so {loads.count(0)} had nothing to do."
    # With a handful of values on each reducer, an uneven deal is only chance.
    if most < SKEW * average or most - average <= 3 * math.sqrt(average):
        return Load(summary)

    (count, key), ties = busiest["notes"]["heaviest"][0], busiest["notes"]["ties"][0]
    skew = f"Reducer {busiest['task']} got {most / total:.0%} of the values, "
    skew += f"{most / average:.1f} times the average. "
    if ties > 1:
        skew += f"{ties:,} of its keys tie as the heaviest, with {count:,} each of its {most:,}. "
    else:
        skew += f"Its heaviest key, {{key}}, has {count:,} of its {most:,}. "
    if ties == 1 and 2 * count >= most - average and "combine" not in defines:
        skew += (
            "That key explains it. A key goes to one reducer, so more reducers would not help. "
            "A combiner would, if its values can be combined."
        )
    elif keys < len(loads):
        skew += f"A key goes to one reducer, so use at most {plural(keys, 'reducer')}."
    elif ties == 1 and 2 * count >= most - average:
        skew += "That key explains it, even after the combiner. More reducers would not help."
    elif "partition" in defines:
        skew += "No one key explains it, so look at how your partitioner deals the keys out."
    else:
        skew += "No one key explains it: several heavy keys fell to one reducer."
    return Load(summary, skew, key)
