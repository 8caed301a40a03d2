"""Putting the difference between two answers into words.

The smallest key that differs is named, since a student can check one key by hand.
"""

from operator import attrgetter
from typing import Any, NamedTuple

from mrlib.base.wording import brief
from mrlib.tools.check import causes
from mrlib.tools.check.answers import Line, Rules
from mrlib.tools.check.likeness import alike
from mrlib.tools.check.matching import match
from mrlib.tools.check.verdicts import Finding

VALUES_SHOWN = 5
LINES_SHOWN = 3  # of the missing, and of the extra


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
        _values_of(first.key, model, missing),
        _values_of(first.key, answer, extra),
    )


def _values_of(key: Any, lines: list[Line], unmatched: list[Line]) -> str:
    of_key = [line for line in lines if alike(line.key, key)]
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


def compare_with_the_model(model: list[Line], answer: list[Line], rules: Rules) -> Finding | None:
    difference = first_difference(model, answer, rules)
    if not difference:
        return None
    explanation = causes.EXPECT.explanation + differing_lines(model, answer, rules)
    return Finding(causes.EXPECT.name, explanation, causes.THE_MODEL, *difference)
