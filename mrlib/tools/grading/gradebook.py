"""A gradebook as CSV, made safe to open in a spreadsheet.

Its cells hold what students chose: their files' names, and their programs' messages.
"""

import csv
import sys
from collections.abc import Iterable

from mrlib.base.wording import printable

_STARTS_OF_A_FORMULA = ("=", "+", "-", "@")


def write_gradebook(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Print the columns' names, and then the rows."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        writer.writerow(map(_cell, row))


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    text = printable(str(value)).replace("\n", " ")
    if text.lstrip().startswith(_STARTS_OF_A_FORMULA):
        return "'" + text
    return text
