"""The two commonest mistakes in streaming scripts, which no change of distribution shows.

Each function makes one more sequential run, and returns a warning if it sees the mistake.
"""

import re
from collections.abc import Callable

from mrlib.base.errors import MapReduceError
from mrlib.base.wording import brief
from mrlib.job.result import JobResult
from mrlib.tools.check import causes, variations
from mrlib.tools.check.verdicts import Finding

Run = Callable[..., JobResult]  # It takes a variation, and any options to change.

_ENDS_IN_A_NUMBER = re.compile(r".+[,;:| ]-?[\d.]+\s*")


def lost_last_key(run: Run, reference: JobResult) -> Finding | None:
    """Find a reducer that prints a key's line only when it sees that the key has changed.

    Given a b c     it prints lines for a and b.
    Given a b c a   it prints one for c too, so it did mean to.
    """
    try:
        result = run(variations.with_one_more_key)
    except MapReduceError:  # It may insist that its keys come in order.
        return None
    keys = [key for key, _ in result.pairs()]
    if not keys or not keys[0]:
        return None
    last_key = keys[0]  # which the variation has put first
    printed_with_one_more = keys[1:]
    printed_as_usual = [key for key, _ in reference.pairs()]

    is_its_line = re.compile(re.escape(last_key) + r"(?!\w)").match
    if any(map(is_its_line, printed_as_usual)) or not any(map(is_its_line, printed_with_one_more)):
        return None
    cause = causes.last_key(brief(last_key, 60))
    return Finding(cause.name, cause.explanation)


def missing_tab(run: Run, has_passed: bool) -> Finding | None:
    """Find a mapper that seems to put something else between its keys and its values."""
    example = ""
    for key, value in run(variations.plain, reducers=0).pairs():
        if value:
            return None
        example = example or key
    # Whole lines may be meant as keys, as for `uniq -c`.  But hardly ones like "fig,1".
    may_be_meant = has_passed and not _ENDS_IN_A_NUMBER.fullmatch(example)
    if not example or may_be_meant:
        return None
    cause = causes.no_tab(brief(example, 60))
    return Finding(cause.name, cause.explanation)
