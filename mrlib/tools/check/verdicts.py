"""What a check found: a Verdict, which holds a Finding for each failure and each warning.

Both are public.  Their fields are also the keys of the JSON that --json prints, and that
--grade reads back from each submission's process.
"""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from mrlib.base.kinds import Trouble
from mrlib.base.wording import printable
from mrlib.tools.check import causes


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a job, or that deserves a remark."""

    cause: str  # one of docs/checking.md's
    message: str
    trial: str | None = None
    key: str | None = None  # the smallest that differs
    expected: str | None = None
    got: str | None = None
    detail: str | None = None  # a Trouble, if the job did not run to its end

    def __str__(self) -> str:
        details = {"trial": self.trial, "key": self.key, "expected": self.expected, "got": self.got}
        lines = [self.message]
        for name, text in details.items():
            if text is not None:
                label = f"{name}:"
                lines.append(f"  {label:<10}{text}")
        return "\n".join(lines)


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
    # For partial credit, if there is a model answer.  See credit.py.
    score: float | None = None  # from 0 to 1
    missing: int | None = None
    extra: int | None = None

    @classmethod
    def of_error(cls, message: str, detail: Trouble) -> "Verdict":
        return cls([Finding("error", message, detail=detail)])

    def fail(self, finding: Finding) -> None:
        self.failures.append(self._with_its_true_cause(finding))

    def _with_its_true_cause(self, finding: Finding) -> Finding:
        """If a reducer never prints its last key, that warning becomes the failure.

        With more reducers it loses more keys, which looks like state.  With only one, its
        answer merely differs from the model.
        """
        if finding.cause in (causes.STATE.name, causes.EXPECT.name):
            for warning in self.warnings:
                if warning.cause == causes.LAST_KEY:
                    self.warnings.remove(warning)
                    return replace(finding, cause=warning.cause, message=warning.message)
        return finding

    def name_its_job(self, name: str) -> None:
        self.failures = [replace(each, message=f"{name}: {each.message}") for each in self.failures]

    @property
    def passed(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        lines = [f"ok    {trial}" for trial in self.trials]
        lines += [f"WARN  {finding}" for finding in self.warnings]
        lines += [f"FAIL  {finding}" for finding in self.failures]
        if self.score is not None and not self.passed:
            lines.append(f"Score {self.score:.4g}: {self.missing} missing, {self.extra} extra.")
        lines.append("The check passed." if self.passed else "The check failed.")
        return printable("\n".join(lines))

    __repr__ = __str__  # which is what a notebook shows

    def json(self) -> str:
        return json.dumps({"format": 1, "passed": self.passed, **asdict(self)}, indent=2)
