"""What a notebook shows for a JobResult: its first pairs, its attempts and its counters."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from mrlib.base.records import Pair
from mrlib.base.wording import brief, plural
from mrlib.history.state import JobState
from mrlib.views.markup import code, table


def summary(
    output: Path, count: int, first: list[Pair], counters: Mapping[str, float], job: JobState
) -> str:
    html = f"<p><b>MapReduce result:</b> {plural(count, 'pair')} in {code(output)}</p>"
    pairs = [[code(brief(key, 80)), code(brief(value, 80))] for key, value in first]
    html += table(["Key", "Value"], pairs)
    if count > len(first):
        html += f"<p>... and {count - len(first):,} more in <code>pairs()</code></p>"

    outcomes: Counter[str] = Counter()
    for step in job.steps:
        outcomes.update(attempt.outcome for attempt in step.attempts())
    counted = [f"{times} {outcome}" for outcome, times in outcomes.items()]
    tally = ", ".join(counted) or "none"
    html += f"<p>Attempts: {tally}. The full report is <code>_job/report.html</code>.</p>"
    totals = [[code(name), f"{total:,}"] for name, total in counters.items()]
    return html + table(["Counter", "Total"], totals, numbers=[1])
