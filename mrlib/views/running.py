"""The section that only a running job's page has: each attempt, where it is, and its Kill button.

The button is a plain form, so it works without a script.
"""

from mrlib.base.kinds import EngineKind, Phase, ServerState
from mrlib.base.records import Attempt
from mrlib.history.state import AttemptState, PhaseState, StepState
from mrlib.views.markup import code, meter


def button_name(step: StepState, attempt: Attempt) -> str:
    """No two attempts of a job share one, so a late click cannot hit another."""
    return f"kill-{step.number}-{attempt.phase}-{attempt.task}-{attempt.number}"


def at_work(step: StepState) -> str:
    phase = step.current
    if not phase:
        return ""
    heading = "Mapping" if phase.phase is Phase.MAP else "Reducing"
    html = f"<h2>{heading}: {len(phase.winners):,} of {len(phase.sizes):,} tasks done</h2>"
    # If all the tasks run at once, each keeps its row, so no button moves under the pointer.
    tasks = {attempt.task for attempt in phase.running}
    if len(phase.sizes) <= step.options.N or phase.phase is Phase.REDUCE:
        tasks.update(phase.winners)
    for task in sorted(tasks):
        if task in phase.winners:
            name = f"<b>{phase.phase.worker} {task}</b>"
            html += f"<div class=work><span>{name}</span>{meter(1)}<span>done</span></div>"
        for attempt, state in phase.running.items():
            if attempt.task == task:
                html += _row(state, phase, step)
    return html


def _row(state: AttemptState, phase: PhaseState, step: StepState) -> str:
    attempt = state.attempt
    facts = f"pid {state.pid or '…'}"
    if attempt.number > 1:
        facts += f", attempt {attempt.number}"
    where = "starting"
    if state.status.get("state", ServerState.IDLE) != ServerState.IDLE:
        where = code(state.status["where"])
    share = phase.bytes_done(state) / (phase.sizes[attempt.task] or 1)
    button = ""
    if step.options.engine != EngineKind.INLINE:  # where the worker is the master itself
        name = button_name(step, attempt)
        button = f'<form id={name} method=post action="{name}"><button>Kill</button></form>'
    return (
        f"<div class=work><span><b>{attempt.name}</b><small>{facts}</small></span>"
        f"{meter(share)}<span class=where>{where}</span>{button}</div>"
    )
