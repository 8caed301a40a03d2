"""_job/report.html: a reader of the event log.  The page has no script and needs no network.

Whatever came from a user goes through escape() at the place where it enters the page.
"""

import math
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import Any

from mrlib.base.errors import brief, format_size, plural, printable
from mrlib.base.options import TABLE
from mrlib.base.records import Pair, worker_name
from mrlib.events.log import AttemptRecord, Event, attempts_in, notes_in, steps_in, wins_in
from mrlib.views import advice

LANES = 60  # of one phase's timeline.  More tasks than this share lanes.
MATRIX_ROWS = 32
FAILURES_SHOWN = 200

# An ending's mark and word, so that colour never stands alone, and its meaning.
_ENDINGS = {
    "won": ("✓ won", "its output counts"),
    "killed": ("✕ killed", "its process was killed"),
    "exited": ("✕ exited", "its process ended itself"),
    "died": ("✕ died", "its process crashed, was lost or never started"),
    "hung": ("‖ hung", "no progress, so the master ended it"),
    "error": ("! error", "it raised an exception"),
    "fatal": ("! failed", "it stopped the job"),
    "lost": ("? no input", "a mapper's output was lost"),
    "superseded": ("– beaten", "another attempt finished first"),
    "cancelled": ("– stopped", "the master ended it"),
    "discarded": ("– redone", "it finished, but map output was lost"),
}


def render(log: list[Event]) -> str:
    start, end = log[0], log[-1]
    failed = end["event"] == "job_failed"
    how = (
        "interrupted after"
        if end.get("interrupted")
        else "failed after"
        if failed
        else "finished in"
    )
    planned = [event["application"] for event in log if event["event"] == "step_planned"]
    name = start["options"]["application"] or ", ".join(planned) or "MapReduce job"
    title = _text(f"{name}: {how} {end['time']:.2f} s")
    warnings = (event["message"] for event in log if event["event"] == "warning")
    sections = [
        f"<h1>{title}</h1><p class=note>Started at {start['date']}</p>",
        f"<pre class=error>{_text(end['error'])}</pre>" if failed else "",
        *(f"<p class=alert><b>Warning:</b> {_text(message)}</p>" for message in warnings),
        _not_kept(log),
        *map(_step, steps_in(log)),
        _counters(end.get("counters", {})),
        _repeat(start),
    ]
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; """
        """style-src 'unsafe-inline'">"""
        f"<title>{title}</title><style>\n{style}</style></head>\n<body>\n"
        + "\n".join(sections)
        + "\n</body></html>\n"
    )


def summary(
    output: Path,
    count: int,
    first: list[Pair],
    counters: Mapping[str, Any],
    attempts: list[AttemptRecord],
) -> str:
    """Return what a notebook shows for a JobResult."""
    outcomes = Counter(attempt.outcome for attempt in attempts)
    tally = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()) or "none"
    pairs = [[_code(brief(key, 80)), _code(brief(value, 80))] for key, value in first]
    totals = [[_code(name), f"{total:,}"] for name, total in counters.items()]
    more = f"<p>... and {count - len(first):,} more in <code>pairs()</code></p>"
    return (
        f"<p><b>MapReduce result:</b> {plural(count, 'pair')} in {_code(output)}</p>"
        f"{_table(['Key', 'Value'], pairs, -1)}{more * (count > len(first))}"
        f"<p>Attempts: {_text(tally)}. The full report is <code>_job/report.html</code>.</p>"
        f"{_table(['Counter', 'Total'], totals)}"
    )


def _text(value: object) -> str:
    return escape(printable(str(value)))


def _code(value: object) -> str:
    # Isolated, or a right-to-left key would draw the numbers beside it out of order.
    return f"<code><bdi>{_text(value)}</bdi></code>"


def _table(headings: list[str], rows: Iterable[list[str]], number: int = 1) -> str:
    """Lay out cells of HTML, with the column `number` aligned to the right."""

    def row(tag: str, cells: list[str]) -> str:
        return "".join(
            f"<{tag}{' class=number' * (column == number)}>{cell}</{tag}>"
            for column, cell in enumerate(cells)
        )

    body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in rows)
    return f"<div class=wide><table><tr>{row('th', headings)}</tr>{body}</table></div>"


def _step(step: list[Event]) -> str:
    start, attempts = step[0], attempts_in(step)
    options = start["options"]
    reducers = 0 if options["map_only"] else options["reducers"] or options["N"]
    facts = [
        plural(options["N"], "mapper"),
        *([plural(options["map_tasks"], "map task")] if options["map_tasks"] else []),
        plural(reducers, "reducer"),
        plural(len(attempts), "attempt"),
        f"storage={options['storage']}",
        f"engine={options['engine']}",
    ]
    name = f"Step {start['step']} of {start['steps']}: {start['name']}" if "step" in start else ""
    uneven = advice.uneven_mappers(step)
    sections = [
        f"<h1 class=step>{_text(name)}</h1>" if name else "",
        f"<p class=note>{' · '.join(facts)}</p>",
        _kept(step),
        _timeline(attempts),
        f"<p class=alert id=uneven>{_text(uneven)}</p>" if uneven else "",
        _failures(attempts),
        _load(step),
        _matrix(wins_in(step, "reduce")),
        _skipped(notes_in(step, "map", "skipped")),
    ]
    return "\n".join(sections)


