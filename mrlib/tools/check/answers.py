"""An answer, as a list of *lines* that can be compared with another's.

They are read from a part, or made from a job's typed pairs.  By default their order does not
matter, and floats have a tolerance.
"""

import json
import math
import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from mrlib.base.errors import ConfigError, ContractError
from mrlib.base.kinds import OutputFormat
from mrlib.base.records import Pair
from mrlib.input.documents import find_documents
from mrlib.shuffle.keys import sort_key
from mrlib.tools.check.likeness import (
    DEFAULT_TOLERANCE,
    Tolerance,
    Written,
    alike,
    with_dicts_sorted,
)


class Rules(NamedTuple):
    """How strictly an answer is held to the model."""

    ordered: bool = False
    tolerance: float = DEFAULT_TOLERANCE  # for values
    exact: bool = False  # lines are compared as text
    is_only_relative: bool = False  # Otherwise the tolerance is absolute too.


class Line:
    """One line of an answer."""

    def __init__(self, key: Any, value: Any, text: str = "", has_key: bool = True) -> None:
        self.key = key
        self.value = value
        self.text = text  # as it was written, if it was read from a file
        self.has_key = has_key  # if not, `key` is made up for sorting, and must not be shown
        try:
            self.rank = sort_key(key)  # its key's place among all keys
        except ContractError:  # reduce may yield any key
            self.rank = math.inf, with_dicts_sorted(repr(key))

    @cached_property
    def place(self) -> tuple[Any, ...]:
        """Its place among all lines."""
        written = self.value if isinstance(self.value, Written) else Written(repr(self.value))
        words, numbers = written.reading
        # Rounded first, so that a difference in the last digits does not decide the order.
        rounded = [float(f"{number:.6g}") for number in numbers]
        return self.rank, words, rounded, numbers

    def is_like(self, other: "Line", rules: Rules) -> bool:
        tolerance = Tolerance(rules.tolerance, 0 if rules.is_only_relative else rules.tolerance)
        return alike(self.key, other.key) and alike(self.value, other.value, tolerance)


def as_lines(pairs: Iterable[Pair]) -> list[Line]:
    return [Line(key, value) for key, value in pairs]


def read_answer(path: str | os.PathLike[str], output_format: str, rules: Rules) -> list[Line]:
    """Return the lines of one file of output, or of a folder of them."""
    if not os.path.exists(path):
        raise ConfigError(f"The model answer {path} does not exist.")
    kind = OutputFormat(output_format)
    errors = "surrogateescape" if kind is OutputFormat.BYTES else "strict"
    lines = []
    for document in find_documents([os.path.abspath(path)], output=""):
        try:
            with open(document.path, encoding="utf-8-sig", errors=errors) as file:
                for text in file:
                    if rules.exact or text.strip():
                        lines.append(_parse(text.removesuffix("\n"), kind, rules))
        except (ValueError, KeyError, TypeError) as error:
            raise ConfigError(
                f"{document.path} is not UTF-8 output with output_format={kind}: {error}"
            ) from None
    return lines


def _parse(text: str, kind: OutputFormat, rules: Rules) -> Line:
    if rules.exact:
        key, _, _ = text.partition("\t")
        return Line(key, text, text)
    if kind is OutputFormat.JSONL:
        record = json.loads(text)
        return Line(record["key"], record["value"], text)
    key, tab, value = text.rstrip().partition("\t")
    # A value alone has no key, and a command may put a space after its key.
    if not tab and kind in (OutputFormat.VALUES, OutputFormat.BYTES):
        whole = Written(text.rstrip())
        return Line("#".join(whole.reading.words), whole, text, has_key=False)
    return Line(key, Written(value), text)
