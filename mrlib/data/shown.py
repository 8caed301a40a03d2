"""Values and lines of output as short texts, for --explain and the report."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from mrlib.base.errors import brief, plural, shorten
from mrlib.base.kinds import OutputFormat
from mrlib.base.records import Pair
from mrlib.data.output import render

VALUES_SHOWN = 8


def list_values(values: Sequence[Any]) -> str:
    """Return "3 values: [1, 1, 1]"."""
    shown = [brief(value, 60) for value in islice(values, VALUES_SHOWN)]
    if len(values) > VALUES_SHOWN:
        shown.append("...")
    return f"{plural(len(values), 'value')}: [{', '.join(shown)}]"


def shown_line(pair: Pair, output_format: OutputFormat) -> str:
    """Return the line that a pair becomes in a part, or the pair if there is no line."""
    if output_format == OutputFormat.PAIRS:
        return brief(pair)
    (block,) = render([pair], output_format)
    line = block.text.removesuffix(b"\n")
    return shorten(line[:1000].decode("utf-8", "surrogateescape"))