def _not_kept(log: list[Event]) -> str:
    return "".join(
        f"<p class=alert>{plural(event['tasks'], 'finished ' + event['phase'] + ' task')} of the "
        f"earlier run had to run again, because {_text(event['reason'])}.</p>"
        for event in log
        if event["event"] == "work_not_kept"
    )


def _kept(step: list[Event]) -> str:
    kept = [worker_name(e["phase"], e["task"]) for e in step if e["event"] == "task_kept"]
    return (
        f"<h2>Kept from an earlier run</h2><p id=kept>{plural(len(kept), 'task')}: "
        f"{', '.join(kept)}.</p>"
        if kept
        else ""
    )


def _ending(attempt: AttemptRecord) -> str:
    """Tell the ways of dying apart."""
    first_line = attempt.message.partition("\n")[0]
    if attempt.outcome == "died" and re.search(r"signal (9|15) |master killed", first_line):
        return "killed"
    return "exited" if attempt.outcome == "died" and "exited" in first_line else attempt.outcome


def _lanes(attempts: list[AttemptRecord]) -> list[tuple[str, list[list[AttemptRecord]]]]:
    """Return each lane's name and rows.  No attempt in a row hides another."""
    lanes: list[tuple[str, list[list[AttemptRecord]]]] = []
    for phase in "map", "reduce":
        tasks: dict[int, list[AttemptRecord]] = {}
        for attempt in attempts:
            if attempt.phase == phase:
                tasks.setdefault(attempt.task, []).append(attempt)
        if len(tasks) <= LANES:
            lanes += [(worker_name(phase, n), [[a] for a in tasks[n]]) for n in sorted(tasks)]
            continue
        rows: list[list[AttemptRecord]] = []
        for attempt in (attempt for attempt in attempts if attempt.phase == phase):
            row = next((row for row in rows if row[-1].ended <= attempt.started), None)
            rows.append([attempt]) if row is None else row.append(attempt)
        lanes.append((f"{len(tasks):,} {phase} tasks", rows))
    return lanes


def _timeline(attempts: list[AttemptRecord]) -> str:
    if not attempts:
        return ""
    origin = attempts[0].started if attempts[0].step > 1 else 0
    span = (max(attempt.ended for attempt in attempts) - origin) * 1.02 or 1

    def bar(attempt: AttemptRecord, row: int, is_shared: bool) -> str:
        role = " · backup" if attempt.backup else " · relaunch" if attempt.number > 1 else ""
        label = _ENDINGS[_ending(attempt)][0] + role
        label += f" · {attempt.fault} injected" if attempt.fault else ""
        shown = "" if is_shared else label.replace("· ", "·&nbsp;")
        seconds, left = attempt.ended - attempt.started, (attempt.started - origin) / span
        return (
            f'<div class="bar {attempt.outcome}{" thin" * is_shared}" style="--row:{row};'
            f'--left:{left:.2%};width:{seconds / span:.2%}" title="'
            f"{worker_name(attempt.phase, attempt.task)}, attempt {attempt.number}, pid "
            f'{attempt.pid}, {seconds:.2f} s: {label}">{shown}</div>'
        )

    lanes = []
    for name, rows in _lanes(attempts):
        is_shared = name.endswith("tasks")
        bars = "".join(bar(each, n, is_shared) for n, row in enumerate(rows) for each in row)
        track = f'<div class=track style="--rows:{len(rows)}">{bars}</div>'
        lanes.append(f"<div class=lane><b>{name}</b>{track}</div>")

    unit = 10 ** math.floor(math.log10(span / 8))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= span / 8)
    ticks = "".join(
        f'<span style="left:{tick * step / span:.2%}">{tick * step:g} s</span>'
        for tick in range(int(span * 0.85 / step) + 1)
    )
    endings = set(map(_ending, attempts))
    legend = "".join(
        f'<span class=item><span class="key {ending}">{label}</span> {meaning}</span>'
        for ending, (label, meaning) in _ENDINGS.items()
        if ending in endings
    )
    axis = f'<div class="lane axis"><b></b><div class=track>{ticks}</div></div>'
    return (
        f'<h2>Attempts</h2><p class="note legend">{legend}</p>'
        f'<div id=timeline class="{"many" * (len(lanes) > 16)}">{axis}{"".join(lanes)}</div>'
    )


