"""What the check of a master or a worker finds, and how a student is told of it."""

import json
import textwrap
from typing import NamedTuple

from mrlib.base.wording import printable

LINES_SHOWN = 6  # of what the program printed
WIDTH = 94  # of a reason, before it is indented


class Problem(NamedTuple):
    seen: str
    expected: str
    why: str = ""  # why it matters, where that is not plain


class Failure(NamedTuple):
    """The first case of a stage that went wrong."""

    stage: str
    situation: str  # it follows the word "when"
    problem: Problem
    printed: str  # the end of what the program printed

    def __str__(self) -> str:
        seen, expected, why = self.problem
        lines = [f"when:     {self.situation}", f"seen:     {seen}", f"expected: {expected}"]
        lines += textwrap.wrap(why, WIDTH, initial_indent="why:      ", subsequent_indent=" " * 10)
        lines.append(f"read:     `{self.stage}` in the lab's README.md, and protocol.md")
        printed = list(filter(str.strip, self.printed.splitlines()))
        if printed:
            lines.append("The last that it printed:")
            lines += [f"  {line[:150]}" for line in printed[-LINES_SHOWN:]]
        return printable(textwrap.indent("\n".join(lines), " " * 6))

    def summary(self) -> str:
        """Return it on one line, for a gradebook."""
        seen, expected, _ = self.problem
        return f"[{self.stage}] when: {self.situation}; seen: {seen}; expected: {expected}"


class LabResult(NamedTuple):
    stages: dict[str, bool]  # whether it passed each stage that was run
    failures: dict[str, Failure]  # by stage

    @classmethod
    def of(cls, outcomes: dict[str, Failure | None]) -> "LabResult":
        stages = {stage: failure is None for stage, failure in outcomes.items()}
        failures = {stage: failure for stage, failure in outcomes.items() if failure}
        return cls(stages, failures)

    @property
    def passed(self) -> bool:
        return not self.failures

    def __str__(self) -> str:
        lines = []
        for stage, passed in self.stages.items():
            if passed:
                lines.append(f"ok    {stage}")
            else:
                lines += [f"FAIL  {stage}", str(self.failures[stage])]
        lines.append(f"{sum(self.stages.values())} of {len(self.stages)} passed.")
        return "\n".join(lines)

    def json(self) -> str:
        messages = {stage: str(failure) for stage, failure in self.failures.items()}
        fields = {"format": 1, "passed": self.passed, "stages": self.stages, "messages": messages}
        return json.dumps(fields, indent=2)
