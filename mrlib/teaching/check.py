"""--check: finding jobs that are wrong only when they are distributed.

The reference is the plain sequential answer.  Each trial changes one thing
about how the job is run, so the first whose answer differs names the cause.
"""

import json
import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from mrlib.api import Pair
from mrlib.application import Steps
from mrlib.context import Context
from mrlib.data.grouping import checked, combined_values
from mrlib.errors import ConfigError, MapReduceError, brief, printable
from mrlib.model import Job, RunJob
from mrlib.teaching.answers import first_difference, read_answer
from mrlib.teaching.trials import Trial, Wrapper, trials

_CAUSES = {
    "randomness": "The answer changes from one run to the next. The job depends on randomness or "
    "the clock, or on something outside it that it changes.",
    "partitioner": "The partitioner splits a key: it sends one key to several regions. It must "
    "depend on the key alone, and not on hash(), which differs between processes.",
    "state": "The answer depends on how the work is divided, so the job keeps state between "
    "records or keys. Each task has a process of its own, and sees only its share.",
    "combiner": "The combiner changes the answer. It may be given any group of a key's values, "
    "its own results among them, or not be run at all. For a mean, combine (sum, count) pairs.",
    "order": "The answer depends on the order of a key's values. This toolkit keeps them in input "
    "order, but Hadoop does not. Sort them in reduce if the order matters.",
    "faults": "The answer changes when a worker is killed and its task runs again. The job has a "
    "side effect, such as writing a file, that a second attempt can see.",
    "distribution": "The job gives another answer with its own options than sequentially.",
    "expect": "The output is not the model answer.",
}


@dataclass(frozen=True)
class Finding:
    cause: str  # a key of _CAUSES, or "error" if the job itself failed
    message: str
    trial: str | None = None
    key: str | None = None  # the smallest that differs
    expected: str | None = None
    got: str | None = None

    def __str__(self) -> str:
        details = {"trial": self.trial, "key": self.key, "expected": self.expected, "got": self.got}
        shown = (f"  {name + ':':<10}{text}" for name, text in details.items() if text is not None)
        return "\n".join([self.message, *shown])


@dataclass
class Verdict:
    """What a check found.  It is true if the job passed."""

    failures: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    trials: list[str] = field(default_factory=list)  # those that passed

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


def check(job: Job, run_job: RunJob, expect: str | os.PathLike[str] | None = None) -> Verdict:
    model = None if expect is None else read_answer(expect, job.options.output_format)
    with trials(job, run_job) as trial:
        try:
            return _Check(job, trial).run(model)
        except ConfigError:
            raise
        except MapReduceError as error:
            return Verdict([Finding("error", f"The job fails even sequentially.\n{error}")])


