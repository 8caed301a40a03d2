"""The wrappers that --explain puts round an application.  These run in its workers.

keys_only() makes a job list its keys.  traced() makes each task note what it saw of one
key, as a Journey, from which explain.py tells the story.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

from mrlib.application.methods import Methods, TaskContext
from mrlib.base.errors import brief
from mrlib.base.kinds import InputFormat
from mrlib.base.notes import Journey
from mrlib.base.records import Group, Pair
from mrlib.base.tracebacks import format_error
from mrlib.data import keys
from mrlib.data.formats import split_chunk
from mrlib.data.output import text_line
from mrlib.data.shown import list_values, shown_line
from mrlib.data.values import as_pair

SHOWN = 8  # of any list


def keys_only(methods: Methods, context: TaskContext) -> Methods:
    def combine(groups: Iterable[Group]) -> Iterator[Group]:
        for key, _values in groups:
            yield key, [None]

    def reduce(key: Any, values: Sequence[Any]) -> Iterator[Pair]:
        yield key, None

    return Methods(
        before_map=methods.before_map,
        map=methods.map,
        after_map=methods.after_map,
        combine=combine,
        reduce=reduce,
    )


def traced(wanted: Any, methods: Methods, context: TaskContext) -> Methods:
    tracer = _Tracer(wanted, methods, context)
    return methods._replace(
        map=tracer.map,
        after_map=tracer.after_map,
        combine=tracer.combine if methods.combine else None,
        reduce=tracer.reduce,
        after_reduce=tracer.after_reduce,
    )


class _Tracer:
    def __init__(self, wanted: Any, methods: Methods, context: TaskContext) -> None:
        self._wanted = wanted
        self._methods = methods
        self._context = context
        self._options = context.options
        self._journey = context.notes.journey = Journey()
        # A command's keys are bytes in the shuffle, but text in a part.
        self._in_a_part = wanted
        if context.options.is_streaming:
            self._in_a_part = wanted.decode("utf-8", "surrogateescape")

    def map(self, key: Any, value: Any) -> Iterator[Pair]:
        return self._watch(self._methods.map(key, value), self._origins())

    def after_map(self) -> Iterator[Pair]:
        return self._watch(self._methods.after_map(), repeat("after_map()"))

    def _watch(self, pairs: Iterable[Pair], origins: Iterator[str]) -> Iterator[Pair]:
        journey = self._journey
        for key, value in map(as_pair, pairs):
            if self._is_wanted(key):
                journey.emitted += 1
                if len(journey.origins) < SHOWN:
                    journey.origins.append(f"{next(origins)}  ->  {brief(value, 60)}")
            yield key, value

    def _is_wanted(self, key: Any) -> bool:
        if not self._options.regions:  # The pair goes straight to a part, and any key will do.
            return bool(key == self._in_a_part)
        as_grouped = keys.admit(key, {})[0]
        return bool(as_grouped == self._wanted)

    def _origins(self) -> Iterator[str]:
        """Yield where each of the wanted key's pairs comes from, in the present record."""
        reader = self._context.reader
        record = self._context.progress.item
        line, key, value = record
        document = reader.format.document
        if self._options.is_streaming:  # Nobody can know which line made a command write one.
            origin = f"somewhere in {reader.name(record)}"
        elif document.is_typed:
            origin = f"{reader.name(record)}: {brief((key, value), 100)}"
        elif self._options.input_format in (InputFormat.JSON, InputFormat.PATH):
            origin = f"{reader.name(record)}: {brief(value, 100)}"
        else:
            origin = f"{document.name}:{line}: {brief(value, 100)}"
        if self._options.input_format == InputFormat.CHUNKS and not document.is_typed:
            yield from self._lines_that_emit_it(document.name, line, value)
        yield from repeat(origin)

    def _lines_that_emit_it(self, name: str, first_line: int, chunk: str) -> Iterator[str]:
        """A function maps many lines at once, so ask it again about each."""
        for line, text in enumerate(split_chunk(chunk), first_line):
            try:
                pairs = list(self._methods.map(name, text))
            except Exception:  # it may need more than one line
                continue
            for key, _ in pairs:
                if key == self._wanted:
                    yield f"{name}:{line}: {brief(text.rstrip(), 100)}"

    def combine(self, groups: Iterable[Group]) -> Iterator[Group]:
        assert self._methods.combine
        groups = list(groups)
        before = [list_values(values) for key, values in groups if key == self._wanted]
        after = list_values([])
        for key, values in self._methods.combine(groups):
            if key == self._wanted:
                after = list_values(values)
            yield key, values
        self._journey.combined += [f"{values} became {after}" for values in before]

    def reduce(self, key: Any, values: Sequence[Any]) -> Iterator[Pair]:
        if key != self._wanted:
            yield from self._methods.reduce(key, values)
            return
        self._journey.values = list_values(values)
        try:
            for pair in map(as_pair, self._methods.reduce(key, values)):
                self._note_line(pair)
                yield pair
        except Exception as error:  # which may be why the user asks about this key
            self._journey.error = format_error(error)

    def after_reduce(self) -> Iterator[Pair]:
        """A command's lines come at its end, so look for those that start as the key does."""
        is_here = self._options.is_streaming and self._journey.values
        for pair in self._methods.after_reduce():
            if is_here and _first_word(text_line(*pair)) == _first_word(self._in_a_part):
                self._note_line(pair)
            yield pair

    def _note_line(self, pair: Pair) -> None:
        self._journey.written += 1
        if len(self._journey.lines) < SHOWN:
            self._journey.lines.append(shown_line(pair, self._options.output_format))


def _first_word(text: str) -> list[str]:
    return text.split()[:1]
