"""Finding a partner in one answer for as many lines of the other as can have one.

Lines that are only alike (likeness.py) cannot be looked up in a dict.  So both answers are
sorted, which brings partners to the same place, and we walk along the two as a merge does.
The lines that are left over are *missing* from the answer, or *extra* in it.
"""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import Any

from mrlib.tools.check.answers import Line, Rules

MOST_TO_SEARCH = 100  # of one key's leftover lines.  Trying every pair of them is quadratic.


def match(expected: list[Line], got: list[Line], rules: Rules) -> tuple[list[Line], list[Line]]:
    """Pair the lines up, in any order.  Return the missing and the extra ones, in key order."""
    model = _in_order(expected)
    answer = _in_order(got)
    missing: list[Line] = []
    extra: list[Line] = []
    m = a = 0
    while m < len(model) and a < len(answer):
        if model[m].is_like(answer[a], rules):
            m += 1
            a += 1
        elif model[m].place < answer[a].place:
            missing.append(model[m])
            m += 1
        else:
            extra.append(answer[a])
            a += 1
    return _without_partners(missing + model[m:], extra + answer[a:], rules)


def _in_order(lines: Iterable[Line]) -> list[Line]:
    """Sort by place.  That is slow to work out, and needed only where lines share a key."""
    rank = attrgetter("rank")
    ordered: list[Line] = []
    for _, group in groupby(sorted(lines, key=rank), key=rank):
        of_one_key = list(group)
        if len(of_one_key) > 1:
            of_one_key.sort(key=attrgetter("place"))
        ordered += of_one_key
    return ordered


def _without_partners(
    missing: list[Line], extra: list[Line], rules: Rules
) -> tuple[list[Line], list[Line]]:
    """Drop the partners that sorting kept apart, as it may with a wide tolerance."""
    candidates: dict[tuple[Any, ...], list[Line]] = {}
    for line in extra:
        candidates.setdefault(line.rank, []).append(line)

    paired: set[Line] = set()
    for line in missing:
        others = candidates.get(line.rank, [])
        if len(others) > MOST_TO_SEARCH:
            continue
        for other in others:
            if other not in paired and line.is_like(other, rules):
                paired |= {line, other}
                break
    still_missing = [line for line in missing if line not in paired]
    still_extra = [line for line in extra if line not in paired]
    return still_missing, still_extra
