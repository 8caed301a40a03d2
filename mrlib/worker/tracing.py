"""Following some of a job's data, for --watch and --explain.  This is a wrapper round its methods.

A task notes a few of its calls, each with what it was given and what it gave:

    the latest, about ten times a second    for the picture on the live page
    a mapper's first that gives a pair      for the report, whose reducers then follow its key
    a combiner's with the most values       for the picture
    those of the key that is followed       for the report, and for --explain

Any other call passes by, untouched.
"""

import pickle
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, repeat
from typing import Any

from mrlib.application.methods import Methods, TaskContext
from mrlib.base.kinds import OutputFormat, StorageKind
from mrlib.base.notes import Call, Journey
from mrlib.base.progress import NOTHING
from mrlib.base.records import Group, Pair
from mrlib.base.tracebacks import format_error
from mrlib.base.wording import plural, shorten
from mrlib.input.formats import Chunks, split_chunk
from mrlib.output.parts import render
from mrlib.shuffle import keys
from mrlib.shuffle.values import as_pair

SHOWN = 8  # of any list
PAUSE = 0.1  # seconds between two calls that are noted for the live page
LONGEST_KEY = 1000  # bytes.  A larger key is not followed.


def traced(followed: Any, methods: Methods, context: TaskContext) -> Methods:
    """`followed` is a key, or else NOTHING."""
    tracer = _Tracer(followed, methods, context)
    if methods.combine:
        methods = methods._replace(combine=tracer.combine)
    return methods._replace(
        map=tracer.map,
        after_map=tracer.after_map,
        reduce=tracer.reduce,
        after_reduce=tracer.after_reduce,
    )


def listed(values: list[str], count: int) -> str:
    """Return "3 values: [1, 1, 1]"."""
    more = ["..."] if count > len(values) else []
    return f"{plural(count, 'value')}: [{', '.join(values + more)}]"


