"""--check: finding jobs that are wrong only when they are distributed.

The reference is the plain sequential answer.  Each trial changes one thing
about how the job is run, so the first whose answer differs names the cause.
A pipeline is checked step by step.  variations.py has what the workers run.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mrlib.application.drift import drifted
from mrlib.application.inspecting import look_up
from mrlib.application.methods import Wrapper
from mrlib.base.errors import ApplicationError, ConfigError, MapReduceError, brief, warn
from mrlib.base.names import ITEMS, TYPED_PAIRS
from mrlib.base.options import parse_option
from mrlib.events.log import notes_in
from mrlib.job.from_python import RunJob
from mrlib.job.job import Items, Job
from mrlib.job.result import JobResult
from mrlib.teaching import variations
from mrlib.teaching.answers import Rules, first_difference, read_answer
from mrlib.teaching.trials import CALM, Trials, application_of, each_step, trials
from mrlib.teaching.verdicts import Finding, Verdict

__all__ = ["Verdict", "check"]

_CAUSES = {
    "randomness": "The answer changes from one run to the next. The job depends on randomness or "
    "the clock, or on something outside it that it changes.",
    "partitioner": "The partitioner splits a key: it sends one key to several regions. It must "
    "depend on the key alone, and not on hash(), which differs between processes.",
    "state": "The answer depends on how the work is divided, so the job keeps state between "
    "records or keys: in self, in a global, or in a random generator whose seed is set once. Each "
    "task has a process of its own, and sees only its share. If it needs random numbers, seed a "
    "generator from each record.",
    "combiner": "The combiner changes the answer. It may be given any group of a key's values, "
    "its own results among them, or not be run at all. For a count, use sum and not len. "
    "For a mean, combine (sum, count) pairs.",
    "order": "The answer depends on the order of a key's values. This toolkit keeps them in input "
    "order, but Hadoop does not. Sort them in reduce if the order matters.",
    "faults": "The answer changes when a worker is killed and its task runs again. The job has a "
    "side effect, such as writing a file, that a second attempt can see.",
    "distribution": "The job gives another answer with its own options than sequentially.",
    "expect": "The output is not the model answer.",
}

_ONE_REDUCER = " If a reducer must see every key, as for a top-k, set reducers=1."
_ONE_PROCESS = (
    "The job gives one answer in a single process and another in separate ones, so it keeps state "
    "in a global or a class attribute. Mappers and reducers do not see what the others, or your "
    "main program, have set. Send it in pairs, in counters or in params."
)


def check(
    job: Job,
    run_job: RunJob,
    expect: str | os.PathLike[str] | None = None,
    rules: Rules = Rules(),  # noqa: B008 (it cannot change)
) -> Verdict:
    output_format = job.options.output_format
    model = None if expect is None else read_answer(expect, output_format, rules)
    verdict = Verdict()
    references: list[JobResult] = []
    with trials(run_job) as tried:
        for name, step in each_step(job, references):
            try:
                checker = _Check(step, name, tried, verdict)
            except MapReduceError as error:
                if isinstance(error, ConfigError) and not isinstance(error, ApplicationError):
                    raise
                problem = f"{f'In {name}, the' if name else 'The'} job fails even sequentially."
                return Verdict.of_error(f"{problem}\n{error}", _detail(error))
            checker.run()
            if not verdict:
                return verdict
            references.append(checker.reference)
        if len(references) > 1:
            checker.run_whole(job)
        if model is not None and verdict:
            answer = read_answer(checker.own.output, output_format, rules)
            difference = first_difference(model, answer, rules)
            checker.fail(checker.judge("expect", "the model answer", difference, prefix=""))
    return verdict


def _detail(error: MapReduceError) -> str:
    if isinstance(error, ApplicationError) or "loading the application" in str(error):
        return "import"
    return "timeout" if "made no progress for" in str(error) else "crash"


class _Check:
    """The trials of one step."""

    def __init__(self, job: Job, name: str, tried: Trials, verdict: Verdict) -> None:
        self._job = job
        self._prefix = name and f"{name}: "
        self._tried = tried
        self._verdict = verdict
        self._defines = application_of(job).defines
        self._is_streaming = job.options.input_format == "bytes"
        self._sequential: dict[str, Any] = {"N": 1, "reducers": min(job.options.regions, 1)}
        self._sequential |= {"map_tasks": 0, "storage": "files", "memory_mb": 2.0**30}
        self.own = self.reference = tried.run(job, variations.plain, **self._sequential)
        self._began = time.monotonic()
        self._pairs = list(self.reference.pairs())
        for event in self.reference._log:
            if event["event"] == "warning":
                warn(event["message"])

    def run(self) -> None:
        failure = next(filter(None, self._findings()), None)
        self._note_figures()
        # Last, so that the clock has moved on.  A job that varies by itself fails any
        # trial, so before another cause is blamed, it gets several chances to show that.
        time.sleep(max(0, self._began + 1 - time.monotonic()))
        for _ in range(3 if failure else 1):
            if unsteady := self._compare("randomness", "a second sequential run"):
                self._verdict.trials.clear()
                return self.fail(unsteady)
        self.fail(failure)
        if self._job.options.regions and self._defines("reduce") and not self._is_streaming:
            trial = "each key's values in another order"
            if warning := self._compare("order", trial, variations.reordered):
                self._verdict.warnings.append(warning)

    def run_whole(self, job: Job) -> None:
        """After a pipeline's last step, run all of them together."""
        self._prefix = ""
        self.fail(self._try("distribution", "the whole pipeline", partial(self._run_own, job)))
        if self._verdict:
            self._verdict.counters = dict(self.own.counters)
            self.fail(self._in_one_process(job))

    def fail(self, finding: Finding | None) -> None:
        self._verdict.failures += [finding] if finding else []

    def _findings(self) -> Iterator[Finding | None]:
        """Yield each trial's finding.  Those that cannot matter to this job are left out."""
        job, options, defines = self._job, self._job.options, self._defines
        records = self.reference.counters["map_input_records"]
        for mappers in sorted({2, 3, 7, options.N} - {1}) if not self._is_streaming else ():
            yield self._compare("state", f"{mappers} mappers", N=mappers)
            if mappers >= records and options.input_format != "chunks":
                break  # each record has had a mapper of its own
        if options.regions and options.reducers != 1:  # else it asks for one, as a top-k must
            regions = max(options.regions, 3)
            if defines("partition"):
                yield self._probe_partitioner(regions)
            if defines("reduce") or defines("after_reduce"):
                name = f"{regions} reducers"
                found = self._compare("state", name, variations.uncombined, reducers=regions)
                hint = _ONE_REDUCER * defines("after_reduce")
                yield found and replace(found, message=found.message + hint)
        if options.regions and defines("combine"):
            for rounds, how in (1, "on uneven groups"), (2, "on its own results"):
                wrapper = partial(variations.recombined, rounds)
                yield self._compare("combiner", f"the combiner {how}", wrapper)
        cause = "combiner" if defines("combine") else "distribution"
        yield self._try(cause, "the job's own options", partial(self._run_own, job))
        faults = parse_option("faults", "tear:map:0,tear:reduce:0")[: 1 + bool(options.regions)]
        killed = partial(self._tried.run, job, faults=faults, max_attempts=2)
        yield self._try("faults", f"a mapper {'and a reducer ' * (len(faults) - 1)}killed", killed)
        if not self._is_streaming and not self._prefix:
            yield self._in_one_process(job)

    def _run_own(self, job: Job) -> JobResult:
        self.own = self._tried.run(job)
        return self.own

    def _note_figures(self) -> None:
        verdict = self._verdict
        if self.own is self.reference:  # an earlier trial failed, but a rubric still needs these
            try:
                self._run_own(self._job)
            except MapReduceError:
                return
        verdict.counters = dict(self.own.counters)
        shuffled = sum(notes_in(self.own._log, "reduce", "received"))
        heaviest = notes_in(self.reference._log, "reduce", "heaviest")
        if heaviest and shuffled >= (verdict.shuffled_values or 0):
            total = sum(notes_in(self.reference._log, "reduce", "received"))
            verdict.shuffled_values, verdict.largest_key_share = shuffled, heaviest[0][0] / total

    def _compare(
        self, cause: str, name: str, wrapper: Wrapper = variations.plain, **changes: Any
    ) -> Finding | None:
        changes = {**self._sequential, **changes}
        return self._try(cause, name, partial(self._tried.run, self._job, wrapper, **changes))

    def _try(self, cause: str, name: str, run: Callable[[], JobResult]) -> Finding | None:
        try:
            result = run()
        except MapReduceError as error:
            message = f"{_CAUSES[cause]}\nHere it made the job fail: {error}"
            return Finding(cause, message, self._prefix + name, detail=_detail(error))
        return self.judge(cause, name, first_difference(self._pairs, result.pairs()), self._prefix)

    def judge(
        self, cause: str, name: str, difference: Sequence[str] | None, prefix: str
    ) -> Finding | None:
        if difference:
            return Finding(cause, _CAUSES[cause], prefix + name, *difference)
        if prefix + name not in self._verdict.trials:
            self._verdict.trials.append(prefix + name)
        return None

    def _in_one_process(self, job: Job) -> Finding | None:
        """Run the job inline, in a child that is itself the one mapper of a job."""
        folder = self._tried.new_folder()
        inputs = []
        for number, item in enumerate(job.inputs):
            if isinstance(item, Items):  # whose file has no name to pass on
                (path := folder / str(number) / TYPED_PAIRS).mkdir(parents=True)
                item._save(path / ITEMS)
            inputs.append(str(path / ITEMS) if isinstance(item, Items) else item)
        changes = {**CALM, "N": 1, "map_tasks": 0, "storage": "files", "engine": "inline"}
        changes["reducers"] = min(job.options.regions, 1)
        inner = job._replace(
            options=replace(job.options, **changes), inputs=tuple(inputs), output=folder / "inline"
        )
        # The child has imported the user's files afresh, so it gets what was set here since.
        wins = (event for event in self.reference._log if "notes" in event)
        variables = {name: look_up(*name) for name in drifted([win["notes"] for win in wins])}
        application = variations.InOneProcess(inner, self._tried.run_job, variables)
        outer = Job(job.options, application, (Items([None]),), {}, {}, folder)
        timeout = job.options.task_timeout and job.options.task_timeout + 5 * self._seconds
        changes = {**self._sequential, "reducers": 0, "output_format": "pairs"}
        run = partial(self._tried.run, outer, task_timeout=timeout, skip_bad_records=0, **changes)
        finding = self._try("state", "everything in one process", run)
        message = finding and finding.message.replace(_CAUSES["state"], _ONE_PROCESS)
        return finding and replace(finding, message=message or "")

    @property
    def _seconds(self) -> float:
        return float(max(result._log[-1]["time"] for result in (self.reference, self.own)))

    def _probe_partitioner(self, regions: int) -> Finding | None:
        """Ask for the region of every pair's key, in processes whose hash() differs."""
        name = f"the partitioner, with {regions} regions"
        seen: dict[Any, set[int]] = {}
        for seed in "123":
            changes = {**self._sequential, "N": int(seed), "output_format": "pairs"}
            try:
                wrapper = partial(variations.probe, regions)
                result = self._tried.run(self._job, wrapper, seed, **changes)
            except MapReduceError as error:
                return Finding(
                    "partitioner", f"The partitioner fails: {error}", self._prefix + name
                )
            for key, found in result.pairs():
                seen.setdefault(key, set()).update(found)
        split = [(key, found) for key, found in seen.items() if len(found) > 1]  # in key order
        difference = split and (brief(split[0][0]), "one region", f"regions {sorted(split[0][1])}")
        return self.judge("partitioner", name, difference or None, self._prefix)
