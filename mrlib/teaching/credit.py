"""Partial credit: how much of the model answer a job gave, and which lines differ."""

from mrlib.base.errors import brief
from mrlib.teaching.answers import Line, Rules, match
from mrlib.teaching.verdicts import Verdict

LINES_SHOWN = 3  # of the missing, and of the extra


def give_credit(verdict: Verdict, model: list[Line], answer: list[Line], rules: Rules) -> None:
    """Dividing by the longer answer means that printing every guess earns nothing."""
    matched, missing, extra = match(model, answer, rules)
    longer = max(len(model), len(answer))
    verdict.score = matched / longer if longer else 1.0
    verdict.missing = len(missing)
    verdict.extra = len(extra)


def give_no_credit(verdict: Verdict, model: list[Line]) -> None:
    """For a job that does not run."""
    verdict.score = 0.0
    verdict.missing = len(model)
    verdict.extra = 0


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
