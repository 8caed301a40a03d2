"""The report's view of the shuffle: each reducer's load, and where its values came from.

All of it is drawn from the notes of the reducers that have finished.
"""

import math
from collections import Counter

from mrlib.base.errors import format_size
from mrlib.base.kinds import StorageKind
from mrlib.base.notes import Notes
from mrlib.history.state import StepState, Win
from mrlib.views import advice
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
        html += alert(f"<b>The load is skewed.</b> {_describe(skew)} {cure}", "skew")
    html += note("Each line has a reducer's values, and its heaviest keys with theirs.")
    most = max(map(advice.load_of, reducers)) or 1
    for win in reducers:
        values = advice.load_of(win)
        html += (
            f"<div class=load><b>reducer {win.task}</b>{meter(values / most)}"
            f"<span class=number>{values:,}</span>"
            f"<span class=keys>{_heaviest(win.notes)}</span></div>"
        )
    return html


def _describe(skew: advice.Skew) -> str:
    html = (
        f"Reducer {skew.task} got {skew.load / skew.total:.0%} of the values, "
        f"{skew.load / skew.average:.1f} times the average. "
    )
    share = f"{skew.key_load:,} of its {skew.load:,}"
    if skew.ties > 1:
        return html + f"{skew.ties:,} of its keys tie as the heaviest, each with {share}."
    return html + f"Its heaviest key, {code(skew.key)}, has {share}."


def _heaviest(notes: Notes) -> str:
    """Name the heaviest keys, unless they are only some of those that tie."""
    noted = Counter(each.values for each in notes.heaviest)
    named = []
    for each, ties in zip(notes.heaviest, notes.ties, strict=True):
        if ties > noted[each.values]:
            named.append(f"{ties:,} keys tie at {each.values:,}")
            break
        named.append(f"{code(each.key)}&nbsp;({each.values:,})")
    return ", ".join(named)


def shuffle(step: StepState) -> str:
    if not step.reducers.sizes:  # the reduce phase has not begun
        return ""
    if step.options.storage == StorageKind.STORE:
        return _store(step)
    reducers = step.reducers.wins()
    if not reducers:
        return ""
    caption = note("The values that each mapper sent to each reducer.")
    return f"<h2>Shuffle</h2>{caption}{_matrix(reducers)}"


def _store(step: StepState) -> str:
    rows = []
    for task, numbers in enumerate(step.reducers.inputs):
        keys = ""
        win = step.reducers.winners.get(task)
        if win and win.notes.key_range:
            first, last = win.notes.key_range
            keys = f"from {code(first)} to {code(last)}"
        rows.append([f"reducer {task}", numbers, keys])
    caption = note(
        "Every mapper put its pairs in the key-value store. The store sorted the keys, and gave "
        "each reducer an equal range of them."
    )
    return f"<h2>Shuffle, through the store</h2>{caption}{table(['', 'Range', 'Keys'], rows)}"


def _matrix(reducers: list[Win]) -> str:
    is_dense = len(reducers) > WIDE_COLUMNS
    mapper, reducer = ("M", "R") if is_dense else ("mapper ", "reducer ")
    rows = _values_sent(reducers)
    most = max(map(max, rows.values())) or 1

    html = "<tr><th></th>"
    for win in reducers:
        html += f"<th>{reducer}{win.task}</th>"
    for tasks, counts in rows.items():
        html += f"</tr><tr><th>{mapper}{tasks}</th>"
        for count in counts:
            shown = _short(count) if is_dense else f"{count:,}"
            html += f'<td style="--share:{0.45 * count / most:.2f}" title="{count:,}">{shown}</td>'
    style = "matrix dense" if is_dense else "matrix"
    return f'<div class=wide><table id=shuffle class="{style}">{html}</tr></table></div>'


def _values_sent(reducers: list[Win]) -> dict[str, list[int]]:
    """Return the matrix's rows, each under the numbers of its map tasks."""
    mappers = len(reducers[0].notes.received)
    in_a_row = math.ceil(mappers / MATRIX_ROWS)
    rows = {}
    for first in range(0, mappers, in_a_row):
        last = min(first + in_a_row, mappers) - 1
        name = f"{first}-{last}" if last > first else str(first)
        rows[name] = [sum(win.notes.received[first : last + 1]) for win in reducers]
    return rows


def _short(count: int) -> str:
    """Write 12345 as 12.3k."""
    return format_size(count).replace(" ", "").removesuffix("B")
