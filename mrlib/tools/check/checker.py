"""The trials of one step.

The reference is the plain sequential answer.  Each trial changes one thing about how the job is
run, so the first whose answer differs names the cause.  variations.py has what the workers run.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from mrlib.application.methods import Wrapper
from mrlib.base import parsers
from mrlib.base.errors import MapReduceError
from mrlib.base.kinds import InputFormat, Phase
from mrlib.job.job import Job
from mrlib.job.result import JobResult, history_of
from mrlib.tools.check import answers, causes, script_mistakes, variations
from mrlib.tools.check.answers import Line, Rules, read_answer
from mrlib.tools.check.causes import Cause
from mrlib.tools.check.differences import Difference, compare_with_the_model, first_difference
from mrlib.tools.check.one_process import run_in_one_process
from mrlib.tools.check.partitioner import key_in_two_regions
from mrlib.tools.check.trials import Trials, application_of, sequential
from mrlib.tools.check.verdicts import Finding, Verdict

USUAL_RULES = Rules()
_ROUGH_RULES = Rules(tolerance=1e-4, is_only_relative=True)


class Checker:
    """The trials of one step.

    A trial returns a Finding, or None if the job passed it.  The public methods run the trials,
    and put what they find in the verdict.
    """

    def __init__(self, job: Job, step_name: str, trials: Trials, verdict: Verdict) -> None:
        """Run the job sequentially, for the reference."""
        self._job = job
        self._prefix = f"{step_name}: " if step_name else ""  # for the names of its trials
        self._trials = trials
        self._verdict = verdict
        self._defines = application_of(job).defines
        self.reference = self._run_with(variations.plain)
        self.own = self.reference  # the result with the job's own options, once there is one
        self._began = time.monotonic()
        self._model = answers.as_lines(self.reference.pairs())

    def check_step(self) -> None:
        failure = self._first_failure()
        self._note_figures()
        # A job that varies by itself fails any trial.  So before another cause is blamed,
        # it gets several chances to show that.
        unsteady = self._again(times=3 if failure else 1)
        if unsteady:
            self._verdict.trials.clear()
            self._fail(unsteady)
            return
        if self._job.options.is_streaming and self._defines("reduce"):
            self._end_for_scripts(failure)
        else:
            self._fail(failure)
            self._try_another_order()

    def _end_for_scripts(self, failure: Finding | None) -> None:
        if self._job.options.regions:  # This comes first, since it may explain the failure.
            self._warn(script_mistakes.lost_last_key(self._run_with, self.reference))
        self._fail(failure)
        self._warn(script_mistakes.missing_tab(self._run_with, self._verdict.passed))

    def _try_another_order(self) -> None:
        if self._job.options.regions and self._defines("reduce"):
            name = "each key's values in another order"
            self._warn(self._vary(causes.ORDER, name, variations.reordered))

    def _warn(self, finding: Finding | None) -> None:
        if finding:
            self._verdict.warnings.append(finding)

    def check_pipeline(self, job: Job) -> None:
        """After a pipeline's last step, run all of them together."""
        self._prefix = ""
        self._fail(
            self._try(causes.DISTRIBUTION, "the whole pipeline", partial(self._run_own, job))
        )
        if self._verdict.passed:
            self._verdict.counters = dict(self.own.counters)
            self._fail(self._in_one_process(job))

    def check_against(self, model: list[Line], output_format: str, rules: Rules) -> None:
        """After the last step, compare the job's own answer with the model."""
        answer = read_answer(self.own.output, output_format, rules)
        finding = compare_with_the_model(model, answer, rules)
        if not finding:
            self._verdict.trials.append(causes.THE_MODEL)
        self._fail(finding)

    def _fail(self, finding: Finding | None) -> None:
        if finding:
            self._verdict.fail(finding)

    def _first_failure(self) -> Finding | None:
        for finding in self._each_trial():
            if finding:
                return finding
        return None

    def _each_trial(self) -> Iterator[Finding | None]:
        """Those that cannot matter to this job are left out."""
        options = self._job.options
        if not options.is_streaming:
            yield from self._more_mappers()
        if options.regions and options.reducers != 1:  # else it asks for one, as a top-k must
            yield from self._more_reducers()
        if options.regions and self._defines("combine"):
            for rounds, how in (1, "on uneven groups"), (2, "on its own results"):
                wrapper = partial(variations.recombined, rounds)
                yield self._vary(causes.COMBINER, f"the combiner {how}", wrapper)
        cause = causes.COMBINER if self._defines("combine") else causes.DISTRIBUTION
        yield self._try(cause, "the job's own options", partial(self._run_own, self._job))
        yield self._with_faults()
        is_in_a_pipeline = bool(self._prefix)  # which runs in one process as a whole
        if not options.is_streaming and not is_in_a_pipeline:
            yield self._in_one_process(self._job)

    def _more_mappers(self) -> Iterator[Finding | None]:
        options = self._job.options
        records = self.reference.counters["map_input_records"]
        has_chunks = options.input_format == InputFormat.CHUNKS
        cause = causes.CHUNKS if has_chunks else causes.STATE
        for mappers in sorted({2, 3, 7, options.N} - {1}):
            yield self._vary(cause, f"{mappers} mappers", N=mappers)
            if mappers >= records and not has_chunks:
                break  # each record has had a mapper of its own

    def _more_reducers(self) -> Iterator[Finding | None]:
        regions = max(self._job.options.regions, 3)
        if self._defines("partition"):
            yield self._probe_partitioner(regions)
        name = f"{regions} reducers"
        if self._defines("after_reduce"):
            yield self._vary(causes.STATE_AT_THE_END, name, variations.uncombined, reducers=regions)
        elif self._defines("reduce"):
            yield self._vary(causes.STATE, name, variations.uncombined, reducers=regions)

    def _with_faults(self) -> Finding | None:
        phases = [phase for phase in Phase if self._job.options.tasks(phase)]
        faults = parsers.faults([f"tear:{phase}:0" for phase in phases])
        victims = " and ".join(f"a {phase.worker}" for phase in phases)
        run = partial(self._trials.run, self._job, faults=faults, max_attempts=2)
        return self._try(causes.FAULTS, f"{victims} killed", run)

    def _again(self, times: int) -> Finding | None:
        """Repeat the reference, at least a second after it, so that the clock has moved on."""
        time.sleep(max(0, self._began + 1 - time.monotonic()))
        for _ in range(times):
            if finding := self._vary(causes.RANDOMNESS, "a second sequential run"):
                return finding
        return None

    def _in_one_process(self, job: Job) -> Finding | None:
        usual_seconds = max(history_of(self.reference).now, history_of(self.own).now)
        run = partial(run_in_one_process, job, self._trials, usual_seconds)
        return self._try(causes.SHARED_STATE, "everything in one process", run)

    def _probe_partitioner(self, regions: int) -> Finding | None:
        name = f"{self._prefix}the partitioner, with {regions} regions"
        try:
            difference = key_in_two_regions(self._job, self._trials, regions)
        except MapReduceError as error:
            return Finding(causes.PARTITIONER.name, f"The partitioner fails: {error}", name)
        return self._judge(self._in_its_words(causes.PARTITIONER), name, difference)

    def _run_own(self, job: Job) -> JobResult:
        self.own = self._trials.run(job)
        return self.own

    def _note_figures(self) -> None:
        """Put in the verdict what a rubric may ask for, even if a trial has failed.

        They come from a run with the job's own options, which is made now if need be.
        """
        verdict = self._verdict
        if self.own is self.reference:
            try:
                self._run_own(self._job)
            except MapReduceError:
                return
        verdict.counters = dict(self.own.counters)
        shuffled = history_of(self.own).step.reducers.load
        sole_reducer = history_of(self.reference).step.reducers.winners.get(0)
        shuffles_most_so_far = shuffled >= (verdict.shuffled_values or 0)  # of a pipeline's steps
        if sole_reducer and sole_reducer.notes.heaviest and shuffles_most_so_far:
            verdict.shuffled_values = shuffled
            verdict.largest_key_share = sole_reducer.notes.heaviest[0].values / sole_reducer.load

    def _run_with(self, wrapper: Wrapper, **changes: Any) -> JobResult:
        """Make the sequential run, with something changed."""
        changes = sequential(self._job) | changes
        return self._trials.run(self._job, wrapper, **changes)

    def _vary(
        self, cause: Cause, name: str, wrapper: Wrapper = variations.plain, **changes: Any
    ) -> Finding | None:
        return self._try(cause, name, partial(self._run_with, wrapper, **changes))

    def _try(self, cause: Cause, name: str, run: Callable[[], JobResult]) -> Finding | None:
        name = self._prefix + name
        cause = self._in_its_words(cause)
        try:
            result = run()
        except MapReduceError as error:
            message = f"{cause.explanation}\nHere it made the job fail: {error}"
            return Finding(cause.name, message, name, detail=str(error.trouble))
        answer = answers.as_lines(result.pairs())
        difference = first_difference(self._model, answer, USUAL_RULES)
        is_the_combiners = difference and cause.name == causes.COMBINER.name
        if is_the_combiners and not first_difference(self._model, answer, _ROUGH_RULES):
            cause = causes.ROUNDING
        return self._judge(cause, name, difference)

    def _in_its_words(self, cause: Cause) -> Cause:
        return causes.for_scripts(cause) if self._job.options.is_streaming else cause

    def _judge(self, cause: Cause, trial: str, difference: Difference | None) -> Finding | None:
        """Make a difference into a finding.  With none, note that the trial has passed."""
        if difference:
            return Finding(cause.name, cause.explanation, trial, *difference)
        if trial not in self._verdict.trials:
            self._verdict.trials.append(trial)
        return None
