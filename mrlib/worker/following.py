"""Following a little of the data, so that the report can show it.

Each mapper notes a Sample: the first of its records that gives any pairs, and those pairs.
The master then tells the reducers of one sampled key, and the reducer that gets it notes a
Meeting: the key's values, and what it wrote for them.

Only the first few pairs of a call are looked at, and the rest pass by in chain(), at no cost.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from mrlib.application.methods import Methods, TaskContext
from mrlib.base.errors import brief, label
from mrlib.base.notes import Meeting, Sample
from mrlib.base.progress import NOTHING
from mrlib.base.records import Pair
from mrlib.base.structs import to_struct
from mrlib.data import keys
from mrlib.data.shown import list_values, shown_line
from mrlib.data.values import as_pair

PAIRS_SHOWN = 6
RECORDS_TRIED = 2000  # A mapper that has given no pair by then has no sample.
LONGEST_KEY = 1000  # bytes.  A larger key is not followed.
WIDTH = 120  # of a record that is shown


def _noting(pairs: Iterable[Pair], note: Callable[[Pair], None]) -> Iterator[Pair]:
    """Pass pairs on, and note one more than is shown, to know whether there are more."""
    rest = iter(pairs)

    def first() -> Iterator[Pair]:
        for pair in islice(rest, PAIRS_SHOWN + 1):
            note(as_pair(pair))
            yield pair

    return chain(first(), rest)


def sampled(calls: Iterator[Iterable[Pair]], context: TaskContext) -> Iterator[Iterable[Pair]]:
    """Pass on the pairs of each call of `map`."""

    def note(pair: Pair) -> None:
        sample = context.notes.sample or _new_sample(pair, context)
        context.notes.sample = sample
        if len(sample.pairs) < PAIRS_SHOWN:
            sample.pairs.append(_shown_pair(pair, context))
        else:
            sample.has_more = True
        context.progress.sample = to_struct(sample)

    def first() -> Iterator[Iterable[Pair]]:
        for pairs in islice(calls, RECORDS_TRIED):
            yield _noting(pairs, note)
            if context.notes.sample:
                return

    return chain(first(), calls)


def _new_sample(pair: Pair, context: TaskContext) -> Sample:
    sample = Sample(place="after_map()")
    record = context.progress.item
    if record is not NOTHING:
        _line, key, value = record
        sample.place = context.reader.name(record)
        if not context.options.is_streaming:  # Nobody knows which line made a command write.
            is_a_pair = context.reader.format.document.is_typed
            sample.record = brief((key, value) if is_a_pair else value, WIDTH)
    if not context.options.regions:
        sample.line = shown_line(pair, context.options.output_format)
        return sample
    key = keys.admit(pair[0], {})[0]
    sample.key = label(key)
    pickled = pickle.dumps(key)
    if len(pickled) <= LONGEST_KEY:
        sample.pickled_key = pickled.hex()
    return sample


def _shown_pair(pair: Pair, context: TaskContext) -> str:
    key, value = pair
    if context.options.is_streaming and context.options.regions:  # It is a line, cut in two.
        return brief((key + value[:WIDTH]).decode("utf-8", "replace").removesuffix("\n"), 60)
    return f"({brief(key, 60)}, {brief(value, 60)})"


def following_a_key(methods: Methods, context: TaskContext, pickled_key: str) -> Methods:
    wanted = pickle.loads(bytes.fromhex(pickled_key))
    plain_reduce = methods.reduce
    meeting = Meeting()

    def note(pair: Pair) -> None:
        if len(meeting.lines) < PAIRS_SHOWN:
            meeting.lines.append(shown_line(pair, context.options.output_format))
        else:
            meeting.has_more = True

    def reduce(key: Any, values: Sequence[Any]) -> Iterable[Pair]:
        if key != wanted:
            return plain_reduce(key, values)
        context.notes.meeting = meeting
        meeting.values = list_values(values)
        return _noting(plain_reduce(key, values), note)

    def after_reduce() -> Iterable[Pair]:
        """A command's lines come at its end, so take the first that starts with the key."""
        pairs = iter(methods.after_reduce())
        if not context.options.is_streaming or not context.notes.meeting or meeting.lines:
            return pairs
        first_field = wanted.decode("utf-8", "surrogateescape").partition("\t")[0]

        def up_to_it() -> Iterator[Pair]:
            for pair in pairs:
                yield pair
                if pair[0] == first_field:
                    note(pair)
                    return

        return chain(up_to_it(), pairs)

    return methods._replace(reduce=reduce, after_reduce=after_reduce)
