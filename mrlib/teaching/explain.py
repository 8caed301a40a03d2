"""--explain KEY: one key's journey, noted by a wrapper during a trial run."""

import ast
import heapq
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import partial
from itertools import islice, repeat
from typing import Any

from mrlib.application.methods import Methods, TaskContext
from mrlib.base.errors import ConfigError, ContractError, brief, plural, printable, shorten
from mrlib.base.names import part_name
from mrlib.base.records import Group, Pair
from mrlib.base.tracebacks import format_error
from mrlib.data import keys, value_text
from mrlib.data.formats import Chunks, split_chunk
from mrlib.data.output import LINE_FORMATS, text_line
from mrlib.data.values import as_pair
from mrlib.events.log import wins_in
from mrlib.job.from_python import RunJob
from mrlib.job.job import Job
from mrlib.job.result import JobResult
from mrlib.teaching.trials import application_of, each_step, trials

SHOWN = 8  # of any list
NEAREST = 5


class Typed(str):
    """A key as it was typed: 7, or ('a', 1), means that value if there is one, or else the text."""


def explain(key: Any, job: Job, run_job: RunJob) -> str:
    readings = _readings(key)
    if job.options.input_format == "bytes":  # as a command's keys are
        readings = [key if isinstance(key, bytes) else str(key).encode("utf-8", "surrogateescape")]
    stories: list[str] = []
    results: list[JobResult] = []
    with trials(run_job) as tried:
        for name, step in each_step(job, results):
            census = tried.run(step, _keys_only, reducers=1, storage="files", output_format="pairs")
            index, found = _find(readings, census)
            if index is None:
                story = _absent(readings, census)
                results += [tried.run(step)] if step.options.output_format == "pairs" else []
            else:
                results.append(tried.run(step, partial(_traced, found)))
                story = "\n".join(_story(found, index, step, results[-1]))
            stories.append(f"In {name}:\n{story}" if name else story)
    return printable("\n\n".join(stories))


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
    options, defines = job.options, application_of(job).defines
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

    if not options.regions:
        parts = ", ".join(part_name(task) for task, _ in mappers)
        yield f"\n2. The job is map-only, so those pairs went straight to {parts}."
        return
    if defines("combine"):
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
        elif defines("partition"):
            why = f"your partition({brief(key)}, {regions}) returned {region}"
        else:
            why = f"its hash is {keys.stable_hash(key)}, and that modulo {regions} is {region}"
        yield f"\n3. It went to region {region}: {why}."
        yield f"\n4. reducer {region} called reduce with {notes['values'][0]}"
        if "error" in notes:
            yield f"\n5. reduce failed.\n{notes['error'][0]}"
            continue
        part = part_name(0 if options.storage == "store" else region)
        lines = plural(notes["wrote"][0], "line")
        if options.output_format == "pairs":
            yield f"\n5. reduce gave {plural(notes['wrote'][0], 'pair')} to the next step."
        elif options.input_format == "bytes":
            yield f"\n5. A command cannot be traced, but {part} has {lines} with this start."
        else:
            yield f"\n5. reduce wrote {lines} to {part}."
        yield from (f"   {line}" for line in notes.get("lines", ()))
        if notes["wrote"][0] > SHOWN:
            yield f"   ... and {notes['wrote'][0] - SHOWN:,} more"


def list_values(values: Sequence[Any], limit: int = SHOWN) -> str:
    shown = ", ".join(brief(value, 60) for value in islice(values, limit))
    return f"{plural(len(values), 'value')}: [{shown}{', ...' * (len(values) > limit)}]"


# The wrappers, which run in the workers.


def _keys_only(methods: Methods, context: TaskContext) -> Methods:
    return Methods(
        before_map=methods.before_map,
        map=methods.map,
        after_map=methods.after_map,
        combine=lambda groups: ((key, [None]) for key, _ in groups),
        reduce=lambda key, values: [(key, None)],
    )


def _traced(wanted: Any, methods: Methods, context: TaskContext) -> Methods:
    notes, reader = context.notes, context.reader
    notes.update(emitted=[0], records=[], combined=[], lines=[])
    is_streaming = context.options.input_format == "bytes"
    # What a command writes to a part is text, whatever its keys were.
    as_text = wanted.decode("utf-8", "surrogateescape") if is_streaming else wanted

    def watch(pairs: Iterable[Pair], places: Iterator[str]) -> Iterator[Pair]:
        for key, value in map(as_pair, pairs):
            if (
                keys.admit(key, {})[0] in (wanted, as_text)
                if context.options.regions
                else key == as_text
            ):
                notes["emitted"][0] += 1
                if len(notes["records"]) < SHOWN:
                    notes["records"].append(f"{next(places)}  ->  {brief(value, 60)}")
            yield key, value

    def origins() -> Iterator[str]:
        """Yield where each of the wanted key's pairs comes from, in the present record."""
        first, key, value = record = context.progress.item
        name = reader.format.document.name
        if type(reader.format) is Chunks:  # ask the function about each line, to find which
            for line, text in enumerate(split_chunk(value), first):
                for other, _ in _pairs_or_none(methods, key, text):
                    if other == wanted:
                        yield f"{name}:{line}: {brief(text.rstrip(), 100)}"
        if is_streaming:  # nobody can know which line of its input made a command write one
            yield from repeat(f"somewhere in {reader.name(record)}")
        place = reader.name(record).replace(f"line {first} of {name}", f"{name}:{first}")
        place = f"{name}:{first}" if place.startswith("lines ") else place
        shown = (key, value) if reader.format.document.is_typed else value
        yield from repeat(f"{place}: {brief(shown, 100)}")

    def combine(groups: Iterable[Group]) -> Iterator[Group]:
        assert methods.combine
        groups, after = list(groups), list_values([])
        before = [list_values(values) for key, values in groups if key == wanted]
        for key, values in methods.combine(groups):
            after = list_values(values) if key == wanted else after
            yield key, values
        notes["combined"] += [f"{values} became {after}" for values in before]

    def note_line(pair: Pair) -> None:
        notes["wrote"][0] += 1
        if len(notes["lines"]) < SHOWN:
            line = LINE_FORMATS[context.options.output_format](*pair, value_text.as_text)
            notes["lines"].append(shorten(line[:-1] if line else brief(pair)))

    def reduce(key: Any, values: Sequence[Any]) -> Iterator[Pair]:
        if key != wanted:
            yield from methods.reduce(key, values)
            return
        notes["values"], notes["wrote"] = [list_values(values)], [0]
        try:
            for pair in map(as_pair, methods.reduce(key, values)):
                note_line(pair)
                yield pair
        except Exception as error:  # which may be why the user asks about this key
            notes["error"] = [format_error(error)]

    def after_reduce() -> Iterator[Pair]:
        for pair in methods.after_reduce():
            if (
                is_streaming
                and "wrote" in notes
                and text_line(*pair).split()[:1] == as_text.split()[:1]
            ):
                note_line(pair)
            yield pair

    return methods._replace(
        map=lambda key, value: watch(methods.map(key, value), origins()),
        after_map=lambda: watch(methods.after_map(), repeat("after_map()")),
        combine=methods.combine and combine,
        reduce=reduce,
        after_reduce=after_reduce,
    )


def _pairs_or_none(methods: Methods, key: Any, text: str) -> list[Pair]:
    try:
        return list(methods.map(key, text))
    except Exception:  # the function may need more than one line
        return []
