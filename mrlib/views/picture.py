"""The first screen of a watched job: its latest news, and the diagram of mapreduce.py, alive.

    input --> mappers --> regions --> reducers --> output

Each worker has a box, which keeps its place.  A Kill button is a plain form, so it works
without a script.  The data in the boxes is from the calls that worker/tracing.py has noted.
"""

from mrlib.base.kinds import EngineKind, Killer, Outcome, Phase, ServerState, StorageKind
from mrlib.base.notes import Call
from mrlib.base.records import Attempt
from mrlib.base.wording import format_size, plural
from mrlib.history.state import AttemptState, JobState, PhaseState, StepState
from mrlib.views.layout import Layout
from mrlib.views.markup import code, meter, text
from mrlib.views.timeline import ending_of

PAIRS_SHOWN = 6
PARTS_SHOWN = 30
STILL_SECONDS = 1.5  # without progress, after which a box shows its countdown
NEWS_SECONDS = 5  # for which a fault is the news, even after its phase

_STAGES = {
    "Input": "is cut into splits",
    "Mappers": "turn each record into (key, value) pairs",
    "Regions": "bring equal keys together",
    "Reducers": "turn each key's values into its result",
    "Output": "has the results",
}


def button_name(step: StepState, attempt: Attempt) -> str:
    """No two attempts of a job share one, so a late click cannot hit another."""
    return f"kill-{step.number}-{attempt.phase}-{attempt.task}-{attempt.number}"


def picture(job: JobState) -> str:
    step = job.step
    regions = range(step.options.regions)
    parts = regions or range(min(step.options.tasks(Phase.MAP), PARTS_SHOWN))
    mappers = _boxes_of(step.mappers, step.options.N)
    reducers = _boxes_of(step.reducers, step.options.regions)
    html = _column("Input", [_split(step.mappers, state) for state in mappers])
    html += _column("Mappers", _workers(job, step.mappers, mappers))
    html += _column("Regions", [_region(step, region) for region in regions])
    html += _column("Reducers", _workers(job, step.reducers, reducers))
    html += _column("Output", [_part(step, task) for task in parts])
    return f"<p id=news>{_news(job)}</p><div id=picture>{html}</div>"


def _boxes_of(phase: PhaseState, at_once: int) -> list[AttemptState | None]:
    """Return the attempt in each place, or None for a place that has had none yet."""
    boxes = Layout(phase, at_once).boxes
    places = sorted(boxes.keys() | range(at_once))
    return [boxes.get(place) for place in places]


def _column(name: str, boxes: list[str]) -> str:
    if not boxes:  # A map-only job has no regions and no reducers.
        return ""
    heading = f"<h2>{name}<small>{_STAGES[name]}</small></h2>"
    column = f"<div class={_crowd(boxes)}>{''.join(boxes)}</div>"
    return f'<div class="stage {name}">{heading}{column}</div>'


def _crowd(boxes: list[str]) -> str:
    """Return the style for a column, whose boxes show less the more of them there are."""
    if len(boxes) <= 4:
        return "few"
    return "some" if len(boxes) <= 9 else "many"


def _news(job: JobState) -> str:
    step, phase = job.step, job.step.current
    if job.failure:
        return "The job was interrupted." if job.failure.interrupted else "The job has failed."
    if job.is_over:
        return "Every task is done."
    if not phase:
        return "The master is getting the next phase ready."
    for state in phase.running.values():
        if countdown := _countdown(state, job):
            return f"{state.attempt.name}: {countdown}. It may be slow, or it may hang."
    failed, when = step.latest_fault, step.time_of_fault
    if failed and (when > phase.started or job.now - when < NEWS_SECONDS):
        after = step.phase(failed.attempt.phase).neighbour(failed.attempt, 1)
        sequel = f"Its task was given to pid {after.pid}." if after and after.pid else ""
        return f"{failed.attempt.name} (pid {failed.pid}){_fate(failed)}. {sequel}"
    done = f"{len(phase.winners):,} of {plural(len(phase.sizes), 'task')} done"
    if phase.phase is Phase.MAP:
        return f"The mappers are at work, each on its own split: {done}."
    return f"Each reducer has its region from every mapper, and takes one key at a time: {done}."


def _fate(state: AttemptState) -> str:
    if state.outcome is Outcome.DISCARDED:
        return " had finished, but a file of its output was lost"
    if state.killer is Killer.BUTTON:
        return " was killed from this page"
    return f": {ending_of(state).meaning}"


def _countdown(state: AttemptState, job: JobState) -> str:
    still = job.now - state.heard
    if state.status.get("state") != ServerState.WORKING or still < STILL_SECONDS:
        return ""
    timeout = job.step.options.task_timeout
    if not timeout:
        return f"no progress for {still:.0f} s"
    return f"no progress for {still:.0f} s, of the {timeout:g} allowed"


def _box(html: str, region: int | None = None, style: str = "") -> str:
    if region is None:
        return f'<div class="box {style}">{html}</div>'
    return f'<div class="box {style} coloured" style=--region:{region}>{html}</div>'


