"""The report's section that follows the data, from the mappers' lines to a line of output.

It is drawn from the samples of mrlib/worker/following.py, so its size does not depend on the data.
"""

from mrlib.base.kinds import OutputFormat, StorageKind
from mrlib.base.notes import Meeting, Sample
from mrlib.base.structs import from_struct
from mrlib.history.state import StepState
from mrlib.views.markup import code, note, table, text

MAPPERS_SHOWN = 30


def follow_the_data(step: StepState) -> str:
    if not step.mappers.inputs:
        return ""
    html = "<h2>Follow the data</h2>" + _splits(step)
    if not step.options.watch:
        html += note(
            "Your records may be private, so this page shows none. To follow one, run the job "
            "with <code>--watch</code>. To follow a key, use <code>--explain KEY</code>."
        )
    elif found := _sample(step):
        stages = _stages(*found, step)
        html += f"<ol id=journey>{''.join(f'<li>{stage}</li>' for stage in stages)}</ol>"
        html += note("To follow any other key, run the job with <code>--explain KEY</code>.")
    return html


def _splits(step: StepState) -> str:
    inputs = step.mappers.inputs
    rows = []
    for task, words in enumerate(inputs[:MAPPERS_SHOWN]):
        pairs = ""
        if win := step.mappers.winners.get(task):
            pairs = f"{win.counters['map_output_records']:,}"
        rows.append([f"mapper {task}", text(words), pairs])
    if len(inputs) > MAPPERS_SHOWN:  # Then a few are enough to show how the input was cut.
        rows[5:] = [["...", f"and {len(inputs) - 5:,} more map tasks", ""]]
    return table(["", "Reads", "Pairs"], rows, numbers=[2])


def _sample(step: StepState) -> tuple[int, Sample] | None:
    """Return the map task whose sample is followed, and that sample."""
    if followed := step.followed():
        return followed
    for attempt, state in sorted(step.mappers.running.items()):
        if "sample" in state.status:
            return attempt.task, from_struct(Sample, state.status["sample"])
    return None


def _stages(task: int, sample: Sample, step: StepState) -> list[str]:
    stages = [f"<b>mapper {task}</b> took {text(sample.place)}"]
    if sample.record:
        stages[0] += f": {code(sample.record)}"
    pairs = " ".join(map(code, sample.pairs))
    stages.append(f"<b>map</b> gave {pairs}{' and more' if sample.has_more else ''}")
    if not step.options.regions:
        where = _destination(task, step)
        return [*stages, f"There is no shuffle. The first went to {where}: {code(sample.line)}"]

    for win in step.reducers.wins():
        if win.notes.meeting:
            return stages + _in_the_reducer(sample.key, win.task, win.notes.meeting, step)
    if not step.counters:  # The step has not finished.
        return [*stages, f"The key {code(sample.key)} has not been through its reducer."]
    if not sample.pickled_key:
        return [*stages, f"The key {code(sample.key)} is too large to follow."]
    return [*stages, f"The combiner left no value for {code(sample.key)}, so no reducer saw it."]


def _in_the_reducer(key: str, task: int, meeting: Meeting, step: StepState) -> list[str]:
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
    stages = [
        f"The key {code(key)} went to <b>reducer {task}</b>, {why}.",
        f"From {source} it met {code(meeting.values)}",
    ]
    if meeting.lines:
        lines = "\n".join(meeting.lines + ["..."] if meeting.has_more else meeting.lines)
        stages.append(f"<b>reduce</b> wrote to {_destination(task, step)}:<pre>{text(lines)}</pre>")
    elif step.options.is_streaming:
        stages.append(f"No line of {_destination(task, step)} has that key in its first field.")
    else:
        stages.append("<b>reduce</b> gave no pair for it.")
    return stages


def _destination(task: int, step: StepState) -> str:
    if step.options.output_format == OutputFormat.PAIRS:
        return "the step's typed pairs"
    return f"<b>{step.part_of(task)}</b>"
