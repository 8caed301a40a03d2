"""Turning a reducer's pairs into the lines of a part file, and batches that keep their types."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from mrlib.api import Pair
from mrlib.data.batches import BATCH_BYTES, encode
from mrlib.data.keys import sort_key
from mrlib.data.merging import DiskValues
from mrlib.data.values import ATOMS, as_pair, capture
from mrlib.errors import ContractError, brief


class Block(NamedTuple):
    """Some output pairs, in both forms."""

    text: bytes
    typed: bytes
    pairs: int


def part_name(index: int) -> str:
    return f"part-{index:05d}"


def render(pairs: Iterable[Pair], output_format: str) -> Iterator[Block]:
    """Yield blocks of output.  Each pair is taken as it is when it is yielded."""
    line_for = LINE_FORMATS[output_format]
    lines: list[str] = []
    kept: list[Pair] = []
    room = BATCH_BYTES
    for pair in pairs:
        if type(pair) is not tuple or len(pair) != 2:
            pair = as_pair(pair)
        key, value = pair
        line = line_for(key, value)
        if type(key) not in ATOMS or type(value) not in ATOMS:
            (key, _), (value, size) = capture(key), capture(value)
            pair = key, value
            room -= size // 8  # a large object may have a short line
        lines.append(line)
        kept.append(pair)
        room -= len(line)
        if room < 0:
            yield _block(lines, kept)
            lines, kept, room = [], [], BATCH_BYTES
    if lines:
        yield _block(lines, kept)


def _block(lines: list[str], pairs: list[Pair]) -> Block:
    return Block("".join(lines).encode("utf-8", "backslashreplace"), encode(pairs), len(pairs))


def text_line(key: Any, value: Any) -> str:
    line = key if type(key) is str else _text(key)
    if "\t" in line:
        line = line.replace("\t", "\\t")
    if value is not None:
        line = f"{line}\t{value if type(value) in ATOMS else _text(value)}"
    if "\n" in line or "\r" in line:
        line = line.replace("\n", "\\n").replace("\r", "\\r")
    return line + "\n"


def _text(value: Any) -> str:
    text = str(value)
    return str(_ordered(value)) if "{" in text else text


class _Verbatim(str):
    def __repr__(self) -> str:
        return self


def _ordered(value: Any) -> Any:
    """Return a value that prints its sets in order, which hash() would vary between runs."""
    kind = type(value)
    if kind in (set, frozenset) and value:
        try:
            items = sorted(value, key=sort_key)
        except ContractError:
            items = sorted(value, key=repr)
        inner = "{" + repr(_ordered(items))[1:-1] + "}"
        return _Verbatim(inner if kind is set else f"frozenset({inner})")
    if kind in (list, tuple):
        return kind(map(_ordered, value))
    if kind is dict:
        return {_ordered(key): _ordered(item) for key, item in value.items()}
    return value


def _as_json(value: Any) -> list[Any]:
    if isinstance(value, DiskValues):
        return list(value)
    raise TypeError(f"JSON has no {type(value).__name__}")


_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_as_json).encode


def json_line(key: Any, value: Any) -> str:
    try:
        return _json({"key": key, "value": value}) + "\n"
    except (TypeError, ValueError) as error:
        raise ContractError(
            f"The pair with the key {brief(key)} cannot be written as JSON: {error}. Its value "
            f"is {brief(value)}. Convert it in reduce, or use output_format=text."
        ) from None


LINE_FORMATS: dict[str, Callable[[Any, Any], str]] = {"text": text_line, "jsonl": json_line}