class _Tracer:
    def __init__(self, followed: Any, methods: Methods, context: TaskContext) -> None:
        self._followed = followed
        self._methods = methods
        self._wording = methods.wording
        self._context = context
        self._options = context.options
        self._journey = context.notes.journey = Journey()
        self._due = 0.0
        self._last_key = NOTHING

    def _begin(self, call: Call) -> Call:
        self._due = time.monotonic() + PAUSE
        self._journey.latest = self._context.progress.call = call
        return call

    def _note_output(self, call: Call, pair: Pair) -> None:
        call.gave_count += 1
        if len(call.gave) >= SHOWN:
            return
        if self._options.output_format == OutputFormat.PAIRS:
            call.gave.append(self._wording.pair(*pair))
        else:
            (block,) = render([pair], self._options.output_format)
            line = block.text.removesuffix(b"\n")[:1000]
            call.gave.append(shorten(line.decode("utf-8", "surrogateescape")))

    # In a mapper.

    def map(self, key: Any, value: Any) -> Iterable[Pair]:
        if self._followed is NOTHING and self._journey.call and time.monotonic() < self._due:
            return self._methods.map(key, value)
        reader, record = self._context.reader, self._context.progress.item
        call = self._begin(Call(reader.name(record), reader.format.show(record)))
        return self._mapped(self._methods.map(key, value), call, self._origins(record))

    def after_map(self) -> Iterable[Pair]:
        call = Call(place="after_map()")
        return self._mapped(self._methods.after_map(), call, repeat(call.place))

    def _mapped(self, pairs: Iterable[Pair], call: Call, origins: Iterator[str]) -> Iterator[Pair]:
        journey = self._journey
        for key, value in map(as_pair, pairs):
            if self._options.regions:
                key = keys.admit(key, {})[0]
                self._note_pair(call, key, value)
            else:
                self._note_output(call, (key, value))
            if not journey.call:
                journey.call = self._begin(call)
                journey.key = self._wording.item(key)
                pickled = pickle.dumps(key) if self._options.regions else b""
                if len(pickled) <= LONGEST_KEY:
                    journey.pickled_key = pickled.hex()
            if self._followed is not NOTHING and self._wording.is_key(self._followed, key):
                journey.emitted += 1
                if len(journey.origins) < SHOWN:
                    journey.origins.append(f"{next(origins)}  ->  {self._wording.value(value)}")
            yield key, value

    def _note_pair(self, call: Call, key: Any, value: Any) -> None:
        call.gave_count += 1
        if len(call.gave) < SHOWN:
            call.gave.append(self._wording.pair(key, value))
            call.regions += self._region_of(key)

    def _region_of(self, key: Any) -> list[int]:
        """Return a key's region in a list, which is empty if that will be decided later."""
        regions, counters = self._options.regions, self._context.counters
        if self._options.storage == StorageKind.STORE:
            return []
        if not self._methods.partition:
            return [keys.stable_hash(key) % regions]
        found = []
        counted = dict(counters.totals)  # This call is ours, so it must not count.
        with suppress(Exception):  # The real call will raise too.
            if self._methods.region_of:
                found.append(int(self._methods.region_of(key, regions)))
        counters.totals = counted
        return found

    def _origins(self, record: Any) -> Iterator[str]:
        """Yield where each of the followed key's pairs comes from, in one record."""
        format = self._context.reader.format
        first_line, name, chunk = record
        if isinstance(format, Chunks):  # A function maps many lines, so ask it again about each.
            for line, text in enumerate(split_chunk(chunk), first_line):
                with suppress(Exception):  # It may need more than one line.
                    found = [key for key, _ in self._methods.map(name, text)]
                    origin = format.origin((line, name, text.rstrip()))
                    yield from repeat(origin, found.count(self._followed))
        yield from repeat(format.origin(record))

    def combine(self, groups: Iterable[Group]) -> Iterator[Group]:
        assert self._methods.combine
        groups = list(groups)
        before = [self._listed(values) for key, values in groups if key == self._followed]
        after = self._listed([])
        heaviest = self._note_the_heaviest(groups)
        for key, values in self._methods.combine(groups):
            if key == self._followed:
                after = self._listed(values)
            if key == heaviest and self._journey.combining:
                self._journey.combining.gave = self._first_of(values)
                self._journey.combining.gave_count = len(values)
            yield key, values
        self._journey.combined += [f"{values} became {after}" for values in before]

    def _note_the_heaviest(self, groups: list[Group]) -> Any:
        """Note the largest group so far, before combine can change it.  Return its key."""
        if not groups:
            return NOTHING
        key, values = max(groups, key=lambda group: len(group[1]))
        if len(values) <= (self._journey.combining or Call()).value_count:
            return NOTHING
        shown = self._wording.item(key)
        self._journey.combining = Call("", shown, self._first_of(values), len(values))
        return key

    def _listed(self, values: Sequence[Any]) -> str:
        return listed(self._first_of(values), len(values))

    def _first_of(self, values: Sequence[Any]) -> list[str]:
        return [self._wording.value(value) for value in islice(values, SHOWN)]

    # In a reducer.

    def reduce(self, key: Any, values: Sequence[Any]) -> Iterable[Pair]:
        self._last_key = key
        is_followed = key == self._followed
        if not is_followed and time.monotonic() < self._due:
            return self._methods.reduce(key, values)
        call = self._begin(Call("", self._wording.item(key), self._first_of(values), len(values)))
        self._journey.key_range = self._journey.key_range or [call.given]
        if is_followed:
            self._journey.call = call
        return self._reduced(key, values, call)

    def _reduced(self, key: Any, values: Sequence[Any], call: Call) -> Iterator[Pair]:
        try:
            for pair in map(as_pair, self._methods.reduce(key, values)):
                self._note_output(call, pair)
                yield pair
        except Exception as error:
            if self._options.watch or call is not self._journey.call:
                raise
            call.error = format_error(error)  # which may be why --explain was asked

    def after_reduce(self) -> Iterator[Pair]:
        journey = self._journey
        if self._last_key is not NOTHING:
            journey.key_range.append(self._wording.item(self._last_key))
        call = journey.at_the_end = Call(place="after_reduce()")
        for pair in map(as_pair, self._methods.after_reduce()):
            if journey.call and self._wording.may_be_for(self._followed, pair):
                self._note_output(call, pair)
            yield pair