def _split(mappers: PhaseState, state: AttemptState | None) -> str:
    words = mappers.inputs[state.attempt.task] if state else ""
    return _box(text(words))


def _workers(job: JobState, phase: PhaseState, states: list[AttemptState | None]) -> list[str]:
    return [_worker(job, phase, place, state) for place, state in enumerate(states)]


def _worker(job: JobState, phase: PhaseState, place: int, state: AttemptState | None) -> str:
    region = place if phase.phase is Phase.REDUCE else None
    if not state:
        words = "was done by an earlier run" if place in phase.kept else "has not started"
        return _box(f"<b>{phase.phase.worker} {place}</b> <small>{words}</small>", region, "idle")
    attempt, ending = state.attempt, ending_of(state)
    control = f'<span class="key {ending.style}">{ending.label}</span>'
    if state.outcome is Outcome.RUNNING and job.step.options.engine != EngineKind.INLINE:
        name = button_name(job.step, attempt)
        control = f'<form id={name} method=post action="{name}"><button>Kill</button></form>'
    html = f"<header><b>{attempt.name}</b><small>pid {state.pid or '…'}</small>{control}</header>"

    countdown = _countdown(state, job) if state.outcome is Outcome.RUNNING else ""
    if countdown:
        html += meter((job.now - state.heard) / (job.step.options.task_timeout or 1e9))
        html += f"<p class=trouble>{countdown}</p>"
    else:
        share = phase.bytes_done(state) / (phase.sizes[attempt.task] or 1)
        html += meter(1 if state.outcome is Outcome.WON else share)
    before = phase.neighbour(attempt, -1)
    if before and before.outcome is not Outcome.RUNNING:
        label = ending_of(before).label
        html += f"<p class=trouble>attempt {attempt.number} replaces pid {before.pid} ({label})</p>"
    if countdown:  # The call that was noted last may be an earlier one.
        html += f"<p class=where>in {code(state.status['where'])}</p>"
    elif state.call:
        html += _mapping(state.call) if phase.phase is Phase.MAP else _reducing(state.call)
    region = None if phase.phase is Phase.MAP else attempt.task
    return _box(html, region, "worker stuck" if countdown else "worker")


def _mapping(call: Call) -> str:
    regions = call.regions if len(call.regions) == len(call.gave) else [None] * len(call.gave)
    shown = call.gave[:PAIRS_SHOWN]
    pairs = "".join(map(_pair, shown, regions)) + _more(shown, call.gave_count)
    record = code(call.given) if call.given else text(call.place)
    return f'<p class=where title="{text(call.place)}">{record}</p><p class=pairs>{pairs}</p>'


def _pair(pair: str, region: int | None) -> str:
    if region is None:
        return f"<span class=pair>{code(pair)}</span>"
    label = f"<i>{region}</i>"
    return f'<span class="pair coloured" style=--region:{region}>{code(pair)}{label}</span>'


def _more(shown: list[str], count: int) -> str:
    return f" +{count - len(shown):,}" if count > len(shown) else ""


def _reducing(call: Call) -> str:
    values = "".join(_pair(value, None) for value in call.values)
    values += _more(call.values, call.value_count)
    html = f"<p class=where><small>key</small> {code(call.given)}</p>"
    html += f"<p class=pairs><small>values</small> {values}</p>"
    if call.gave:
        result = code(call.gave[0]) + _more(call.gave[:1], call.gave_count)
        html += f"<p class=where><small>result</small> {result}</p>"
    return html


def _region(step: StepState, region: int) -> str:
    """Show what the finished mappers have put there, and the pairs that are on their way."""
    html = f"<b>region {region}</b>"
    if step.options.storage == StorageKind.STORE:
        keys = step.reducers.inputs[region] if step.reducers.inputs else ""
        return _box(
            f"{html} <small>{keys or 'a range of keys, chosen after the map'}</small>", region
        )
    if wins := step.mappers.wins():
        size = sum(win.notes.wrote[region] for win in wins)
        html += f" <small>{plural(len(wins), 'file')}, {format_size(size)}</small>"
    for task in {loss.attempt.task for loss in step.losses} - step.mappers.winners.keys():
        html += f"<p class=trouble>waits for mapper {task} again</p>"
    coming = ""
    for state in step.mappers.running.values():
        call = state.call or Call()
        for pair, its_region in zip(call.gave, call.regions, strict=False):
            coming += _pair(pair, None) if its_region == region else ""
    return _box(f"{html}<p class=pairs>{coming}</p>", region)


def _part(step: StepState, task: int) -> str:
    phase = step.reducers if step.options.regions else step.mappers
    words = "not yet written"
    if win := phase.winners.get(task):
        words = plural(win.counters[f"{phase.phase}_output_records"], "pair")
    name = step.part_of(task) if step.has_text else "typed pairs"
    if step.part_of(task) == step.part_of(task + 1):  # The store joins them.
        name = f"some of {name}"
    return _box(f"<b>{name}</b> <small>{words}</small>", task if step.options.regions else None)
