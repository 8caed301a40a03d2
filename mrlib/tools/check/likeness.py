"""When two values count as the same.

Two runs of a right job may add their floats in another order, and so round them differently.
They may also fill a dict in another order.  So `==` is too strict, both for Python's values
and for the text in a part.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

DEFAULT_TOLERANCE = 1e-9


class Tolerance(NamedTuple):
    relative: float
    absolute: float


_USUAL = Tolerance(DEFAULT_TOLERANCE, DEFAULT_TOLERANCE)

# NumPy's short floats have only 7 digits, or 3, and a long sum loses some of those.
_SHORT_FLOATS = {"float32": Tolerance(1e-3, 1e-5), "float16": Tolerance(3e-2, 1e-3)}

# A number that is not part of a word, such as x86, or of a longer thing, such as 10.0.0.1.
# An id such as 1234e567 is none.  As a float it would be infinite, and so equal to any other.
_NUMBER = re.compile(
    r"(?<![\w.])(-?\d{1,300}(?:\.\d+)?(?:[eE](?:[-+]\d+|\d\d?))?)(?![\w.])", re.ASCII
)

# A string in quotes, a run of ordinary characters, or any one character.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^][(){},'"]+|.""", re.DOTALL)


class Reading(NamedTuple):
    """Some text, cut at its numbers: "a 1 b 2.5" is ("a ", " b ", "") and (1, 2.5)."""

    words: tuple[str, ...]
    numbers: tuple[float, ...]

    @classmethod
    def of(cls, text: str) -> "Reading":
        pieces = _NUMBER.split(text)  # words and numbers, in turn
        return cls(tuple(pieces[::2]), tuple(map(_number, pieces[1::2])))


def _number(text: str) -> float:
    return int(text) if text.removeprefix("-").isdigit() else float(text)


@dataclass(frozen=True, repr=False)
class Written:
    """A value as it is written in a part.  Its type is not known, but its numbers can be read."""

    text: str

    @cached_property
    def reading(self) -> Reading:
        return Reading.of(with_dicts_sorted(self.text))

    def __repr__(self) -> str:
        return repr(self.text)


def with_dicts_sorted(text: str) -> str:
    """Put the items of each {key: value, ...} in some text in order, and leave the rest alone."""
    if "{" not in text:
        return text
    items = [""]  # between the commas of the innermost open bracket.  The last is still growing.
    outer: list[list[str]] = []  # the same, for the brackets around it
    for token in _TOKEN.findall(text):
        if token in "([{":
            items[-1] += token
            outer.append(items)
            items = [""]
        elif token in ")]}" and outer:
            if token == "}" and all(":" in item for item in items):
                items = sorted(item.strip() for item in items)
            inside = ",".join(items)
            items = outer.pop()
            items[-1] += inside + token
        elif token == ",":
            items.append("")
        else:
            items[-1] += token
    if outer:  # a bracket was never closed, so this is no value of Python's
        return text
    return ",".join(items)


def alike(a: Any, b: Any, tolerance: Tolerance = _USUAL) -> bool:
    """Tell whether two values are equal, but for rounding and the order of their dicts."""
    if type(a) is type(b) and type(a) in (str, int, float, Written) and a == b:
        return True  # the usual case, and much quicker than the search below
    return _alike(a, b, tolerance)


def _alike(a: Any, b: Any, tolerance: Tolerance) -> bool:
    if isinstance(a, Written) and isinstance(b, Written):
        if a.text == b.text or _alike(a.reading, b.reading, tolerance):
            return True
        # Sorting by text can put the keys 1 and 10 in one order, and 1.0 and 10.0 in the other.
        return "{" in a.text and _alike(Reading.of(a.text), Reading.of(b.text), tolerance)

    tolerance = _widened(_widened(tolerance, a), b)
    if hasattr(a, "to_dict") and hasattr(b, "to_dict"):  # pandas' tables
        a, b = a.to_dict(), b.to_dict()
    a, b = _without_numpy(a), _without_numpy(b)

    if isinstance(a, float | int) and isinstance(b, float | int):
        return _numbers_alike(a, b, tolerance)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and _all_alike(a, b, tolerance)
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and _all_alike(a.values(), map(b.get, a), tolerance)
    if type(a) is type(b) and _has_attributes(a):  # the user's class may have no __eq__
        return a is b or _alike(vars(a), vars(b), tolerance)
    return bool(a == b)


def _all_alike(first: Iterable[Any], second: Iterable[Any], tolerance: Tolerance) -> bool:
    return all(_alike(a, b, tolerance) for a, b in zip(first, second, strict=True))


def _widened(tolerance: Tolerance, value: object) -> Tolerance:
    """Return a tolerance that is wide enough for this value's kind of float."""
    least = _SHORT_FLOATS.get(str(getattr(value, "dtype", "")))
    if least is None:
        return tolerance
    return Tolerance(
        max(tolerance.relative, least.relative), max(tolerance.absolute, least.absolute)
    )


def _without_numpy(value: Any) -> Any:
    """Return an array as a list, and a NumPy number as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def _has_attributes(value: object) -> bool:
    return type(value).__module__ != "builtins" and bool(getattr(value, "__dict__", None))


def _numbers_alike(a: float, b: float, tolerance: Tolerance) -> bool:
    if a == b:
        return True
    are_whole = isinstance(a, int) and isinstance(b, int)
    if are_whole and tolerance.relative == DEFAULT_TOLERANCE:
        return False  # these are never rounded, so only --tolerance lets them differ
    if math.isnan(a) and math.isnan(b):
        return True
    return math.isclose(a, b, rel_tol=tolerance.relative, abs_tol=tolerance.absolute)