def _failures(attempts: list[AttemptRecord]) -> str:
    failed = [attempt for attempt in attempts if attempt.message]
    items = []
    for attempt in failed[:FAILURES_SHOWN]:
        label = _ENDINGS[_ending(attempt)][0]
        facts = [
            f"attempt {attempt.number}",
            f"pid {attempt.pid}" if attempt.pid else "never launched",
            f"from {attempt.started:.2f} s to {attempt.ended:.2f} s",
            *([f"{attempt.fault} injected"] if attempt.fault else []),
        ]
        items.append(
            f"<li><b>{worker_name(attempt.phase, attempt.task)}</b>, {', '.join(facts)}: "
            f"<b>{label}</b><pre>{_text(attempt.message)}</pre></li>"
        )
    if more := len(failed) - len(items):
        items.append(f"<li>... and {more:,} more, which are in events.jsonl.</li>")
    return f"<h2>Failed attempts</h2><ul id=failures>{''.join(items)}</ul>" if items else ""


def _load(step: list[Event]) -> str:
    if not (reduced := wins_in(step, "reduce")):
        return ""
    loads = [sum(win["notes"]["received"]) for win in reduced]
    rows = "".join(
        f"<div class=load><b>reducer {win['task']}</b><div><div class=meter "
        f'style="width:{load / (max(loads) or 1):.1%}"></div></div><span class=number>{load:,}'
        f"</span><span class=keys>{_heaviest(win['notes'])}</span></div>"
        for win, load in zip(reduced, loads, strict=True)
    )
    load = advice.reducers_load(step)
    skew = _text(load.skew).replace("{key}", _code(load.key))
    alert = f"<p class=alert id=skew><b>The load is skewed.</b> {skew}</p>" if skew else ""
    note = "Each line has a reducer's values, and its heaviest keys with theirs."
    return f"<h2>Load per reducer</h2><p>{load.summary}</p>{alert}<p class=note>{note}</p>{rows}"


def _heaviest(notes: Mapping[str, list[Any]]) -> str:
    """Name the heaviest keys, unless they are only some of those that tie."""
    shown = Counter(count for count, _ in notes["heaviest"])
    named = []
    for (count, key), ties in zip(notes["heaviest"], notes["ties"], strict=True):
        if ties > shown[count]:
            named.append(f"{ties:,} keys tie at {count:,}")
            break
        named.append(f"{_code(key)}&nbsp;({count:,})")
    return ", ".join(named)


def _matrix(reduced: list[Event]) -> str:
    if not reduced:
        return ""
    sent = list(zip(*(win["notes"]["received"] for win in reduced), strict=True))
    size = math.ceil(len(sent) / MATRIX_ROWS)  # many map tasks share a row
    rows = {}
    for first in range(0, len(sent), size):
        some = sent[first : first + size]
        name = f"{first}-{first + len(some) - 1}" if len(some) > 1 else str(first)
        rows[name] = list(map(sum, zip(*some, strict=True)))
    most, dense = max(map(max, rows.values())) or 1, len(reduced) > 10

    def cell(count: int) -> str:
        short = format_size(count).replace(" ", "").removesuffix("B")
        shown = short if dense else f"{count:,}"
        return f'<td style="--share:{0.45 * count / most:.2f}" title="{count:,}">{shown}</td>'

    head = "".join(f"<th>{'R' if dense else 'reducer '}{win['task']}</th>" for win in reduced)
    body = "".join(
        f"<tr><th>{'M' if dense else 'mapper '}{name}</th>{''.join(map(cell, counts))}</tr>"
        for name, counts in rows.items()
    )
    return (
        "<h2>Shuffle</h2><p class=note>The values that each mapper sent to each reducer.</p>"
        f'<div class=wide><table id=shuffle class="matrix{" dense" * dense}">'
        f"<tr><th></th>{head}</tr>{body}</table></div>"
    )


def _counters(counters: Mapping[str, float]) -> str:
    rows = [[_code(name), f"{total:,}"] for name, total in counters.items()]
    return f"<h2>Counters</h2>{_table(['Counter', 'Total'], rows)}" if rows else ""


def _skipped(records: list[dict[str, Any]]) -> str:
    rows = [[_text(each["place"]), _code(each["record"]), _text(each["error"])] for each in records]
    return f"<h2>Skipped records</h2>{_table(['Place', 'Record', 'Error'], rows, -1)}" * bool(rows)


def _repeat(start: Event) -> str:
    options, command = start["options"], start["command"]
    if command:
        if start["repeat"] and "--seed" not in command:
            command = [*command, "--seed", str(options["seed"])]
        return f"<h2>To repeat this run</h2><pre>{_text(shlex.join(command))}</pre>"
    options = {**options, "reducers": 0 if options["map_only"] else options["reducers"] or None}
    keywords = ", ".join(
        f"{name}={options[name]!r}"
        for name, option in TABLE.items()
        if options[name] not in (option.default, "chunks", "bytes")
        and (name != "seed" or start["repeat"])
    )
    return (
        "<h2>To repeat this run</h2><p class=note>It was started from Python. Give the same "
        f"application and parameters these options.</p><pre>{_text(keywords)}</pre>"
    )
