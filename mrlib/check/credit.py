"""Partial credit: how much of the model answer a job gave, and which lines differ."""

from typing import NamedTuple

from mrlib.base.errors import brief
from mrlib.check.answers import Line, Rules, match
from mrlib.check.verdicts import Verdict

LINES_SHOWN = 3  # of the missing, and of the extra


class Credit(NamedTuple):
    score: float
    missing: int
    extra: int

    @classmethod
    def of(cls, model: list[Line], answer: list[Line], rules: Rules) -> "Credit":
        """Dividing by the longer answer means that printing every guess earns nothing."""
        matched, missing, extra = match(model, answer, rules)
        longer = max(len(model), len(answer))
        score = matched / longer if longer else 1.0
        return cls(score, len(missing), len(extra))

    @classmethod
    def of_no_answer(cls, model: list[Line]) -> "Credit":
        return cls(score=0.0, missing=len(model), extra=0)

    def add_to(self, verdict: Verdict) -> None:
        verdict.score, verdict.missing, verdict.extra = self


def differing_lines(model: list[Line], answer: list[Line], rules: Rules) -> str:
    """Return a few of them as they were written, each after a newline."""
    _, missing, extra = match(model, answer, rules)
    text = ""
    for label, lines in ("missing:", missing), ("extra:", extra):
        for line in lines[:LINES_SHOWN]:
            text += f"\n  {label:<10}{brief(line.text)}"
        if len(lines) > LINES_SHOWN:
            text += f"\n  {label:<10}and {len(lines) - LINES_SHOWN:,} more"
    return text
