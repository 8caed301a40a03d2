"""A worker's box in the picture: its name, its Kill button, and the call that it is on.

A Kill button is a plain form, so it works without a script.  The data is from the calls that
worker/tracing.py has noted.
"""

from mrlib.base.kinds import EngineKind, Outcome, Phase
from mrlib.base.notes import Call
from mrlib.base.records import Attempt
from mrlib.history.state import AttemptState, JobState, PhaseState, StepState
from mrlib.views import words
from mrlib.views.markup import attribute, code, meter, text
from mrlib.views.timeline import ending_of

PAIRS_SHOWN = 6


def button_name(step: StepState, attempt: Attempt) -> str:
    """No two attempts of a job share one, so a late click cannot hit another."""
    return f"kill-{step.number}-{attempt.phase}-{attempt.task}-{attempt.number}"


def box(html: str, region: int | None = None, style: str = "") -> str:
    if region is None:
        return f'<div class="box {style}">{html}</div>'
    return f'<div class="box {style} coloured" style=--region:{region}>{html}</div>'


def chip(pair: str, region: int | None = None) -> str:
    if region is None:
        return f"<span class=pair>{code(pair)}</span>"
    label = f"<i>{region}</i>"
    return f'<span class="pair coloured" style=--region:{region}>{code(pair)}{label}</span>'


def worker(job: JobState, phase: PhaseState, place: int, state: AttemptState | None) -> str:
    task = state.attempt.task if state else place
    region = task if phase.phase is Phase.REDUCE else None
    if not state:
        why = "was done by an earlier run" if place in phase.kept else "has not started"
        name = f"<b>{phase.phase.worker} {place}</b>"
        return box(f"<p class=words>{name} <small>{why}</small></p>", region, "idle")

    html = _header(job.step, state)
    if countdown := words.countdown(state, job):
        html += meter(state.still_for(job.now) / (job.step.options.task_timeout or 1e9))
        html += f"<p class=trouble>{countdown}</p>{_history(phase, state)}"
        html += f"<p class=where>in {code(state.status['where'])}</p>"
        return box(html, region, "worker stuck")
    share = phase.bytes_done(state) / (phase.sizes[task] or 1)
    html += meter(1 if state.outcome is Outcome.WON else share)
    return box(html + _history(phase, state) + _data(phase, state), region, "worker")


def _header(step: StepState, state: AttemptState) -> str:
    ending = ending_of(state)
    control = f'<span class="key {ending.style}">{ending.label}</span>'
    if state.outcome is Outcome.RUNNING and step.options.engine != EngineKind.INLINE:
        name = button_name(step, state.attempt)
        control = f'<form id={name} method=post action="{name}"><button>Kill</button></form>'
    mark = " <i>backup</i>" if state.is_backup else ""
    pid = f"<span class=pid><small>pid {state.pid or '…'}</small></span>"
    return f"<header><b>{state.attempt.name}{mark}</b>{pid}{control}</header>"


def _history(phase: PhaseState, state: AttemptState) -> str:
    before = phase.neighbour(state.attempt, -1)
    if not before:
        return ""
    if state.is_backup:
        return f"<p class=trouble>a backup for pid {before.pid}</p>"
    label = ending_of(before).label
    number = state.attempt.number
    return f"<p class=trouble>attempt {number} replaces pid {before.pid} ({label})</p>"


def _data(phase: PhaseState, state: AttemptState) -> str:
    """Only some calls are noted, so that of a failed attempt may not be the one that failed."""
    if state.message:
        first_line, _, _ = state.message.partition("\n")
        return f"<p class=words>{text(first_line)}</p>"
    if not state.call:
        return ""
    if phase.phase is Phase.REDUCE:
        return _reducing(state.call)
    html = _mapping(state.call)
    win = phase.winners.get(state.attempt.task)
    if win and win.by is state and win.notes.journey and win.notes.journey.combining:
        html += _combining(win.notes.journey.combining)
    return html


def _mapping(call: Call) -> str:
    regions = call.regions if len(call.regions) == len(call.gave) else [None] * len(call.gave)
    shown = call.gave[:PAIRS_SHOWN]
    pairs = "".join(map(chip, shown, regions)) + _more(shown, call.gave_count)
    record = code(call.given) if call.given else text(call.place)
    return f'<p class=where title="{attribute(call.place)}">{record}</p><p class=pairs>{pairs}</p>'


def _combining(call: Call) -> str:
    values = _listed(call.values[:4], call.value_count)
    result = _listed(call.gave, call.gave_count)
    return f"<p class=where><small>combine</small> {code(call.given)}: {values} → {result}</p>"


def _listed(shown: list[str], count: int) -> str:
    """A `+4` beside numbers would read as a sum."""
    if count > len(shown):
        shown = [*shown, "..."]
    return code(", ".join(shown))


def _reducing(call: Call) -> str:
    values = "".join(map(chip, call.values)) + _more(call.values, call.value_count)
    html = f"<p class=where><small>key</small> {code(call.given)}</p>"
    html += f"<p class=pairs><small>values</small> {values}</p>"
    if call.gave:
        result = code(call.gave[0]) + _more(call.gave[:1], call.gave_count)
        html += f"<p class=where><small>result</small> {result}</p>"
    return html


def _more(shown: list[str], count: int) -> str:
    return f" +{count - len(shown):,}" if count > len(shown) else ""
