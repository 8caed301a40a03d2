"""Four ordinary jobs, as the map and reduce that every contestant calls."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import combinations, pairwise
from typing import Any

Pairs = Iterator[tuple[Any, Any]]

GAP = timedelta(minutes=30)
COLUMNS = {
    "customer": ("name", "city", "since"),
    "order": ("order", "item", "day", "cents"),
}


def map_sessions(name: str, line: str) -> Pairs:
    ip, browser, moment, url = line.split()
    yield (ip, browser), (datetime.fromisoformat(moment), url)


def reduce_sessions(visitor: Any, visits: Sequence[Any]) -> Pairs:
    ordered = sorted(visits)
    breaks = sum(after[0] - before[0] > GAP for before, after in pairwise(ordered))
    yield visitor, (breaks + 1, len(ordered), ordered[0][1])


def map_together(name: str, line: str) -> Pairs:
    for pair in combinations(sorted(line.split()), 2):
        yield pair, 1


def reduce_together(pair: Any, ones: Sequence[int]) -> Pairs:
    yield pair, sum(ones)


def map_join(name: str, line: str) -> Pairs:
    table, customer, *fields = line.split(",")
    yield int(customer), (table, dict(zip(COLUMNS[table], fields)))  # noqa: B905 (it is slower)


def reduce_join(customer: int, rows: Sequence[Any]) -> Pairs:
    details = next(row for table, row in rows if table == "customer")
    for table, row in rows:
        if table == "order":
            yield customer, details | row


def map_rank(name: str, line: str) -> Pairs:
    page, rank, *targets = line.split()
    links = list(map(int, targets))
    yield int(page), links
    share = float(rank) / len(links)
    for link in links:
        yield link, share


def reduce_rank(page: int, values: Sequence[Any]) -> Pairs:
    links = next(value for value in values if isinstance(value, list))
    total = sum(value for value in values if isinstance(value, float))
    yield page, (round(0.15 + 0.85 * total, 6), links)


JOBS: dict[str, tuple[Callable[[str, str], Pairs], Callable[[Any, Any], Pairs]]] = {
    "sessions": (map_sessions, reduce_sessions),
    "together": (map_together, reduce_together),
    "join": (map_join, reduce_join),
    "rank": (map_rank, reduce_rank),
}
