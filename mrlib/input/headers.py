"""Deciding what a table's columns are called, from the rows at its top.

The first row may be the header, or a title, or data.  The rule is that it is the header, unless
`columns` names them.  A row that could well be either is refused, and each message names the
options that say one or the other.
"""

import re
from collections import Counter
from typing import NamedTuple

from mrlib.base.errors import MapReduceError
from mrlib.base.options import Options
from mrlib.base.wording import brief, plural
from mrlib.input import text

# Each usual separator, and how it is written in the option `delimiter`.
SPELLINGS = {",": ",", ";": ";", "\t": "tab", "|": "|"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
NO_HEADER = "If the file has no header, name its columns: columns=a,b,c."


class Header(NamedTuple):
    """What a mapper must know of a table.  It travels as a piece's preface."""

    names: list[str]
    width: int  # counting the unnamed columns that spreadsheets leave at the right
    line: int  # the last line above the data
    spaced: bool  # it was typed as "a, b", so the spaces after delimiters are not data
    delimiter: str


class Top(NamedTuple):
    """The first two rows below skip_rows that are not blank.  A missing row is empty."""

    document: str  # its name
    delimiter: str
    skipped_lines: int  # how many lines skip_rows took
    first_row: list[str]
    line: int  # where the first row ends
    last_line: str  # the text of that line
    rows: int  # how many rows that is from the top, and so the skip_rows that would leave it out
    second_row: list[str]

    def refuse(self, problem: str) -> MapReduceError:
        return MapReduceError(f"{self.document}, line {self.line}: {problem}")


def is_blank(row: list[str]) -> bool:
    return not "".join(row).strip()


def is_spaced(row: list[str]) -> bool:
    """Tell whether a space follows each of a row's delimiters."""
    return len(row) > 1 and all(cell.startswith(" ") for cell in row[1:])


# A header that the file has.


def own_header(top: Top, spaced: bool, options: Options) -> Header:
    """Take the first row as the header."""
    if not top.first_row:
        if options.skip_rows and top.line:
            raise top.refuse("no header is left below skip_rows.")
        return Header([], 0, top.line, False, top.delimiter)

    names = _filled_cells(top.first_row)
    if text.MARK in "".join(names):
        raise top.refuse("the header does not decode. Set encoding.")
    _check_width(top, names, options)
    if all(_NUMBER.fullmatch(name) for name in names):
        raise top.refuse(
            f"{brief(names)} is all numbers, so it may be data or the header. {NO_HEADER} "
            f"If it is the header, {_as_columns(top, names)}"
        )
    _check_repeats(top, names)
    return Header(names, len(top.first_row), top.line, spaced, top.delimiter)


def _filled_cells(row: list[str]) -> list[str]:
    """Return a row's cells, stripped, without the empty ones at its right."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _if_title(top: Top) -> str:
    return f"If that is a title above the header, set skip_rows={top.rows} or more."


def _as_columns(top: Top, names: list[str]) -> str:
    """The advice must work, so each column gets a name of its own."""
    distinct: list[str] = []
    for number, name in enumerate(names, 1):
        word = name.replace(",", " ")
        while not word or word in distinct:
            word = f"{word or 'column'}_{number}"
        distinct.append(word)
    return f"set skip_rows={top.rows} and columns={','.join(distinct)}"


def _check_width(top: Top, names: list[str], options: Options) -> None:
    """Refuse a first row that has fewer cells than the row below it."""
    fields = len(_filled_cells(top.second_row))
    may_be_bad_record = len(names) > 1 and options.skip_bad_records
    if fields <= len(names) or may_be_bad_record:
        return
    problem = (
        f"the header {brief(names)} names {plural(len(names), 'column')}, but the row below it, "
        f"at line {top.line + 1} or later, has {fields} fields. If that row is wrong, correct it "
        "or set skip_bad_records."
    )
    is_one_short = fields == len(names) + 1
    if len(names) == 1 or not is_one_short:
        problem += f" {_if_title(top)}"
    if is_one_short:
        problem += " If the first column has no name, as in a file from R, "
        problem += _as_columns(top, ["row_name", *names])
    raise top.refuse(problem)


def _check_repeats(top: Top, names: list[str]) -> None:
    """Refuse two columns of one name, since a dict would keep only one of them."""
    name, times = Counter(names).most_common(1)[0]
    if times == 1:
        return
    problem = f"the column name {name!r} is repeated. {NO_HEADER}"
    if not name:
        problem = f"columns have no name. {_if_title(top)}"
    raise top.refuse(f"{problem} If it is the header, {_as_columns(top, names)}")


# A header that the option `columns` gives.


def given_header(top: Top, options: Options) -> Header:
    """Take the names from the option, and the first row as data."""
    names = list(options.columns)
    row = top.first_row
    if sorted(map(_letters, _filled_cells(row))) == sorted(map(_letters, names)):
        raise top.refuse(
            f"{brief(row)} has the names that columns gives. If it is the header, leave columns "
            f"out, or set skip_rows={top.rows} to keep your own spelling. If it is data, choose "
            "other names."
        )

    is_too_short = 0 < len(row) < len(names)
    is_too_long = not is_blank(row[len(names) :])
    if (is_too_short or is_too_long) and not options.skip_bad_records:
        raise top.refuse(
            f"columns has {plural(len(names), 'name')}, but the first row has "
            f"{plural(len(row), 'field')}: {brief(row)}. Name every column, and "
            "check delimiter and skip_rows."
        )
    width = max(len(names), len(row))
    return Header(names, width, top.skipped_lines, is_spaced(row), top.delimiter)


def _letters(name: str) -> str:
    """Make "User ID" and "user_id" the same."""
    return re.sub(r"[\W_]", "", name.casefold())
