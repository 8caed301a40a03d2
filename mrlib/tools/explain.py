"""--explain KEY: one key's journey, from the records that emit it to its output.

The job is run twice.  The first run lists its keys, to find the one that is meant.  In the
second, each task notes what it sees of that key.  worker/tracing.py has that side.
"""

import ast
import heapq
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import partial
from typing import Any

from mrlib.application.methods import Methods, TaskContext
from mrlib.application.pipelines import stages_of
from mrlib.base.errors import ConfigError, ContractError
from mrlib.base.kinds import OutputFormat, Phase, StorageKind
from mrlib.base.names import part_name
from mrlib.base.notes import Call, Journey
from mrlib.base.records import Group
from mrlib.base.wording import brief, plural, printable
from mrlib.history.state import PhaseState, StepState
from mrlib.job.from_python import RunJob
from mrlib.job.job import Job
from mrlib.job.result import JobResult, history_of
from mrlib.shuffle import keys
from mrlib.tools.check.trials import Trials, next_step
from mrlib.worker.tracing import SHOWN, listed, traced

NEAREST = 5

# The options of the run that lists the keys: all of them in one part, in order.
_CENSUS: dict[str, Any] = {
    "reducers": 1,
    "storage": StorageKind.FILES,
    "output_format": OutputFormat.PAIRS,
}


class Typed(str):
    """A key as it was typed: 7, or ('a', 1), means that value if there is one, or else the text."""


def explain(key: Any, job: Job, run_job: RunJob) -> str:
    readings = _readings(key, job.options.is_streaming)
    stories: list[str] = []
    results: list[JobResult] = []
    with Trials(run_job) as trials:
        for _ in stages_of(job.application):
            name, step = next_step(job, results)
            census = trials.run(step, _keys_only, **_CENSUS)
            if found := _find(readings, census):
                position, meant = found
                results.append(trials.run(step, partial(traced, meant)))
                story = "\n".join(_story(meant, position, history_of(results[-1]).step))
            else:
                story = _absent(readings[0], census)
                if step.options.output_format == OutputFormat.PAIRS:  # A later step may need it.
                    results.append(trials.run(step))
            stories.append(f"In {name}:\n{story}" if name else story)
    return printable("\n\n".join(stories))


def _keys_only(methods: Methods, context: TaskContext) -> Methods:
    def combine(groups: Iterable[Group]) -> list[Group]:
        return [(key, [None]) for key, _ in groups]

    mapping = Methods(methods.map, before_map=methods.before_map, after_map=methods.after_map)
    return mapping._replace(combine=combine, reduce=lambda key, values: [(key, None)])


def _readings(key: Any, is_streaming: bool) -> list[Any]:
    """Return what a key may mean, the likeliest first."""
    if is_streaming and not isinstance(key, bytes):  # as a command's keys are
        return [str(key).encode("utf-8", "surrogateescape")]
    if not isinstance(key, Typed):
        try:
            keys.sort_key(key)
        except ContractError as error:
            raise ConfigError(str(error)) from None
        return [key]
    try:
        literal = ast.literal_eval(key.strip())
        keys.sort_key(literal)
    except (ValueError, SyntaxError, TypeError, ContractError):
        return [key]
    return [literal, key]


def _find(readings: list[Any], census: JobResult) -> tuple[int, Any] | None:
    """Return the key that is meant, after its position among all the keys."""
    for reading in readings:
        for position, (key, _) in enumerate(census.pairs()):
            # A date, say, is typed as the output shows it.
            is_written_so = isinstance(reading, Typed) and str(key) == reading
            if key == reading or is_written_so:
                return position, key
    return None


