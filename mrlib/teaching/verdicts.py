"""What a check found."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from mrlib.base.errors import printable


@dataclass(frozen=True)
class Finding:
    cause: str  # one of docs/checking.md's
    message: str
    trial: str | None = None
    key: str | None = None  # the smallest that differs
    expected: str | None = None
    got: str | None = None
    detail: str | None = None  # if the job did not run to its end: import, timeout or crash

    def __str__(self) -> str:
        details = {"trial": self.trial, "key": self.key, "expected": self.expected, "got": self.got}
        shown = (f"  {name + ':':<10}{text}" for name, text in details.items() if text is not None)
        return "\n".join([self.message, *shown])


@dataclass
class Verdict:
    """It is true if the job passed."""

    failures: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    trials: list[str] = field(default_factory=list)  # those that passed
    # For a rubric.  In a pipeline, the last two are those of the step that shuffles most.
    counters: dict[str, Any] = field(default_factory=dict)
    shuffled_values: int | None = None  # after any combiner
    largest_key_share: float | None = None  # of the map's pairs, before any combiner

    @classmethod
    def of_error(cls, message: str, detail: str) -> "Verdict":
        return cls([Finding("error", message, detail=detail)])

    @property
    def passed(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        lines = [f"ok    {trial}" for trial in self.trials]
        lines += [f"WARN  {finding}" for finding in self.warnings]
        lines += [f"FAIL  {finding}" for finding in self.failures]
        return printable("\n".join([*lines, f"The check {'passed' if self else 'failed'}."]))

    __repr__ = __str__

    def json(self) -> str:
        return json.dumps({"format": 1, "passed": self.passed, **asdict(self)}, indent=2)