class _Check:
    def __init__(self, job: Job, trial: Trial) -> None:
        self._job = job
        self._trial = trial
        self._verdict = Verdict()
        self._sequential = {"N": 1, "reducers": 1, "storage": "files", "memory_mb": 2.0**30}
        self._reference = list(trial(_plain, **self._sequential).pairs())
        self._began = time.monotonic()

    def run(self, model: list[Pair] | None) -> Verdict:
        verdict = self._verdict
        failure = next(filter(None, self._findings()), None)
        # Last, so that the clock has moved on.  A job that varies by itself fails any
        # trial, so before another cause is blamed, it gets several chances to show that.
        time.sleep(max(0, self._began + 1 - time.monotonic()))
        for _ in range(3 if failure else 1):
            if unsteady := self._compare("randomness", "a second sequential run", _plain):
                return Verdict([unsteady])
        verdict.failures += [failure] if failure else []
        if warning := self._compare("order", "each key's values in another order", _reordered):
            verdict.warnings.append(warning)
        if model is not None and verdict:
            answer = read_answer(self._trial().output, self._job.options.output_format)
            difference = first_difference(model, answer)
            if finding := self._judge("expect", "the model answer", difference):
                verdict.failures.append(finding)
        return verdict

    def _findings(self) -> Iterator[Finding | None]:
        options, defines = self._job.options, self._job.application.defines
        for mappers in sorted({2, 3, 7, options.N} - {1}):
            yield self._compare("state", f"{mappers} mappers", _plain, N=mappers)
        if options.reducers != 1:  # else the job asks for one, as a top-k must
            regions = max(options.regions, 3)
            if defines("partition"):
                yield self._probe_partitioner(regions)
            yield self._compare("state", f"{regions} reducers", _uncombined, reducers=regions)
        if defines("combine"):
            for rounds, how in (1, "on uneven groups"), (2, "on its own results"):
                wrapper = partial(_recombined, rounds)
                yield self._compare("combiner", f"the combiner {how}", wrapper)
        own = {name: getattr(options, name) for name in self._sequential}
        cause = "combiner" if defines("combine") else "distribution"
        yield self._compare(cause, "the job's own options", None, **own)
        faults = {"faults": ("tear:map:0", "tear:reduce:0"), "max_attempts": 2}
        yield self._compare("faults", "a mapper and a reducer killed", None, **own, **faults)

    def _compare(
        self, cause: str, name: str, wrapper: Wrapper | None, **changes: Any
    ) -> Finding | None:
        try:
            result = self._trial(wrapper, **{**self._sequential, **changes})
        except MapReduceError as error:
            return Finding(cause, f"{_CAUSES[cause]}\nHere it made the job fail: {error}", name)
        return self._judge(cause, name, first_difference(self._reference, result.pairs()))

    def _judge(self, cause: str, name: str, difference: Sequence[str] | None) -> Finding | None:
        if difference:
            return Finding(cause, _CAUSES[cause], name, *difference)
        if name not in self._verdict.trials:
            self._verdict.trials.append(name)
        return None

    def _probe_partitioner(self, regions: int) -> Finding | None:
        """Ask for the region of every pair's key, in processes whose hash() differs."""
        name = f"the partitioner, with {regions} regions"
        seen: dict[Any, set[int]] = {}
        for seed in "123":
            changes = {**self._sequential, "N": int(seed), "output_format": "text"}
            try:
                result = self._trial(partial(_probe, regions), hash_seed=seed, **changes)
            except MapReduceError as error:
                return Finding("partitioner", f"The partitioner fails: {error}", name)
            for key, found in result.pairs():
                seen.setdefault(key, set()).update(found)
        split = [(key, found) for key, found in seen.items() if len(found) > 1]  # in key order
        difference = split and (brief(split[0][0]), "one region", f"regions {sorted(split[0][1])}")
        return self._judge("partitioner", name, difference or None)


# The wrappers, which run in the workers.


def _plain(steps: Steps, context: Context) -> Steps:
    return replace(steps, combine=None, partition=None)


def _uncombined(steps: Steps, context: Context) -> Steps:
    return replace(steps, combine=None)


def _reordered(steps: Steps, context: Context) -> Steps:
    def reduce(key: Any, values: Sequence[Any]) -> Any:
        # Not simply reversed, which would leave the middle value, and any palindrome, in place.
        shuffled = [*values[1::2], *values[::2]]
        return steps.reduce(key, shuffled[::-1] if len(values) > 2 else shuffled)

    return replace(_plain(steps, context), reduce=reduce)


def _recombined(rounds: int, steps: Steps, context: Context) -> Steps:
    def combine(key: Any, values: Sequence[Any]) -> list[Pair]:
        assert steps.combine
        for _ in range(rounds):
            # Groups of 1, 3, 9 and so on.
            groups, rest, size = [], list(values), 1
            while rest:
                groups.append(rest[:size])
                rest, size = rest[size:], 3 * size
            values = [
                v for group in groups for v in combined_values(key, steps.combine(key, group))
            ]
        return [(key, value) for value in values]

    return replace(steps, combine=combine, partition=None)


def _probe(regions: int, steps: Steps, context: Context) -> Steps:
    def regions_of(pairs: Any) -> Iterator[Pair]:
        assert steps.partition
        for key, _ in pairs:
            with context.aside():
                context.step, context.key = "partition", key
                region = checked(steps.partition)(key, regions)
            yield key, region

    return Steps(
        before_map=steps.before_map,
        map=lambda key, value: regions_of(steps.map(key, value)),
        after_map=lambda: regions_of(steps.after_map()),
        reduce=lambda key, values: [(key, set(values))],
    )


@contextmanager
def import_deadline(seconds: Any) -> Iterator[None]:
    """Stop a submission that loops while the master imports it, where there are alarms."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not hasattr(signal, "setitimer") or not in_main_thread:
        yield
        return

    def expire(*arguments: Any) -> None:
        raise SystemExit(f"it was still running after {seconds:g} s (task_timeout)")

    previous = signal.signal(signal.SIGALRM, expire)
    timer = signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e6))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, previous)
