"""Comparing two answers, by default in any order and with a tolerance for floats.

An answer is a list of *lines*.  They are read from a part, or made from a job's typed pairs.
match() finds a partner in one answer for as many lines of the other as it can.  Lines that are
only alike (likeness.py) cannot be looked up in a dict.  So it sorts both answers, which brings
partners to the same place, and walks along the two as a merge does.

The lines that are left over are *missing* from the answer, or *extra* in it.
first_difference() puts the first of them into words.

Credit is how much of the model answer a job gave.
"""

import json
import math
import os
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from mrlib.base.errors import ConfigError, ContractError, brief
from mrlib.base.records import OutputFormat, Pair
from mrlib.check.likeness import DEFAULT_TOLERANCE, Written, alike, with_dicts_sorted
from mrlib.check.verdicts import Verdict
from mrlib.input.documents import find_documents
from mrlib.shuffle.keys import sort_key

VALUES_SHOWN = 5
MOST_TO_SEARCH = 100  # of one key's leftover lines.  Trying every pair of them is quadratic.


class Rules(NamedTuple):
    """How strictly an answer is held to the model."""

    ordered: bool = False
    tolerance: float = DEFAULT_TOLERANCE  # both relative and absolute
    exact: bool = False  # lines are compared as text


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
        keys_are_alike = alike(self.key, other.key, rules.tolerance)
        return keys_are_alike and alike(self.value, other.value, rules.tolerance)


def match(expected: list[Line], got: list[Line], rules: Rules) -> tuple[list[Line], list[Line]]:
    """Pair the lines up, in any order.  Return the missing and the extra ones, in key order."""
    model = _in_order(expected)
    answer = _in_order(got)
    missing: list[Line] = []
    extra: list[Line] = []
    m = a = 0
    while m < len(model) and a < len(answer):
        if model[m].is_like(answer[a], rules):
            m += 1
            a += 1
        elif model[m].place < answer[a].place:
            missing.append(model[m])
            m += 1
        else:
            extra.append(answer[a])
            a += 1
    return _without_partners(missing + model[m:], extra + answer[a:], rules)


def _in_order(lines: Iterable[Line]) -> list[Line]:
    """Sort by place.  That is slow to work out, and needed only where lines share a key."""
    rank = attrgetter("rank")
    ordered: list[Line] = []
    for _, group in groupby(sorted(lines, key=rank), key=rank):
        of_one_key = list(group)
        if len(of_one_key) > 1:
            of_one_key.sort(key=attrgetter("place"))
        ordered += of_one_key
    return ordered


def _without_partners(
    missing: list[Line], extra: list[Line], rules: Rules
) -> tuple[list[Line], list[Line]]:
    """Drop the partners that sorting kept apart, as it may with a wide tolerance."""
    candidates: dict[tuple[Any, ...], list[Line]] = {}
    for line in extra:
        candidates.setdefault(line.rank, []).append(line)

    paired: set[Line] = set()
    for line in missing:
        others = candidates.get(line.rank, [])
        if len(others) > MOST_TO_SEARCH:
            continue
        for other in others:
            if other not in paired and line.is_like(other, rules):
                paired |= {line, other}
                break
    still_missing = [line for line in missing if line not in paired]
    still_extra = [line for line in extra if line not in paired]
    return still_missing, still_extra


class Difference(NamedTuple):
    """The smallest key on which two answers differ, and its values in each, as text."""

    key: str
    expected: str
    got: str


def first_difference(model: list[Line], answer: list[Line], rules: Rules) -> Difference | None:
    missing, extra = match(model, answer, rules)
    if not missing and not extra:
        return _first_out_of_order(model, answer, rules) if rules.ordered else None
    first = min(missing + extra, key=attrgetter("place"))
    if not first.has_key:
        return _difference_in_whole_lines(missing, extra)
    return Difference(
        brief(first.key),
        _values_of(first.key, model, missing, rules),
        _values_of(first.key, answer, extra, rules),
    )


def as_lines(pairs: Iterable[Pair]) -> list[Line]:
    return [Line(key, value) for key, value in pairs]


def _values_of(key: Any, lines: list[Line], unmatched: list[Line], rules: Rules) -> str:
    of_key = [line for line in lines if alike(line.key, key, rules.tolerance)]
    if not of_key:
        return "nothing"
    more = ""
    if len(of_key) > VALUES_SHOWN:  # so show those that differ
        wrong = set(unmatched)
        of_key.sort(key=lambda line: line not in wrong)
        more = " ..."
    return " and ".join(brief(line.value) for line in of_key[:VALUES_SHOWN]) + more


def _difference_in_whole_lines(missing: list[Line], extra: list[Line]) -> Difference:
    """With no key to name, show the student's own line, beside the likeliest of the model's."""
    if not extra:
        lacking = brief(missing[0].text)
        return Difference(lacking, lacking, "nothing")
    own = brief(extra[0].text)
    if not missing:
        return Difference(own, "nothing", own)
    with_the_same_words = [line for line in missing if line.key == extra[0].key]
    likeliest = (with_the_same_words or missing)[0]
    return Difference(own, brief(likeliest.text), own)


def _first_out_of_order(model: list[Line], answer: list[Line], rules: Rules) -> Difference | None:
    for number, (wanted, found) in enumerate(zip(model, answer, strict=True), 1):
        if not wanted.is_like(found, rules):
            return Difference(
                brief(wanted.key if wanted.has_key else found.text),
                f"{_shown(wanted)} on line {number}",
                f"{_shown(found)} on line {number}",
            )
    return None


def _shown(line: Line) -> str:
    return brief((line.key, line.value) if line.has_key else line.text)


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


LINES_SHOWN = 3  # of the missing, and of the extra


class Credit(NamedTuple):
    score: float
    missing: int
    extra: int

    @classmethod
    def of(cls, model: list[Line], answer: list[Line], rules: Rules) -> "Credit":
        """Dividing by the longer answer means that printing every guess earns nothing."""
        missing, extra = match(model, answer, rules)
        longer = max(len(model), len(answer))
        score = (len(model) - len(missing)) / longer if longer else 1.0
        return cls(score, len(missing), len(extra))

    @classmethod
    def of_no_answer(cls, model: list[Line]) -> "Credit":
        return cls(score=0.0, missing=len(model), extra=0)

    def add_to(self, verdict: Verdict) -> None:
        verdict.score, verdict.missing, verdict.extra = self


def differing_lines(model: list[Line], answer: list[Line], rules: Rules) -> str:
    """Return a few of them as they were written, each after a newline."""
    missing, extra = match(model, answer, rules)
    text = ""
    for label, lines in ("missing:", missing), ("extra:", extra):
        for line in lines[:LINES_SHOWN]:
            text += f"\n  {label:<10}{brief(line.text)}"
        if len(lines) > LINES_SHOWN:
            text += f"\n  {label:<10}and {len(lines) - LINES_SHOWN:,} more"
    return text
