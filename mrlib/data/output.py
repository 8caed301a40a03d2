"""Turning pairs into the lines of a part file, and into batches that keep their types."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from mrlib.base.records import Pair
from mrlib.data import value_text
from mrlib.data.batches import BATCH_MEMORY, encode
from mrlib.data.values import ATOMS, NotPlain, as_pair, capture, copy_plain


class Block(NamedTuple):
    """Some output pairs, in both forms."""

    text: bytes
    typed: bytes
    pairs: int


def render(pairs: Iterable[Pair], output_format: str) -> Iterator[Block]:
    """Yield blocks of output.  Each pair is taken as it is when it is yielded."""
    line_for = LINE_FORMATS[output_format]
    errors = "surrogateescape" if output_format == "bytes" else "backslashreplace"

    def block() -> Block:
        return Block("".join(lines).encode("utf-8", errors), encode(kept), len(kept))

    lines: list[str] = []
    kept: list[Pair] = []
    room = BATCH_MEMORY
    for pair in pairs:
        if type(pair) is not tuple or len(pair) != 2:
            pair = as_pair(pair)
        key, value = pair
        spell: Callable[[Any], str] = str
        try:
            # Plain things are as large as their text, and str() spells them in full.
            if type(key) not in ATOMS:
                pair = copy_plain(key), value
            if type(value) not in ATOMS:
                pair = pair[0], copy_plain(value)
        except NotPlain:
            spell = value_text.as_text
        line = line_for(key, value, spell)
        if spell is not str or not line:
            pair, size = capture((key, value))
            room -= size
        lines.append(line)
        kept.append(pair)
        room -= 2 * len(line) + 100
        if room < 0:
            yield block()
            lines, kept, room = [], [], BATCH_MEMORY
    if lines:
        yield block()


def text_line(key: Any, value: Any, spell: Callable[[Any], str] = value_text.as_text) -> str:
    line = spell(key)
    if "\t" in line:
        line = line.replace("\t", "\\t")
    if value is not None:
        line = f"{line}\t{spell(value)}"
    if "\n" in line or "\r" in line:
        line = line.replace("\n", "\\n").replace("\r", "\\r")
    return line + "\n"


def _value_line(key: Any, value: Any, spell: Callable[[Any], str]) -> str:
    return ("" if value is None else spell(value).replace("\n", "\\n").replace("\r", "\\r")) + "\n"


LINE_FORMATS: dict[str, Callable[[Any, Any, Callable[[Any], str]], str]] = {
    "text": text_line,
    "values": _value_line,
    "jsonl": lambda key, value, spell: value_text.as_json(key, value) + "\n",
    # No option names these two.  They are for a command's lines, and for a step before the last.
    "bytes": lambda key, value, spell: f"{key}\n" if value is None else f"{key}\t{value}\n",
    "pairs": lambda key, value, spell: "",
}
