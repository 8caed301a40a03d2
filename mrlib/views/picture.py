"""The first screen of a watched job: its latest news, and the diagram of mapreduce.py, alive.

    input --> mappers --> the shuffle's regions --> reducers --> output

This file lays out the columns, and draws those of data.  boxes.py draws the workers.  If there are
many, only the first box of each column has room for all that it could show.
"""

from mrlib.base.kinds import Phase, StorageKind
from mrlib.base.notes import Call
from mrlib.base.wording import format_size, plural
from mrlib.history.state import AttemptState, JobState, PhaseState, StepState
from mrlib.views import words
from mrlib.views.boxes import box, chip, worker
from mrlib.views.layout import Layout
from mrlib.views.markup import code, text
from mrlib.views.news import news

FEW = 4  # boxes of a column, which can all be shown in full
SOME = 9  # With more, the workers stand two abreast, and the other boxes are counted.


def picture(job: JobState) -> str:
    step = job.step
    mappers = _in_their_places(step.mappers, step.options.N)
    reducers = _in_their_places(step.reducers, step.options.regions)
    splits = [_split(step, place, state) for place, state in enumerate(mappers)]
    regions = [_region(step, region) for region in range(step.options.regions)]
    last_phase = Phase.REDUCE if regions else Phase.MAP
    parts = [_part(step, task) for task in range(step.options.tasks(last_phase))]

    map_boxes = _workers(job, step.mappers, mappers)
    reduce_boxes = _workers(job, step.reducers, reducers)
    for column in splits, map_boxes:
        _put_a_busy_one_first(column, step.mappers)
    for column in regions, reduce_boxes, parts:
        _put_a_busy_one_first(column, step.reducers)

    mapping = "turn each record into (key, value) pairs"
    if "combine" in step.plan.defines:
        mapping = "map each record to pairs, and then combine them"
    reducing = "turn each key's values into its result"
    columns = [
        _column("Input", "is cut into splits", _at_most_some(splits, "split")),
        _column("Mappers", mapping, map_boxes),
        _column("Shuffle", "brings equal keys together", _at_most_some(regions, "region")),
        _column("Reducers", reducing, reduce_boxes),
        _column("Output", "has the results", _at_most_some(parts, "part")),
    ]
    return f"<p id=news>{news(job)}</p><div id=picture>{''.join(columns)}</div>"


def _in_their_places(phase: PhaseState, at_once: int) -> list[AttemptState | None]:
    """Return the attempt in each place, or None for a place that has had none yet."""
    boxes = Layout(phase, at_once).boxes
    places = sorted(boxes.keys() | range(at_once))
    return [boxes.get(place) for place in places]


def _workers(job: JobState, phase: PhaseState, states: list[AttemptState | None]) -> list[str]:
    return [worker(job, phase, place, state) for place, state in enumerate(states)]


def _put_a_busy_one_first(boxes: list[str], phase: PhaseState) -> None:
    """The first of many is shown in full, so it must not be one that has little to show."""
    sizes = phase.sizes[: len(boxes)]
    if len(sizes) > FEW:
        busy = next(place for place, size in enumerate(sizes) if 2 * size >= max(sizes))
        boxes.insert(0, boxes.pop(busy))


def _at_most_some(boxes: list[str], noun: str) -> list[str]:
    if len(boxes) <= SOME:
        return boxes
    shown = boxes[: SOME - 1]
    others = plural(len(boxes) - len(shown), f"more {noun}")
    return [*shown, box(f"<p class=words>and {others}</p>", style="idle")]


def _column(name: str, purpose: str, boxes: list[str]) -> str:
    if not boxes:  # A map-only job has no shuffle and no reducers.
        return ""
    crowd = _crowd(len(boxes))
    remark = ""
    if crowd != "few" and name in ("Mappers", "Reducers"):
        remark = " <span>(the first is shown in full)</span>"
    heading = f"<h2>{name}{remark}<small>{purpose}</small></h2>"
    return f'<div class="stage {name}">{heading}<div class={crowd}>{"".join(boxes)}</div></div>'


def _crowd(boxes: int) -> str:
    """Return the style for a column."""
    if boxes <= FEW:
        return "few"
    return "some" if boxes <= SOME else "many"


def _split(step: StepState, place: int, state: AttemptState | None) -> str:
    task = state.attempt.task if state else place
    split = words.split_of(step, task) if task < len(step.mappers.inputs) else ""
    return box(f"<p class=words>{text(split)}</p>")


def _region(step: StepState, region: int) -> str:
    html = f"<b>region {region}</b>"
    if step.options.storage == StorageKind.STORE:
        keys = step.reducers.inputs[region] if step.reducers.inputs else ""
        html += f" <small>{keys or 'a range of keys, chosen after the map'}</small>"
    elif wins := step.mappers.wins():
        size = sum(win.notes.wrote[region] for win in wins)
        html += f" <small>{plural(len(wins), 'file')}, {format_size(size)}</small>"
    html = f"<header>{html}</header>"
    for task in {loss.attempt.task for loss in step.losses} - step.mappers.winners.keys():
        html += f"<p class=trouble>waits for mapper {task} again</p>"
    if step.mappers.running:
        return box(html + _on_their_way(step, region), region)
    return box(f"{html}<p class=words>{_what_waits(step, region)}</p>", region)


def _on_their_way(step: StepState, region: int) -> str:
    html = ""
    for state in step.mappers.running.values():
        call = state.call or Call()
        for pair, its_region in zip(call.gave, call.regions, strict=False):
            if its_region == region:
                html += chip(pair)
    return f"<p class=pairs>{html}</p>"


def _what_waits(step: StepState, region: int) -> str:
    if win := step.reducers.winners.get(region):
        keys = plural(win.counters["reduce_input_groups"], "key")
        return f"Its {keys} went to reducer {region}."
    for attempt, state in step.reducers.running.items():
        if attempt.task == region and state.call:
            return f"The keys after {code(state.call.given)} wait here, sorted, with their values."
    if step.mappers.winners:
        return f"Its pairs wait here, sorted by key, for reducer {region}."
    return ""


def _part(step: StepState, task: int) -> str:
    phase = step.reducers if step.options.regions else step.mappers
    contents = "not yet written"
    if win := phase.winners.get(task):
        contents = plural(win.counters[f"{phase.phase}_output_records"], "pair")
    name = step.part_of(task) if step.has_text else "typed pairs"
    if step.part_of(task) == step.part_of(task + 1):  # The store joins them.
        name = f"some of {name}"
    html = f"<p class=words><b>{name}</b> <small>{contents}</small></p>"
    return box(html, task if step.options.regions else None)
