"""_job/report.html: a reader of the event log.  The page has no script and needs no network.

Whatever came from a user goes through escape() at the place where it enters the page.
"""

import math
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import Any

from mrlib.errors import plural, printable
from mrlib.events import AttemptRecord, Event, attempts_in, notes_in, wins_in
from mrlib.model import worker_name
from mrlib.options import FIELDS
from mrlib.teaching.progress import format_size

SKEW = 1.5  # the busiest reducer is skewed if it has this many times the average load

# An outcome's mark and word, so that colour never stands alone, and its meaning.
_OUTCOMES = {
    "won": ("✓ won", "its output counts"),
    "died": ("✕ killed", "its process died"),
    "hung": ("‖ hung", "no progress, so it was killed"),
    "error": ("! error", "it raised an exception"),
    "fatal": ("! failed", "it stopped the job"),
    "lost": ("? no input", "a mapper's output was lost"),
    "superseded": ("– beaten", "another attempt finished first"),
    "cancelled": ("– stopped", "the master ended it"),
    "discarded": ("– redone", "it finished, but map output was lost"),
}


def render(log: list[Event]) -> str:
    start, end = log[0], log[-1]
    options, attempts = start["options"], attempts_in(log)
    failed = end["event"] == "job_failed"
    name = options["application"] or "MapReduce job"
    title = _text(f"{name}: {'failed after' if failed else 'finished in'} {end['time']:.2f} s")
    facts = [
        plural(options["N"], "mapper"),
        plural(options["reducers"] or options["N"], "reducer"),
        plural(len(attempts), "attempt"),
        f"storage={options['storage']}",
        f"engine={options['engine']}",
    ]
    reduced = wins_in(log, "reduce")
    sections = [
        f"<h1>{title}</h1><p class=note>{' · '.join(facts)}</p>",
        f"<pre class=error>{_text(end['error'])}</pre>" if failed else "",
        _timeline(attempts),
        _load(reduced),
        _matrix(reduced),
        _counters(end.get("counters", {})),
        _skipped(notes_in(log, "map", "skipped")),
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


def summary(output: Path, counters: Mapping[str, Any], attempts: list[AttemptRecord]) -> str:
    """Return what a notebook shows for a JobResult."""
    outcomes = Counter(attempt.outcome for attempt in attempts)
    tally = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    rows = [[_code(name), f"{total:,}"] for name, total in counters.items()]
    return (
        f"<p><b>MapReduce result</b> in {_code(output)}<br>Attempts: {_text(tally)}. "
        f"The full report is <code>_job/report.html</code>.</p>{_table(['Counter', 'Total'], rows)}"
    )


def _text(value: object) -> str:
    return escape(printable(str(value)))


def _code(value: object) -> str:
    return f"<code>{_text(value)}</code>"


def _table(headings: list[str], rows: Iterable[list[str]], number: int = 1, kind: str = "") -> str:
    """Lay out cells of HTML, with the column `number` aligned to the right."""

    def row(tag: str, cells: list[str]) -> str:
        return "".join(
            f"<{tag}{' class=number' * (column == number)}>{cell}</{tag}>"
            for column, cell in enumerate(cells)
        )

    body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in rows)
    return f'<table class="{kind}"><tr>{row("th", headings)}</tr>{body}</table>'


def _timeline(attempts: list[AttemptRecord]) -> str:
    if not attempts:
        return ""
    span = max(attempt.ended for attempt in attempts) * 1.02 or 1
    tasks: dict[tuple[str, int], list[AttemptRecord]] = {}
    for attempt in sorted(attempts, key=lambda attempt: (attempt.phase, attempt.task)):
        tasks.setdefault((attempt.phase, attempt.task), []).append(attempt)

    lanes = []
    for task, tries in tasks.items():
        bars = []
        for row, attempt in enumerate(tries):  # a row each, so that none hides another
            role = " · backup" if attempt.backup else " · relaunch" if attempt.number > 1 else ""
            label = _OUTCOMES[attempt.outcome][0] + role
            label += f" · {attempt.fault} injected" if attempt.fault else ""
            seconds = attempt.ended - attempt.started
            bars.append(
                f'<div class="bar {attempt.outcome}" style="--row:{row};'
                f'left:{attempt.started / span:.2%};width:{seconds / span:.2%}" title="attempt '
                f'{attempt.number}, pid {attempt.pid}, {seconds:.2f} s: {label}">{label}</div>'
            )
        track = f'<div class=track style="--rows:{len(tries)}">{"".join(bars)}</div>'
        lanes.append(f"<div class=lane><b>{worker_name(*task)}</b>{track}</div>")

    unit = 10 ** math.floor(math.log10(span / 8))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= span / 8)
    ticks = "".join(
        f'<span style="left:{tick * step / span:.2%}">{tick * step:g} s</span>'
        for tick in range(int(span * 0.95 / step) + 1)
    )
    legend = "".join(
        f'<span class=item><span class="key {outcome}">{label}</span> {meaning}</span>'
        for outcome, (label, meaning) in _OUTCOMES.items()
        if any(attempt.outcome == outcome for attempt in attempts)
    )
    axis = f'<div class="lane axis"><b></b><div class=track>{ticks}</div></div>'
    return (
        f'<h2>Attempts</h2><p class="note legend">{legend}</p>'
        f'<div id=timeline class="{"many" * (len(tasks) > 16)}">{axis}{"".join(lanes)}</div>'
    )


