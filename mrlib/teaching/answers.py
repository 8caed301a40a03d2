"""Comparing two answers, whatever their order, with a tolerance for floats."""

import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

from mrlib.api import Pair
from mrlib.data.documents import find_documents
from mrlib.data.keys import sort_key
from mrlib.errors import ConfigError, ContractError, brief

TOLERANCE = 1e-9  # both relative and absolute

_NUMBER = re.compile(r"(?<![\w.])(-?\d{1,300}(?:\.\d+)?(?:[eE][-+]?\d+)?)(?![\w.])", re.ASCII)


class Difference(NamedTuple):
    """The smallest key on which two answers differ, and its values in each, as text."""

    key: str
    expected: str
    got: str


def first_difference(expected: Iterable[Pair], got: Iterable[Pair]) -> Difference | None:
    answers = sorted(expected, key=_order), sorted(got, key=_order)
    for pairs in zip_longest(*answers):
        if None in pairs or not close(*pairs):
            key, _ = min(filter(None, pairs), key=_order)
            before, after = ([v for k, v in answer if close(k, key)] for answer in answers)
            return Difference(brief(key), _values(before), _values(after))
    return None


def _values(values: list[Any]) -> str:
    return " and ".join(map(brief, values[:5])) + " ..." * (len(values) > 5) or "nothing"


def _order(pair: Pair) -> tuple[Any, ...]:
    try:
        rank = sort_key(pair[0])
    except ContractError:  # reduce may yield any key
        rank = (math.inf, repr(pair[0]))
    # Rounded, so that values which are close take the same place among their key's.
    return rank, _NUMBER.sub(lambda number: f"{float(number[0]):.6g}", repr(pair[1]))


def close(a: Any, b: Any) -> bool:
    """Tell whether two values are equal, but for rounding in their floats."""
    if hasattr(a, "tolist") and hasattr(b, "tolist"):  # arrays
        a, b = a.tolist(), b.tolist()
    if isinstance(a, Cell) and isinstance(b, Cell):
        return a == b or close(a.parsed(), b.parsed())
    if isinstance(a, float | int) and isinstance(b, float | int):
        if a == b or isinstance(a, int) and isinstance(b, int):
            return a == b
        return a != a and b != b or math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(close, a, b))
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(close(a[key], b[key]) for key in a)
    if type(a) is type(b) and type(a).__module__ != "builtins" and getattr(a, "__dict__", None):
        return a is b or close(vars(a), vars(b))  # the user's class may have no __eq__
    return bool(a == b)


class Cell(str):
    """A value as it is written in a part file."""

    def parsed(self) -> list[Any]:
        parts: list[Any] = _NUMBER.split(self)
        parts[1::2] = [int(n) if n.lstrip("-").isdigit() else float(n) for n in parts[1::2]]
        return parts


def read_answer(path: str | os.PathLike[str], output_format: str) -> list[Pair]:
    """Return the pairs of one file of output lines, or of a folder of them."""
    if not os.path.exists(path):
        raise ConfigError(f"The model answer {path} does not exist.")
    pairs: list[Pair] = []
    for document in find_documents([os.path.abspath(path)], output=""):
        try:
            with open(document.path, encoding="utf-8-sig") as file:
                lines = [line.rstrip() for line in file if line.strip()]
            if output_format == "jsonl":
                pairs += [(record["key"], record["value"]) for record in map(json.loads, lines)]
            else:
                cells = (line.partition("\t") for line in lines)
                pairs += [(key, Cell(value)) for key, _, value in cells]
        except (ValueError, KeyError, TypeError) as error:
            raise ConfigError(
                f"{document.path} is not UTF-8 output with output_format={output_format}: {error}"
            ) from None
    return pairs