def _absent(wanted: Any, census: JobResult) -> str:
    matcher = SequenceMatcher(b=str(wanted).casefold())

    def distance(key: Any) -> tuple[int, float]:
        if isinstance(wanted, int | float) and isinstance(key, int | float):
            return 0, abs(key - wanted)
        matcher.set_seq1(str(key).casefold()[:200])
        return 1, -matcher.ratio()

    all_keys = (key for key, _ in census.pairs())
    nearest = heapq.nsmallest(NEAREST, all_keys, key=distance)
    others = "Nor any other."
    if nearest:
        others = f"The nearest keys: {', '.join(map(brief, nearest))}"
    return f"No record emitted the key {brief(wanted)}. {others}"


def _journeys(phase: PhaseState) -> dict[int, Journey]:
    """Return the notes of the tasks that saw the key."""
    seen = {}
    for win in phase.wins():
        journey = win.notes.journey
        if journey and (journey.emitted if phase.phase is Phase.MAP else journey.call):
            seen[win.task] = journey
    return seen


def _story(key: Any, position: int, step: StepState) -> Iterator[str]:
    mappers = _journeys(step.mappers)
    yield f"The journey of the key {brief(key)}"
    yield from _in_the_mappers(mappers)

    if not step.options.regions:
        parts = ", ".join(map(part_name, mappers))
        yield f"\n2. The job is map-only, so those pairs went straight to {parts}."
        return
    if "combine" in step.plan.defines:
        yield "\n2. combine ran inside each mapper."
        for task, journey in mappers.items():
            for effect in journey.combined[:SHOWN]:
                yield f"   mapper {task}: {effect}"
    else:
        yield "\n2. There is no combiner, so every value went into the shuffle."

    reducers = _journeys(step.reducers)
    if not reducers:
        yield "\n3. The combiner left no value, so no reducer saw the key."
    for region, journey in reducers.items():  # several, if the partitioner splits the key
        yield f"\n3. It went to region {region}: {_why(key, position, region, step)}."
        call = journey.call
        assert call and journey.at_the_end
        yield f"\n4. reducer {region} called reduce with {listed(call.values, call.value_count)}"
        if step.options.is_streaming and not call.gave:  # A command's lines come at its end.
            call = journey.at_the_end
        yield from _in_the_output(call, region, step)


def _in_the_mappers(mappers: dict[int, Journey]) -> Iterator[str]:
    total = sum(journey.emitted for journey in mappers.values())
    yield f"\n1. map emitted it {plural(total, 'time')}."
    for task, journey in mappers.items():
        yield f"   mapper {task}: {plural(journey.emitted, 'pair')}"
        shown = journey.origins[: max(2, SHOWN // len(mappers))]
        for origin in shown:
            yield f"     {origin}"
        if journey.emitted > len(shown):
            yield f"     ... and {journey.emitted - len(shown):,} more"


def _why(key: Any, position: int, region: int, step: StepState) -> str:
    regions = step.options.regions
    if step.options.storage == StorageKind.STORE:
        return (
            f"it is key {position} of the store's {step.counters['reduce_input_groups']:,}, "
            f"in sorted order, and the {plural(regions, 'reducer')} take equal ranges"
        )
    if "partition" in step.plan.defines:
        return f"your partition({brief(key)}, {regions}) returned {region}"
    return f"its hash is {keys.stable_hash(key)}, and that modulo {regions} is {region}"


def _in_the_output(call: Call, region: int, step: StepState) -> Iterator[str]:
    if call.error:
        yield f"\n5. reduce failed.\n{call.error}"
        return
    part = step.part_of(region)
    lines = plural(call.gave_count, "line")
    if step.options.output_format == OutputFormat.PAIRS:
        yield f"\n5. reduce gave {plural(call.gave_count, 'pair')} as Python objects."
    elif step.options.is_streaming:
        yield f"\n5. A command cannot be traced, but {part} has {lines} with this start."
    else:
        yield f"\n5. reduce wrote {lines} to {part}."
    for line in call.gave:
        yield f"   {line}"
    if call.gave_count > SHOWN:
        yield f"   ... and {call.gave_count - SHOWN:,} more"