def _load(reduced: list[Event]) -> str:
    if not reduced:
        return ""
    loads = [sum(win["notes"]["received"]) for win in reduced]
    most, total = max(loads), sum(loads)
    rows = [
        [
            f"<b>reducer&nbsp;{win['task']}</b>",
            f'<div class=meter style="width:{load / (most or 1):.1%}"></div>',
            f"{load:,}",
            ", ".join(f"{_code(key)}&nbsp;({count:,})" for count, key in win["notes"]["heaviest"]),
        ]
        for win, load in zip(reduced, loads, strict=True)
    ]
    verdict = "<p class=note>The values that each reducer received, after any combiner.</p>"
    # With a handful of values on each reducer, an uneven deal is only chance.
    average = total / len(loads)
    if most >= SKEW * average and most - average > 3 * math.sqrt(average):
        busiest = reduced[loads.index(most)]
        count, key = busiest["notes"]["heaviest"][0]
        cure = (
            "A key goes to one reducer, so a combiner would help and more reducers would not."
            if 2 * count >= most
            else "No one key explains it, so look at how the keys are partitioned."
        )
        verdict += (
            f"<p class=alert id=skew><b>The load is skewed.</b> Reducer {busiest['task']} got "
            f"{most / total:.0%} of the values, {most / average:.1f} times the average. Its "
            f"heaviest key, {_code(key)}, has {count:,} of its {most:,}. {cure}</p>"
        )
    headings = ["", "", "Values", "Heaviest keys"]
    return f"<h2>Load per reducer</h2>{verdict}{_table(headings, rows, 2, 'load')}"


def _matrix(reduced: list[Event]) -> str:
    if not reduced:
        return ""
    columns = [win["notes"]["received"] for win in reduced]
    most = max(map(max, columns)) or 1
    dense = len(columns) > 10

    def cell(count: int) -> str:
        short = format_size(count).replace(" ", "").removesuffix("B")
        shown = short if dense else f"{count:,}"
        return f'<td style="--share:{0.45 * count / most:.2f}" title="{count:,}">{shown}</td>'

    head = "".join(f"<th>{'R' if dense else 'reducer '}{win['task']}</th>" for win in reduced)
    body = "".join(
        f"<tr><th>{'M' if dense else 'mapper '}{mapper}</th>{''.join(map(cell, counts))}</tr>"
        for mapper, counts in enumerate(zip(*columns, strict=True))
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
    rows = [
        [
            _text(record["file"]),
            str(record["line"]),
            _code(record["record"]),
            _text(record["error"]),
        ]
        for record in records
    ]
    return (
        f"<h2>Skipped records</h2>{_table(['File', 'Line', 'Record', 'Error'], rows)}"
        if rows
        else ""
    )


def _repeat(start: Event) -> str:
    options, command = start["options"], start["command"]
    if command:
        if start["repeat"] and "--seed" not in command:
            command = [*command, "--seed", str(options["seed"])]
        return f"<h2>To repeat this run</h2><pre>{_text(shlex.join(command))}</pre>"
    keywords = ", ".join(
        f"{name}={value!r}"
        for name, value in options.items()
        if value != FIELDS[name].default
        and value != "chunks"
        and (name != "seed" or start["repeat"])
    )
    return (
        "<h2>To repeat this run</h2><p class=note>It was started from Python. Give the same "
        f"application and parameters these options.</p><pre>{_text(keywords)}</pre>"
    )
