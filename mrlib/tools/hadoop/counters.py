"""The end of a job's log, as Hadoop writes it, since scripts and mrjob read their counters there.

2026-01-31 09:30:00,000 INFO mapreduce.Job: Counters: 2
        Map-Reduce Framework
                Map input records=20
        Wiki stats
                Stop words=3127
"""

import time

from mrlib.base.api import users_counters
from mrlib.base.wording import say
from mrlib.history import events
from mrlib.history.state import JobState, StepState

Groups = dict[str, dict[str, int]]


def print_counters(event: events.Event, job: JobState) -> None:
    """A listener."""
    if not isinstance(event, events.Published):
        return
    groups = _hadoops_own(job.step)
    for group, counters in _the_users(job.step).items():
        groups.setdefault(group, {}).update(counters)
    lines = [f"Counters: {sum(map(len, groups.values()))}"]
    for group, counters in groups.items():
        lines.append(f"\t{group}")
        lines += [f"\t\t{name}={total}" for name, total in counters.items()]
    _log("mapreduce.Job", "\n".join(lines))
    _log("streaming.StreamJob", f"Output directory: {event.output}")


def _log(logger: str, message: str) -> None:
    say(f"{time.strftime('%Y-%m-%d %H:%M:%S')},000 INFO {logger}: {message}")


def _hadoops_own(step: StepState) -> Groups:
    launched = {"Launched map tasks": len(step.mappers.attempts)}
    records = {
        "Map input records": step.counters["map_input_records"],
        "Map output records": step.counters["map_output_records"],
    }
    if step.options.regions:
        launched["Launched reduce tasks"] = len(step.reducers.attempts)
        records["Reduce input groups"] = step.counters["reduce_input_groups"]
        records["Reduce input records"] = step.reducers.load
        records["Reduce output records"] = step.counters["reduce_output_records"]
    return {"Job Counters ": launched, "Map-Reduce Framework": records}


def _the_users(step: StepState) -> Groups:
    """Our name for one is GROUP.NAME.  Both may hold dots, so the tasks have noted its group."""
    group_of: dict[str, str] = {}
    for phase in step.phases:
        for win in phase.wins():
            group_of |= win.notes.counter_groups
    groups: Groups = {}
    for name, total in sorted(users_counters(step.counters).items()):
        group = group_of[name]
        groups.setdefault(group, {})[name.removeprefix(f"{group}.")] = total
    return groups
