"""The report's timeline: a lane for each task, and in it a bar for each attempt.

Every bar is placed by the job's one clock.  A strip along its foot shows how much of it went
on starting and on loading.  If a phase has very many tasks, they share one lane.
"""

import math
from typing import NamedTuple

from mrlib.base.kinds import DeathKind, Killer, Outcome
from mrlib.base.records import worker_name
from mrlib.base.wording import plural
from mrlib.history.state import AttemptState, PhaseState, StepState, Times
from mrlib.views import words
from mrlib.views.layout import Layout
from mrlib.views.markup import block, note

LANES = 60  # of one phase.  More tasks than this share a lane.
MANY_LANES = 16  # more are drawn lower
TICKS = 8  # at most, on the axis
FAILURES_SHOWN = 200


class Ending(NamedTuple):
    """How an attempt is drawn.  It has a mark and a word, so that colour never stands alone."""

    style: str
    label: str
    meaning: str


_ENDINGS: dict[Outcome | DeathKind, Ending] = {
    Outcome.RUNNING: Ending("running", "▶ running", "it is at work"),
    Outcome.WON: Ending("won", "✓ won", "its output counts"),
    DeathKind.KILLED: Ending("bad", "✕ killed", "its process was killed"),
    DeathKind.EXITED: Ending("bad", "✕ exited", "its process ended itself"),
    DeathKind.CRASHED: Ending("bad", "✕ died", "its process crashed, was lost or never started"),
    DeathKind.UNHEARD: Ending("bad", "✕ no reply", "it did its task, but its reply was lost"),
    Outcome.HUNG: Ending("hung", "‖ hung", "it made no progress, so the master ended it"),
    Outcome.ERROR: Ending("bad", "! error", "it raised an exception"),
    Outcome.FATAL: Ending("bad", "! failed", "it stopped the job"),
    Outcome.LOST: Ending("void", "? file lost", "a mapper's output was lost"),
    Outcome.SUPERSEDED: Ending("void", "– beaten", "another attempt finished first"),
    Outcome.CANCELLED: Ending("void", "– stopped", "the master ended it"),
    Outcome.DISCARDED: Ending("void", "– redone", "it finished, but map output was lost"),
}


def ending_of(state: AttemptState) -> Ending:
    if state.outcome is Outcome.DIED:
        return _ENDINGS[state.death or DeathKind.CRASHED]
    return _ENDINGS[state.outcome]


class _Axis(NamedTuple):
    """The stretch of the job's time that a timeline shows."""

    start: float
    span: float
    now: float

    def share(self, time: float) -> float:
        return (time - self.start) / self.span


def timeline(step: StepState, now: float) -> str:
    attempts = step.attempts()
    if not attempts:
        return ""
    start = attempts[0].started if step.number > 1 else 0
    end = max(attempt.ended or now for attempt in attempts)
    span = 1.02 * (end - start) or 1
    if step.current:  # An axis that grew smoothly would make every bar seem to stand still.
        span = 2 ** math.ceil(math.log2(max(span, 4)))
    axis = _Axis(start, span, now)

    lanes = _lanes(step.mappers, step.options.N, axis)
    lanes += _lanes(step.reducers, step.options.regions, axis)
    style = "many" if len(lanes) > MANY_LANES else "few"
    return (
        f"<h2>Attempts</h2>{_legend(attempts)}"
        f"<div id=timeline class={style}>{_ticks(axis)}{''.join(lanes)}</div>"
        f"{_where_the_time_went(attempts, now)}"
    )


def _legend(attempts: list[AttemptState]) -> str:
    shown = set(map(ending_of, attempts))
    html = ""
    for ending in _ENDINGS.values():
        if ending in shown:
            key = f'<span class="key {ending.style}">{ending.label}</span>'
            html += f"<span class=item>{key} {ending.meaning}</span>"
    return f'<p class="note legend">{html}</p>'


def _ticks(axis: _Axis) -> str:
    # The step between two ticks is 1, 2 or 5 times a power of ten.
    least = axis.span / TICKS
    unit = 10 ** math.floor(math.log10(least))
    step = min(unit * times for times in (1, 2, 5, 10) if unit * times >= least)
    html = ""
    tick = math.ceil(axis.start / step)
    while axis.share(tick * step) < 0.88:  # which leaves room for the last one's label
        html += f'<span style="left:{axis.share(tick * step):.2%}">{tick * step:g} s</span>'
        tick += 1
    return f'<div class="lane axis"><b></b><div class=track>{html}</div></div>'


def _lanes(phase: PhaseState, at_once: int, axis: _Axis) -> list[str]:
    by_task: dict[int, list[AttemptState]] = {}
    for state in phase.attempts.values():
        by_task.setdefault(state.attempt.task, []).append(state)
    if len(by_task) > LANES:
        places = Layout(phase, at_once).places
        bars = []
        for attempt, state in phase.attempts.items():
            bars.append(_bar(state, places[attempt], axis, is_shared=True))
        name = f"{len(by_task):,} {phase.phase} tasks"
        return [_lane(name, bars, rows=max(places.values()) + 1)]

    lanes = []
    for task, attempts in sorted(by_task.items()):
        name = worker_name(phase.phase, task)
        for state in attempts[1:]:  # Each has a row, so its pid stands beside its bar.
            name += f"<small>pid {state.pid or '…'}</small>"
        bars = [_bar(state, row, axis) for row, state in enumerate(attempts)]
        lanes.append(_lane(name, bars, rows=len(attempts)))
    return lanes


