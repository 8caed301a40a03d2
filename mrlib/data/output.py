"""Turning a task's pairs into output, a block at a time.

Output has two forms.  The *text* is a line for each pair, and goes to a part file.  The
*typed* form is the same pairs as a batch (see batches.py), for JobResult.pairs() and for
the next job.  A batch is pickled only when its block is full, so each pair is copied as it
arrives, before the application can change it.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from mrlib.base.errors import brief
from mrlib.base.kinds import OutputFormat
from mrlib.base.records import Pair
from mrlib.data import value_text
from mrlib.data.batches import BATCH_MEMORY, encode, with_header
from mrlib.data.values import (
    ATOMS,
    PROTOCOL,
    NotPlain,
    as_pair,
    capture,
    copy_plain,
    does_not_pickle,
    footprint,
    weighed_copy,
)

Speller = Callable[[Any], str]  # it writes one key or value as text
LineFormat = Callable[[Any, Any, Speller], str]

PAIR_OVERHEAD = 100  # bytes that a pair takes in a block, beyond its key, value and text
LARGE_PICKLE = 2048  # bytes.  Beside so many, a batch's header and its reading cost little.


class Block(NamedTuple):
    """Some output pairs, in both forms."""

    text: bytes
    typed: bytes
    pairs: int


def render(pairs: Iterable[Pair], output_format: OutputFormat) -> Iterator[Block]:
    """Yield blocks of output.  Each pair is taken as it is when it is yielded."""
    if output_format == OutputFormat.PAIRS:
        return _blocks_without_text(pairs)
    return _blocks_with_text(pairs, output_format)


def _blocks_with_text(pairs: Iterable[Pair], output_format: OutputFormat) -> Iterator[Block]:
    line_for = LINE_FORMATS[output_format]
    # A command's bytes that are not UTF-8 were read as surrogates, and go back as they came.
    errors = "surrogateescape" if output_format == OutputFormat.BYTES else "backslashreplace"
    lines: list[str] = []
    kept: list[Pair] = []
    room = BATCH_MEMORY

    def block() -> Block:
        text = "".join(lines).encode("utf-8", errors)
        return Block(text, encode(kept), len(kept))

    for pair in pairs:
        if type(pair) is not tuple or len(pair) != 2:
            pair = as_pair(pair)
        key, value = pair
        try:
            if type(key) not in ATOMS:
                key = copy_plain(key)
                pair = key, value
            if type(value) not in ATOMS:
                value = copy_plain(value)
                pair = key, value
        except NotPlain:
            line = line_for(key, value, value_text.as_text)
            pair, size = capture(pair)
            room -= size
        else:
            # Plain things are about as large as their text, and str() spells them in full.
            line = line_for(key, value, str)
        lines.append(line)
        kept.append(pair)
        room -= 2 * len(line) + PAIR_OVERHEAD
        if room < 0:
            yield block()
            lines, kept, room = [], [], BATCH_MEMORY
    if kept:
        yield block()


def _blocks_without_text(pairs: Iterable[Pair]) -> Iterator[Block]:
    kept: list[Pair] = []
    room = BATCH_MEMORY

    def block() -> Block:
        return Block(b"", encode(kept), len(kept))

    for pair in pairs:
        pair = as_pair(pair)
        try:
            pair, size = weighed_copy(pair)
        except NotPlain:
            data = _pickled_alone(pair)
            if len(data) >= LARGE_PICKLE:
                # This pickle becomes a batch as it is.  To put the pair in a batch with
                # others, we would have to unpickle it and pickle it again.
                if kept:
                    yield block()
                    kept, room = [], BATCH_MEMORY
                yield Block(b"", with_header(data, 1), 1)
                continue
            pair, size = _unpickled(data, pair), footprint(data)
        kept.append(pair)
        room -= size + PAIR_OVERHEAD
        if room < 0:
            yield block()
            kept, room = [], BATCH_MEMORY
    if kept:
        yield block()


def _pickled_alone(pair: Pair) -> bytes:
    try:
        return pickle.dumps([pair], PROTOCOL)
    except Exception as error:
        raise does_not_pickle(brief(pair), error) from None


def _unpickled(data: bytes, original: Pair) -> Pair:
    try:
        [(key, value)] = pickle.loads(data)
    except Exception as error:
        raise does_not_pickle(brief(original), error) from None
    return key, value


def text_line(key: Any, value: Any, spell: Speller = value_text.as_text) -> str:
    """Return the key, a tab and the value, on one line.  The first tab always ends the key."""
    line = spell(key)
    if "\t" in line:
        line = line.replace("\t", "\\t")
    if value is not None:
        line = f"{line}\t{spell(value)}"
    if "\n" in line or "\r" in line:
        line = _without_line_breaks(line)
    return line + "\n"


def _value_line(key: Any, value: Any, spell: Speller) -> str:
    if value is None:
        return "\n"
    return _without_line_breaks(spell(value)) + "\n"


def _json_line(key: Any, value: Any, spell: Speller) -> str:
    return value_text.as_json(key, value) + "\n"


def _command_line(key: Any, value: Any, spell: Speller) -> str:
    """Put a line that a command printed together again, with nothing escaped."""
    if value is None:
        return f"{key}\n"
    return f"{key}\t{value}\n"


def _no_line(key: Any, value: Any, spell: Speller) -> str:
    return ""


def _without_line_breaks(text: str) -> str:
    return text.replace("\n", "\\n").replace("\r", "\\r")


LINE_FORMATS: dict[OutputFormat, LineFormat] = {
    OutputFormat.TEXT: text_line,
    OutputFormat.VALUES: _value_line,
    OutputFormat.JSONL: _json_line,
    OutputFormat.BYTES: _command_line,
    OutputFormat.PAIRS: _no_line,
}
