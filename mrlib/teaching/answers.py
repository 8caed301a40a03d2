"""Comparing two answers, by default in any order and with a tolerance for floats."""

import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from mrlib.base.errors import ConfigError, ContractError, brief
from mrlib.base.records import Pair
from mrlib.data.documents import find_documents
from mrlib.data.keys import sort_key

_NUMBER = re.compile(r"(?<![\w.])(-?\d{1,300}(?:\.\d+)?(?:[eE][-+]?\d+)?)(?![\w.])", re.ASCII)


class Rules(NamedTuple):
    """How strictly an answer is held to the model."""

    ordered: bool = False
    tolerance: float = 1e-9  # both relative and absolute
    exact: bool = False  # lines are compared as text


class Difference(NamedTuple):
    """The smallest key on which two answers differ, and its values in each, as text."""

    key: str
    expected: str
    got: str


def first_difference(
    expected: Iterable[Pair],
    got: Iterable[Pair],
    rules: Rules = Rules(),  # noqa: B008 (it cannot change)
) -> Difference | None:
    answers = list(expected), list(got)
    same = partial(close, tolerance=rules.tolerance)
    for pairs in zip_longest(*(sorted(answer, key=_order) for answer in answers)):
        if None in pairs or not same(*pairs):
            key, _ = min(filter(None, pairs), key=_order)
            before, after = ([v for k, v in answer if same(k, key)] for answer in answers)
            return Difference(brief(key), _values(before), _values(after))
    for line, (wanted, found) in enumerate(zip(*answers, strict=True) if rules.ordered else (), 1):
        if not same(wanted, found):
            places = (f"{brief(pair)} on line {line}" for pair in (wanted, found))
            return Difference(brief(wanted[0]), *places)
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


def close(a: Any, b: Any, tolerance: float) -> bool:
    """Tell whether two values are equal, but for rounding in their floats."""
    same = partial(close, tolerance=tolerance)
    if hasattr(a, "to_dict") and hasattr(b, "to_dict"):  # pandas' tables
        a, b = a.to_dict(), b.to_dict()
    elif hasattr(a, "tolist") and hasattr(b, "tolist"):  # arrays
        a, b = a.tolist(), b.tolist()
    if isinstance(a, Cell) and isinstance(b, Cell):
        return a == b or same(a.parsed(), b.parsed())
    if isinstance(a, float | int) and isinstance(b, float | int):
        if a == b or isinstance(a, int) and isinstance(b, int) and tolerance == Rules().tolerance:
            return a == b
        return a != a and b != b or math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if type(a) is type(b) and type(a).__module__ != "builtins" and getattr(a, "__dict__", None):
        return a is b or same(vars(a), vars(b))  # the user's class may have no __eq__
    return bool(a == b)


class Cell(str):
    """A value as it is written in a part file."""

    def parsed(self) -> list[Any]:
        parts: list[Any] = _NUMBER.split(self)
        parts[1::2] = [int(n) if n.lstrip("-").isdigit() else float(n) for n in parts[1::2]]
        return parts


def read_answer(path: str | os.PathLike[str], output_format: str, rules: Rules) -> list[Pair]:
    """Return the pairs of one file of output lines, or of a folder of them."""
    if not os.path.exists(path):
        raise ConfigError(f"The model answer {path} does not exist.")
    pairs: list[Pair] = []
    for document in find_documents([os.path.abspath(path)], output=""):
        try:
            errors = "surrogateescape" if output_format == "bytes" else "strict"
            with open(document.path, encoding="utf-8-sig", errors=errors) as file:
                lines = [line.removesuffix("\n") for line in file]
            if rules.exact:
                pairs += [(line.partition("\t")[0], line) for line in lines]
                continue
            lines = [line.rstrip() for line in lines if line.strip()]
            if output_format == "jsonl":
                pairs += [(record["key"], record["value"]) for record in map(json.loads, lines)]
            else:
                for line in lines:
                    # A value alone has no key, and a command may put a space after its key.
                    has_no_key = output_format in ("values", "bytes") and "\t" not in line
                    key, _, value = line.partition("\t")
                    pairs.append(
                        (_NUMBER.sub("#", line), Cell(line)) if has_no_key else (key, Cell(value))
                    )
        except (ValueError, KeyError, TypeError) as error:
            raise ConfigError(
                f"{document.path} is not UTF-8 output with output_format={output_format}: {error}"
            ) from None
    return pairs
