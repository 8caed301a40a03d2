"""The report's section that follows the data, from the mappers' lines to a line of output.

It is drawn from the notes of mrlib/worker/tracing.py, so its size does not depend on the data.
"""

from mrlib.base.kinds import StorageKind
from mrlib.base.notes import Call, Journey
from mrlib.base.wording import plural
from mrlib.history.state import StepState
from mrlib.views.markup import block, code, note, table, text
from mrlib.views.words import split_of

MAPPERS_SHOWN = 30
A_FEW = 5  # With more mappers than that, so many are enough to show how the input was cut.


def follow_the_data(step: StepState) -> str:
    if not step.mappers.inputs:
        return ""
    html = "<h2>Follow the data</h2>" + _splits(step)
    if not step.options.watch:
        html += note(
            "This job was not watched, so no record was followed. To follow one, run the job "
            "with <code>--watch</code>. To follow a key, use <code>--explain KEY</code>."
        )
    elif step.counters:  # The step has finished.  Until then, the picture shows its data.
        followed = step.followed()
        stages = _stages(*followed, step) if followed else [_why_nothing_was_followed(step)]
        html += f"<ol id=journey>{''.join(f'<li>{stage}</li>' for stage in stages)}</ol>"
        html += note("To follow any other key, run the job with <code>--explain KEY</code>.")
    return html


def _why_nothing_was_followed(step: StepState) -> str:
    if any(win.notes.journey is None for win in step.mappers.wins()):
        return "The mappers that were kept from an earlier run were not watched."
    return "<b>map</b> gave no pair to follow."


def _splits(step: StepState) -> str:
    inputs = step.mappers.inputs
    rows = []
    for task in range(min(len(inputs), MAPPERS_SHOWN)):
        pairs = ""
        if win := step.mappers.winners.get(task):
            pairs = f"{win.counters['map_output_records']:,}"
        rows.append([f"mapper {task}", text(split_of(step, task)), pairs])
    if len(inputs) > MAPPERS_SHOWN:
        rows[A_FEW:] = [["...", f"and {len(inputs) - A_FEW:,} more map tasks", ""]]
    return table(["", "Reads", "Pairs"], rows, numbers=[2])


def _stages(task: int, journey: Journey, step: StepState) -> list[str]:
    call, key = journey.call, code(journey.key)
    assert call
    stages = [f"<b>mapper {task}</b> took {text(call.place)}"]
    if step.options.is_streaming:
        stages.append(f"The first lines that its command printed were:{_list(call)}")
    else:
        stages[0] += f": {code(call.given)}" if call.given else ""
        stages.append(f"<b>map</b> gave{_list(call)}")
    if not step.options.regions:
        return [*stages, f"There is no shuffle, so those went to {_destination(task, step)}."]

    for win in step.reducers.wins():
        if win.notes.journey and win.notes.journey.call:
            return stages + _in_the_reducer(win.task, win.notes.journey, step)
    if not journey.pickled_key:
        return [*stages, f"The key {key} is too large to follow."]
    if any(phase.kept for phase in step.phases):
        return [*stages, f"The key {key} was reduced by an earlier run."]
    return [*stages, f"The combiner left no value for {key}, so no reducer saw it."]


def _list(call: Call) -> str:
    return _one_to_a_line(call.gave, call.gave_count)


def _one_to_a_line(items: list[str], count: int) -> str:
    more = [f"... and {count - len(items):,} more"] if count > len(items) else []
    return block("\n".join(items + more))


def _in_the_reducer(task: int, journey: Journey, step: StepState) -> list[str]:
    call, at_the_end = journey.call, journey.at_the_end
    assert call and at_the_end
    why = "by its hash"
    if step.options.regions == 1:
        why = "the only one"
    elif step.options.storage == StorageKind.STORE:
        why = "whose range of keys holds it"
    elif "partition" in step.plan.defines:
        why = "as the partitioner chose"
    source = "all the mappers"
    if "combine" in step.plan.defines:
        source += ", after their combiners,"
    values = _one_to_a_line(call.values, call.value_count)
    stages = [
        f"The key {code(call.given)} went to <b>reducer {task}</b>, {why}.",
        f"From {source} it met {plural(call.value_count, 'value')}:{values}",
    ]
    part = _destination(task, step)
    if call.gave:
        stages.append(f"<b>reduce</b> wrote to {part}:{_list(call)}")
    elif step.options.is_streaming:
        found = f"These lines of {part} start" if at_the_end.gave else f"No line of {part} starts"
        ending = f":{_list(at_the_end)}" if at_the_end.gave else "."
        stages.append(f"What a command writes for one key cannot be known. {found} with it{ending}")
    elif at_the_end.gave:
        stages.append(
            "<b>reduce</b> gave no pair for it yet. After the last key, <b>after_reduce</b> "
            f"wrote to {part}:{_list(at_the_end)}"
        )
    else:
        stages.append("<b>reduce</b> gave no pair for it.")
    return stages


def _destination(task: int, step: StepState) -> str:
    if not step.has_text:
        return "the step's typed pairs"
    return f"<b>{step.part_of(task)}</b>"
