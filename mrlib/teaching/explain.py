"""--explain KEY: one key's journey, noted by a wrapper during a trial run."""

import ast
import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from itertools import islice, repeat
from typing import Any

from mrlib.api import Pair
from mrlib.application import Steps
from mrlib.context import Context
from mrlib.data import keys
from mrlib.data.formats import Chunks, split_chunk
from mrlib.data.output import LINE_FORMATS, part_name
from mrlib.data.values import as_pair
from mrlib.errors import ConfigError, ContractError, brief, plural, printable, shorten
from mrlib.events import wins_in
from mrlib.model import Job, RunJob
from mrlib.result import JobResult
from mrlib.teaching.trials import trials
from mrlib.tracebacks import format_error

SHOWN = 8  # of any list
NEAREST = 5


class Typed(str):
    """A key as it was typed: 7, or ('a', 1), means that value if there is one, or else the text."""


def explain(key: Any, job: Job, run_job: RunJob) -> str:
    readings = _readings(key)
    with trials(job, run_job) as trial:
        census = trial(_keys_only, reducers=1, storage="files", output_format="text")
        index, found = _find(readings, census)
        if index is None:
            return printable(_absent(readings, census))
        result = trial(partial(_traced, found))
        return printable("\n".join(_story(found, index, job, result)))


def _readings(key: Any) -> list[Any]:
    """Return what a key may mean, the likeliest first."""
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


def _find(readings: list[Any], census: JobResult) -> tuple[int | None, Any]:
    for reading in readings:
        for index, (key, _) in enumerate(census.pairs()):
            # A date, say, is typed as the output shows it.
            if key == reading or isinstance(reading, Typed) and str(key) == reading:
                return index, key
    return None, None


def _absent(readings: list[Any], census: JobResult) -> str:
    wanted = readings[0]
    matcher = SequenceMatcher(b=str(wanted).casefold())

    def distance(key: Any) -> tuple[int, float]:
        if isinstance(wanted, int | float) and isinstance(key, int | float):
            return 0, abs(key - wanted)
        matcher.set_seq1(str(key).casefold()[:200])
        return 1, -matcher.ratio()

    nearest = heapq.nsmallest(NEAREST, (key for key, _ in census.pairs()), key=distance)
    others = f"The nearest keys: {', '.join(map(brief, nearest))}" if nearest else "Nor any other."
    return f"No record emitted the key {brief(wanted)}. {others}"


