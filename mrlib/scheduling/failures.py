"""Why an attempt failed, and whether another attempt could help.

An attempt fails in one of five ways, and each has a function here that makes a Failure:

    of_fault()        the server answered with a Fault
    of_death()        the server died
    of_hang()         the master killed it, because it made no progress
    of_lost_reply()   the server lives, but its reply never came
    of_loss()         an intermediate file that it needs is lost

The master adds each Failure to its FailureHistory, which raises if trying again is useless.
The history also notices a record on which mappers keep dying (the paper's section 4.6).
"""

from typing import NamedTuple
from xmlrpc.client import Fault

from mrlib.base.errors import LESS_MEMORY, LostOutput, MapReduceError
from mrlib.base.kinds import DeathKind, EngineKind, FaultCode, Outcome, Phase, ServerState, Trouble
from mrlib.base.options import Options
from mrlib.base.records import Attempt, RecordName, Status
from mrlib.base.wording import plural
from mrlib.engines.engine import Death
from mrlib.rpc.job_struct import JobStruct
from mrlib.rpc.wire import FaultFacts, facts_of

# Why a record was skipped, if the master had to decide that.
DEADLY = _KILLED, _HUNG = "map killed its mapper", "map hung on it"

_OUTCOMES = {FaultCode.RAISED: Outcome.ERROR, FaultCode.LOST: Outcome.LOST}


class Failure(NamedTuple):
    outcome: Outcome
    message: str  # for people.  No code reads it.
    trouble: Trouble = Trouble.CRASH
    facts: FaultFacts = FaultFacts()
    death: Death | None = None
    cause: BaseException | None = None  # the application's own exception, with engine=inline

    @property
    def was_from_outside(self) -> bool:
        """Tell whether it was killed on purpose, or for lack of memory.  No record is to blame."""
        kind = self.death and self.death.kind
        return self.outcome is Outcome.DIED and kind in (DeathKind.KILLED, DeathKind.UNHEARD)

    def as_error(self, advice: str = "") -> MapReduceError:
        error = MapReduceError(f"{self.message}\n{advice}" if advice else self.message)
        error.trouble = self.trouble
        error.__cause__ = self.cause
        return error


def of_fault(fault: Fault) -> Failure:
    outcome = _OUTCOMES.get(FaultCode(fault.faultCode), Outcome.FATAL)
    facts = facts_of(fault)
    trouble = Trouble.IMPORT if facts.was_loading else Trouble.CRASH
    return Failure(outcome, fault.faultString, trouble, facts, cause=fault.__cause__)


def of_death(attempt: Attempt, death: Death) -> Failure:
    return Failure(Outcome.DIED, death.describe(attempt.name), death=death)


def of_lost_reply(attempt: Attempt, death: Death) -> Failure:
    """The injected fault `drop`.  A real master could not tell this from a death."""
    cause = "the connection broke before its reply came"
    return of_death(attempt, Death(DeathKind.UNHEARD, cause, death.pid))


def of_hang(attempt: Attempt, death: Death, last: Status, timeout: float) -> Failure:
    """`last` is the server's last answer to status(), which may be empty."""
    lines = [f"{attempt.name} made no progress for {timeout:g} s and was killed."]
    if last.get("state") == ServerState.WORKING:
        lines.append(f"It was stuck in {last['where']}")
    if stack := death.stack or last.get("stack"):
        lines.append(stack.rstrip())
    lines.append("If one record or key needs that long, raise task_timeout.")
    return Failure(Outcome.HUNG, "\n".join(lines), Trouble.TIMEOUT, death=death)


def of_loss(attempt: Attempt, lost: LostOutput) -> Failure:
    """A map attempt that had won has failed after all."""
    return Failure(Outcome.DISCARDED, f"The output of {attempt.name} was lost. {lost}.")


class FailureHistory:
    """The failures of one step's tasks."""

    def __init__(self, options: Options, is_from_command_line: bool) -> None:
        self._options = options
        self._is_from_command_line = is_from_command_line
        self._errors: set[tuple[str, str, str]] = set()
        # By map task: the record that each of its dead attempts was on, and those to skip.
        self._deaths: dict[int, list[RecordName | None]] = {}
        self._naming: set[Attempt] = set()  # the attempts that say which record they are on
        self._deadly: dict[int, dict[str, str]] = {}

    def instruct(self, attempt: Attempt, job: JobStruct) -> None:
        """Tell a mapper what the deaths of its task's earlier attempts have taught."""
        if attempt.phase is not Phase.MAP or self._options.is_streaming:  # which has no records
            return
        may_be_a_backup = attempt.number > 1 and self._options.skip_bad_records
        if attempt.task in self._deaths or may_be_a_backup:
            self._naming.add(attempt)
            job.names_records = True
            job.deadly = dict(self._deadly.get(attempt.task, {}))

    def add(self, attempt: Attempt, failure: Failure) -> None:
        """Note a failure.  Raise if another attempt at its task would fail in the same way."""
        if attempt.phase is Phase.MAP and failure.death and not failure.was_from_outside:
            deaths = self._deaths.setdefault(attempt.task, [])
            if attempt in self._naming:
                deaths.append(failure.death.record)
        facts = failure.facts
        if failure.outcome is Outcome.FATAL or self._options.engine == EngineKind.INLINE:
            raise failure.as_error()
        if facts.exception:
            error = attempt.name, facts.place, facts.exception
            if error in self._errors:
                advice = f"It failed there twice, so the job was stopped. {self._how_to_debug()}"
                raise failure.as_error(advice)
            self._errors.add(error)

    def record_to_skip(self, attempt: Attempt, failure: Failure) -> RecordName:
        """A task has had all its attempts.  Raise, unless skipping a record may save it."""
        death = failure.death
        if failure.was_from_outside:
            advice = f"If nobody killed it, it probably ran out of memory. {LESS_MEMORY}"
            raise self.out_of_attempts(failure._replace(message=f"{failure.message}\n{advice}"))
        last_two = self._deaths.get(attempt.task, [])[-2:]
        record = last_two[0] if last_two and attempt.phase is Phase.MAP else None
        if not death or not record or last_two != [record, record]:
            raise self.out_of_attempts(failure)
        if not self._options.skip_bad_records:
            message = (
                f"{failure.message}\nThe last two attempts both ended in map {record.words}\n"
                "If that record may be left out, set skip_bad_records."
            )
            raise self.out_of_attempts(failure._replace(message=message))
        cause = _HUNG if failure.outcome is Outcome.HUNG else f"{_KILLED}: {death.cause}"
        self._deadly.setdefault(attempt.task, {})[record.identity] = cause
        return record

    def out_of_attempts(self, failure: Failure) -> MapReduceError:
        attempts = plural(self._options.max_attempts, "attempt")
        advice = f"That task has had its {attempts} (max_attempts), so the job was stopped."
        return failure.as_error(advice)

    def _how_to_debug(self) -> str:
        if self._options.is_streaming:
            return "To debug it, run it by hand: MAPPER < INPUT | sort | REDUCER"
        if self._is_from_command_line:
            return "To debug it in this process, add --engine inline."
        return 'To debug it in this process, add engine="inline".'
