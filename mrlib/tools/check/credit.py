"""Partial credit: how much of the model answer a job gave."""

from typing import NamedTuple

from mrlib.tools.check.answers import Line, Rules
from mrlib.tools.check.matching import match
from mrlib.tools.check.verdicts import Verdict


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
