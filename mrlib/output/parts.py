"""Turning a task's pairs into output, a block at a time.

Output has two forms.  The *text* is a line for each pair, and goes to a part file.  The
*typed* form is the same pairs as a batch (see batches.py), for JobResult.pairs() and for
the next job.  A batch is pickled only when its block is full, so each pair is copied as it
arrives, before the application can change it.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from mrlib.base.kinds import OutputFormat
from mrlib.base.records import Pair
from mrlib.output import value_text
from mrlib.shuffle.batches import BATCH_MEMORY, encode
from mrlib.shuffle.values import ATOMS, NotPlain, as_pair, capture, plain_copy

Speller = Callable[[Any], str]  # it writes one key or value as text
LineFormat = Callable[[Any, Any, Speller], str]

PAIR_OVERHEAD = 100  # bytes that a pair takes in a block, beyond its key, value and text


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


def _blocks_without_text(pairs: Iterable[Pair]) -> Iterator[Block]:
    """With no text to tell how large a pair is, each is weighed."""
    kept: list[Pair] = []
    room = BATCH_MEMORY
    for pair in pairs:
        pair, size = capture(as_pair(pair))
        kept.append(pair)
        room -= size + PAIR_OVERHEAD
        if room < 0:
            yield Block(b"", encode(kept), len(kept))
            kept, room = [], BATCH_MEMORY
    if kept:
        yield Block(b"", encode(kept), len(kept))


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
                key = plain_copy(key)
                pair = key, value
            if type(value) not in ATOMS:
                value = plain_copy(value)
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


def _without_line_breaks(text: str) -> str:
    return text.replace("\n", "\\n").replace("\r", "\\r")


LINE_FORMATS: dict[OutputFormat, LineFormat] = {
    OutputFormat.TEXT: text_line,
    OutputFormat.VALUES: _value_line,
    OutputFormat.JSONL: _json_line,
    OutputFormat.BYTES: _command_line,
}