def _lane(name: str, bars: list[str], rows: int) -> str:
    track = f'<div class=track style="--rows:{rows}">{"".join(bars)}</div>'
    return f"<div class=lane><b>{name}</b>{track}</div>"


def _bar(state: AttemptState, row: int, axis: _Axis, is_shared: bool = False) -> str:
    ending = ending_of(state)
    facts = [ending.label]
    if state.is_backup:
        facts.append("backup")
    elif state.attempt.number > 1:
        facts.append("relaunch")
    if state.fault:
        facts.append(f"{state.fault} injected")

    if state.killer is Killer.BUTTON:
        facts.append("from the page")

    times = state.times(axis.now)
    seconds = sum(times)
    title = (
        f"{state.attempt.name}, attempt {state.attempt.number}, pid {state.pid}, "
        f"{seconds:.2f} s: {', '.join(facts)}"
    )
    place = f"--row:{row};--left:{axis.share(state.started):.2%};width:{seconds / axis.span:.2%}"
    if is_shared and state.outcome is Outcome.WON:
        return f'<div class="bar thin {ending.style}" style="{place}" title="{title}"></div>'
    inside = " ·&nbsp;".join(facts) + _strip(times)
    return f'<div class="bar {ending.style}" style="{place}" title="{title}">{inside}</div>'


def _strip(times: Times) -> str:
    total = sum(times) or 1
    starting = f'<i class=starting style="width:{times.starting / total:.1%}"></i>'
    loading = f'<i class=loading style="width:{times.loading / total:.1%}"></i>'
    return f"<span class=strip>{starting}{loading}</span>"


def _where_the_time_went(attempts: list[AttemptState], now: float) -> str:
    each = [attempt.times(now) for attempt in attempts]
    starting = sum(times.starting for times in each)
    loading = sum(times.loading for times in each)
    still = 0.0
    for attempt, times in zip(attempts, each, strict=True):
        still += min(attempt.still_for(now), times.working)
    working = sum(times.working for times in each) - still
    stuck = f"<span class=item>with no progress {still:.2f} s</span>" if still else ""
    return (
        '<p class="note legend times">'
        f"<span class=item>Added up over {plural(len(attempts), 'attempt')}:</span>"
        f'<span class=item><i class="swatch starting"></i> starting {starting:.2f} s</span>'
        f'<span class=item><i class="swatch loading"></i> loading the application and its '
        f"before_ hooks {loading:.2f} s</span>"
        f"<span class=item>working {working:.2f} s</span>{stuck}</p>"
    )


def queue(step: StepState, has_failed: bool) -> str:
    """Say which tasks have no attempt under way, and no winner."""
    sentences = []
    html = ""
    culprit = step.latest_fault if has_failed else None
    for phase in step.phases:
        waiting = phase.waiting()
        if culprit and culprit.attempt in phase.attempts and culprit.attempt.task in waiting:
            waiting.remove(culprit.attempt.task)
            html = f"<p class=queue><b>Failed:</b> {phase.phase} task {culprit.attempt.task}.</p>"
        if waiting:
            tasks = plural(len(waiting), f"{phase.phase} task")
            sentences.append(f"{tasks} ({words.ranges(waiting)}).")
        elif not phase.sizes and (count := step.options.tasks(phase.phase)):
            sentences.append(f"{plural(count, f'{phase.phase} task')}, whose phase has not begun.")
    if sentences:
        html += f"<p class=queue><b>In the queue:</b> {' '.join(sentences)}</p>"
    return html


def failures(step: StepState) -> str:
    failed = [state for state in step.attempts() if state.message]
    items = [_failure(state, step) for state in failed[:FAILURES_SHOWN]]
    if len(failed) > FAILURES_SHOWN:
        more = len(failed) - FAILURES_SHOWN
        items.append(f"<li>... and {more:,} more, which are in events.jsonl.</li>")
    if not items:
        return ""
    return f"<h2>Failed attempts</h2><ul id=failures>{''.join(items)}</ul>"


def _failure(state: AttemptState, step: StepState) -> str:
    attempt = state.attempt
    facts = [
        f"attempt {attempt.number}",
        f"pid {state.pid}" if state.pid else "never launched",
        f"from {state.started:.2f} s to {state.ended:.2f} s",
    ]
    if state.fault:
        facts.append(f"{state.fault} injected")
    html = f"<b>{attempt.name}</b>, {', '.join(facts)}: <b>{ending_of(state).label}</b>"
    html += block(state.message)
    sentences = [words.explain_death(state)]
    after = step.phase(attempt.phase).neighbour(attempt, 1)
    if after and after.pid:
        sentences.append(f"Attempt {after.attempt.number}, pid {after.pid}, took its place.")
    html += note(" ".join(sentences).strip())
    return f"<li>{html}</li>"