def _story(key: Any, index: int, job: Job, result: JobResult) -> Iterator[str]:
    options = job.options
    mappers = [(win["task"], win["notes"]) for win in wins_in(result._log, "map")]
    mappers = [(task, notes) for task, notes in mappers if notes["emitted"][0]]
    total = sum(notes["emitted"][0] for _, notes in mappers)
    yield f"The journey of the key {brief(key)}"

    yield f"\n1. map emitted it {plural(total, 'time')}."
    for task, notes in mappers:
        yield f"   mapper {task}: {plural(notes['emitted'][0], 'pair')}"
        shown = notes["records"][: max(2, SHOWN // len(mappers))]
        yield from (f"     {record}" for record in shown)
        if notes["emitted"][0] > len(shown):
            yield f"     ... and {notes['emitted'][0] - len(shown):,} more"

    if job.application.defines("combine"):
        yield "\n2. combine ran inside each mapper."
        for task, notes in mappers:
            yield from (f"   mapper {task}: {effect}" for effect in notes["combined"][:SHOWN])
    else:
        yield "\n2. There is no combiner, so every value went into the shuffle."

    reducers = [win for win in wins_in(result._log, "reduce") if "values" in win["notes"]]
    if not reducers:
        yield "\n3. The combiner left no value, so no reducer saw the key."
    for win in reducers:  # several, if the partitioner splits the key
        region, notes, regions = win["task"], win["notes"], options.regions
        if options.storage == "store":
            why = (
                f"it is key {index} of the store's {result.counters['reduce_input_groups']:,}, in "
                f"sorted order, and the {plural(regions, 'reducer')} take equal ranges"
            )
        elif job.application.defines("partition"):
            why = f"your partition({brief(key)}, {regions}) returned {region}"
        else:
            why = f"its hash is {keys.stable_hash(key)}, and that modulo {regions} is {region}"
        yield f"\n3. It went to region {region}: {why}."
        yield f"\n4. reducer {region} called reduce with {notes['values'][0]}"
        if "error" in notes:
            yield f"\n5. reduce failed.\n{notes['error'][0]}"
            continue
        part = part_name(0 if options.storage == "store" else region)
        yield f"\n5. reduce wrote {plural(notes['wrote'][0], 'line')} to {part}."
        yield from (f"   {line}" for line in notes.get("lines", ()))
        if notes["wrote"][0] > SHOWN:
            yield f"   ... and {notes['wrote'][0] - SHOWN:,} more"


def list_values(values: Sequence[Any], limit: int = SHOWN) -> str:
    shown = ", ".join(brief(value, 60) for value in islice(values, limit))
    return f"{plural(len(values), 'value')}: [{shown}{', ...' * (len(values) > limit)}]"


# The wrappers, which run in the workers.


def _keys_only(steps: Steps, context: Context) -> Steps:
    return Steps(
        before_map=steps.before_map,
        map=steps.map,
        after_map=steps.after_map,
        combine=lambda key, values: [(key, None)],
        reduce=lambda key, values: [(key, None)],
    )


def _traced(wanted: Any, steps: Steps, context: Context) -> Steps:
    notes = context.notes
    notes["emitted"] = [0]

    def watch(pairs: Iterable[Pair], places: Iterator[str]) -> Iterator[Pair]:
        for key, value in map(as_pair, pairs):
            if key == wanted:
                notes["emitted"][0] += 1
                if len(notes["records"]) < SHOWN:
                    notes["records"].append(f"{next(places)}  ->  {brief(value, 60)}")
            yield key, value

    def origins() -> Iterator[str]:
        """Yield where each of the wanted key's pairs comes from, in the present record."""
        first, key, value = context.record
        name = context.format.document.name
        if type(context.format) is Chunks:  # ask the function about each line, to find which
            for line, text in enumerate(split_chunk(value), first):
                for other, _ in _pairs_or_none(steps, key, text):
                    if other == wanted:
                        yield f"{name}:{line}: {brief(text.rstrip(), 100)}"
        record = (key, value) if context.format.document.is_typed else value
        yield from repeat(f"{name}:{first}: {brief(record, 100)}")

    def combine(key: Any, values: Sequence[Any]) -> Iterable[Pair]:
        assert steps.combine
        if key != wanted:
            return steps.combine(key, values)
        before = list_values(values)
        pairs = list(map(as_pair, steps.combine(key, values)))
        notes["combined"].append(f"{before} became {list_values([value for _, value in pairs])}")
        return pairs

    def reduce(key: Any, values: Sequence[Any]) -> Iterator[Pair]:
        if key != wanted:
            yield from steps.reduce(key, values)
            return
        notes["values"], notes["wrote"] = [list_values(values)], [0]
        try:
            for pair in map(as_pair, steps.reduce(key, values)):
                notes["wrote"][0] += 1
                if len(notes["lines"]) < SHOWN:
                    notes["lines"].append(
                        shorten(LINE_FORMATS[context.options.output_format](*pair)[:-1])
                    )
                yield pair
        except Exception as error:  # which may be why the user asks about this key
            notes["error"] = [format_error(error)]

    return replace(
        steps,
        map=lambda key, value: watch(steps.map(key, value), origins()),
        after_map=lambda: watch(steps.after_map(), repeat("after_map()")),
        combine=steps.combine and combine,
        reduce=reduce,
    )


def _pairs_or_none(steps: Steps, key: Any, text: str) -> list[Pair]:
    try:
        return list(steps.map(key, text))
    except Exception:  # the function may need more than one line
        return []
