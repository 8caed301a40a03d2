"""The report's view of the shuffle: each reducer's load, and where its values came from.

Only a reducer that has finished can say how many values it had.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from mrlib.base.kinds import StorageKind
from mrlib.base.notes import Notes
from mrlib.base.wording import format_size, plural
from mrlib.history.state import StepState, Win
from mrlib.views import advice, words
from mrlib.views.markup import alert, code, meter, note, table

MATRIX_ROWS = 32  # more map tasks than this share rows
WIDE_COLUMNS = 10  # with more reducers, the matrix is written small


def load(step: StepState) -> str:
    reducers = step.reducers.wins()
    if not reducers:
        return ""
    html = f"<h2>Load per reducer</h2><p>{advice.load_summary(step)}</p>"
    if skew := advice.find_skew(step):
        cure = advice.cure_for(skew, step)
        html += alert(f"<b>The load is skewed.</b> {_describe(skew, step)} {cure}", "skew")
    html += note("Each line has a reducer's values, and its heaviest keys with theirs.")
    most = max(win.load for win in reducers) or 1
    for win in reducers:
        values = win.load
        html += (
            f"<div class=load><b>reducer {win.task}</b>{meter(values / most)}"
            f"<span class=number>{values:,}</span>"
            f"<span class=keys>{_heaviest(win.notes, step)}</span></div>"
        )
    return html


def _describe(busiest: Win, step: StepState) -> str:
    load = busiest.load
    times = load / advice.average_load(step)
    share = times / len(step.reducers.sizes)
    html = f"Reducer {busiest.task} got {share:.0%} of the values, {times:.1f} times the average. "
    (values, key), ties = busiest.notes.heaviest[0], busiest.notes.ties[0]
    amount = f"{values:,} of its {load:,}"
    if ties > 1:
        return html + f"{ties:,} of its keys tie as the heaviest, each with {amount}."
    name = code(key) if key else "one that only <code>--watch</code> names"
    return html + f"Its heaviest key, {name}, has {amount}."


def _heaviest(notes: Notes, step: StepState) -> str:
    """Name the heaviest keys, unless they are only some of those that tie."""
    noted = Counter(each.values for each in notes.heaviest)
    named: list[str] = []
    for each, ties in zip(notes.heaviest, notes.ties, strict=True):
        if ties > noted[each.values]:
            if "combine" in step.plan.defines:
                others = "other " if named else ""
                most = plural(each.values, "value")
                named.append(f"after the combiner, no {others}key has over {most}")
            else:
                named.append(f"{ties:,} keys tie at {each.values:,}")
            break
        named.append(f"{code(each.key) if each.key else 'a key'}&nbsp;({each.values:,})")
    return ", ".join(named)


def shuffle(step: StepState) -> str:
    mappers, reducers = step.mappers.wins(), step.reducers.wins()
    if not step.options.regions or not mappers:
        return ""
    if step.options.storage == StorageKind.STORE:
        return _store(step)
    if len(reducers) < step.options.regions:
        return ""
    caption = "The values that each mapper sent to each reducer."
    by_reducer = [win.notes.received for win in reducers]
    rows = dict(enumerate(zip(*by_reducer, strict=True)))
    return f"<h2>Shuffle</h2>{note(caption)}{_matrix(rows)}"


def _store(step: StepState) -> str:
    rows = []
    for task, numbers in enumerate(step.reducers.inputs):
        keys = ""
        win = step.reducers.winners.get(task)
        if win and win.notes.journey and win.notes.journey.key_range:
            first, last = win.notes.journey.key_range
            keys = f"from {code(first)} to {code(last)}"
        rows.append([f"reducer {task}", numbers, keys])
    sizes = [win.notes.wrote[0] for win in step.mappers.wins()]  # Each has one region.
    size = format_size(sum(sizes))
    html = "<h2>Shuffle, through the store</h2>" + note(
        f"The mappers have put {size} in the key-value store. When all have finished, the store "
        "sorts the keys, and gives each reducer an equal range of them."
    )
    if rows:
        html += table(["", "Range", "Keys"], rows)
    return html


def _matrix(by_task: Mapping[int, Sequence[float]]) -> str:
    """Draw an amount for each map task and reducer."""
    rows = _few_rows(by_task)
    regions = max(map(len, rows.values()))
    most = max(map(max, rows.values())) or 1
    is_dense = regions > WIDE_COLUMNS
    mapper, reducer = ("M", "R") if is_dense else ("mapper ", "reducer ")

    html = "<tr><th></th>"
    for region in range(regions):
        html += f"<th>{reducer}{region}</th>"
    for tasks, amounts in rows.items():
        html += f"</tr><tr><th>{mapper}{tasks}</th>"
        for amount in amounts:
            full = f"{amount:,.0f}"
            shown = _short(amount) if is_dense else full
            html += f'<td style="--share:{0.45 * amount / most:.2f}" title="{full}">{shown}</td>'
    style = "matrix dense" if is_dense else "matrix"
    return f'<div class=wide><table id=shuffle class="{style}">{html}</tr></table></div>'


def _few_rows(by_task: Mapping[int, Sequence[float]]) -> dict[str, list[float]]:
    """Return the matrix's rows, each under the numbers of its map tasks."""
    tasks = list(by_task)
    in_a_row = math.ceil(len(tasks) / MATRIX_ROWS)
    rows = {}
    for start in range(0, len(tasks), in_a_row):
        some = tasks[start : start + in_a_row]
        amounts = [by_task[task] for task in some]
        columns = zip(*amounts, strict=True)
        rows[words.ranges(some)] = [sum(column) for column in columns]
    return rows


def _short(amount: float) -> str:
    """Write 12345 as 12.3k."""
    return format_size(amount).replace(" ", "").removesuffix("B")
