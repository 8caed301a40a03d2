"""The headline above the picture: a worker that may hang, a recent fault, or else the phase."""

from mrlib.base.kinds import Killer, Outcome, Phase
from mrlib.base.wording import plural
from mrlib.history.state import AttemptState, JobState
from mrlib.views import words
from mrlib.views.markup import text
from mrlib.views.timeline import ending_of

NEWS_SECONDS = 5  # for which a fault is the news, even after its task is done


def news(job: JobState) -> str:
    if job.step.name:
        step = f"step {job.step.number} of {job.step_count}, {text(job.step.name)}"
        return f"The picture shows {step}. {_headline(job)}"
    return _headline(job)


def _headline(job: JobState) -> str:
    phase = job.step.current
    if job.failure:
        return "The job was interrupted." if job.failure.interrupted else "The job has failed."
    if job.is_over:
        return "Every task is done."
    if not phase:
        return "The master is getting the next phase ready."
    for state in phase.running.values():
        if countdown := words.countdown(state, job):
            return f"{state.attempt.name}: {countdown}. It may be slow, or it may hang."
    if fault := _recent_fault(job):
        return fault
    done = f"{len(phase.winners):,} of {plural(len(phase.sizes), 'task')} done"
    if phase.phase is Phase.MAP:
        return f"The mappers are at work, each on its own split: {done}."
    return f"Each reducer has its region from every mapper, and takes one key at a time: {done}."


def _recent_fault(job: JobState) -> str:
    step = job.step
    failed = step.latest_fault
    if not failed:
        return ""
    after = step.phase(failed.attempt.phase).neighbour(failed.attempt, 1)
    is_being_mended = after and after.outcome is Outcome.RUNNING
    if not is_being_mended and job.now - step.time_of_fault > NEWS_SECONDS:
        return ""
    sequel = f"Its task was given to pid {after.pid}." if after and after.pid else ""
    return f"{failed.attempt.name} (pid {failed.pid}){_fate(failed)}. {sequel}"


def _fate(state: AttemptState) -> str:
    if state.outcome is Outcome.DISCARDED:
        return " had finished, but a file of its output was lost"
    if state.killer is Killer.BUTTON:
        return " was killed from this page"
    return f": {ending_of(state).meaning}"
