"""Deciding what a table's columns are called, from the rows at its top.

The first row may be the header, or a title, or data.  A wrong guess would give a wrong
answer without any error, so nothing is guessed: the first row is the header unless
`columns` names them.  What cannot be right is refused, and what is only unlikely gets
a warning.  Each message names the option that settles the matter.
"""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from mrlib.base.errors import MapReduceError, brief, plural
from mrlib.base.options import Options
from mrlib.data import text

# Each usual separator, and how it is written in the option `delimiter`.
_SEPARATORS = {";": ";", "\t": "tab", "|": "|", ",": ","}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_NO_HEADER = "If the file has no header, name its columns: columns=a,b,c."


class Header(NamedTuple):
    """What a mapper must know of a table.  It travels as a piece's preface."""

    names: list[str]
    width: int  # counting the unnamed columns that spreadsheets leave at the right
    line: int  # the last line above the data
    spaced: bool  # it was typed as "a, b", so the spaces after delimiters are not data


class Top(NamedTuple):
    """The first two rows below skip_rows that are not blank.  A missing row is empty."""

    document: str  # its name
    delimiter: str
    skipped_lines: int  # how many lines skip_rows took
    first_row: list[str]
    line: int  # where the first row ends
    second_row: list[str]

    def say(self, problem: str) -> str:
        return f"{self.document}, line {self.line}: {problem}"

    def refuse(self, problem: str) -> MapReduceError:
        return MapReduceError(self.say(problem))


def is_blank(row: list[str]) -> bool:
    return not "".join(row).strip()


def is_spaced(row: list[str]) -> bool:
    """Tell whether a space follows each of a row's delimiters."""
    return len(row) > 1 and all(cell.startswith(" ") for cell in row[1:])


# A header that the file has.


def own_header(top: Top, spaced: bool, options: Options, warnings: list[str]) -> Header:
    """Take the first row as the header."""
    if not top.first_row:
        if options.skip_rows and top.line:
            raise top.refuse("no header is left below skip_rows.")
        return Header([], 0, top.line, False)

    names = _filled_cells(top.first_row)
    if text.MARK in "".join(names):
        raise top.refuse("the header does not decode. Set encoding.")
    _check_separator(top, names, options)
    _check_width(top, names, options)
    _check_repeats(top, names)
    if all(_NUMBER.fullmatch(name) for name in names):
        problem = f"{brief(names)} is taken as the header, though it is all numbers. {_NO_HEADER}"
        warnings.append(top.say(problem))
    return Header(names, len(top.first_row), top.line, spaced)


def _filled_cells(row: list[str]) -> list[str]:
    """Return a row's cells, stripped, without the empty ones at its right."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _if_title(top: Top) -> str:
    return f"If that is a title above the header, set skip_rows={top.line} or more."


def _check_separator(top: Top, names: list[str], options: Options) -> None:
    if excel_hint := re.fullmatch("sep=(.?)", names[0]):
        separator = excel_hint[1] or top.delimiter  # in "sep=,", the comma has ended the cell
        raise top.refuse(
            "this names the separator and is not the header. "
            f"Set skip_rows={top.line} and delimiter={_SEPARATORS.get(separator, separator)}"
        )
    if options.delimiter:
        return
    for separator, spelling in _SEPARATORS.items():
        columns = "".join(names).count(separator) + 1
        if columns > len(names) and separator != top.delimiter:
            raise top.refuse(
                f"the header seems to be separated by {separator!r}. Set delimiter={spelling} "
                f"if so, and delimiter={_SEPARATORS[top.delimiter]} if not. {_if_title(top)}"
            )


def _check_width(top: Top, names: list[str], options: Options) -> None:
    """Refuse a title, which has fewer cells than the real header below it."""
    fields = len(_filled_cells(top.second_row))
    may_be_bad_record = len(names) > 1 and options.skip_bad_records
    if fields > len(names) and not may_be_bad_record:
        raise top.refuse(
            f"the header {brief(names)} names {plural(len(names), 'column')}, but the row "
            f"below it, at line {top.line + 1} or later, has {fields} fields. {_if_title(top)} "
            "If that row is wrong, correct it or set skip_bad_records."
        )


def _check_repeats(top: Top, names: list[str]) -> None:
    """Refuse two columns of one name, since a dict would keep only one of them."""
    name, times = Counter(names).most_common(1)[0]
    if times == 1:
        return
    if not name:
        raise top.refuse(f"columns have no name. {_if_title(top)}")
    raise top.refuse(
        f"the column name {name!r} is repeated. {_NO_HEADER} If this is its header, give each "
        "column its own name."
    )


def unrelated_header_warning(headers: Mapping[str, list[str]]) -> str | None:
    """Given each document's own names, warn of a header that shares none with the rest.

    A table that was cut into files often has a header only in the first.
    """
    if len(headers) < 2:
        return None
    uses: Counter[str] = Counter()
    for names in headers.values():
        uses.update(names)
    for document, names in reversed(list(headers.items())):  # the first is the least likely
        if all(uses[name] == 1 for name in names):
            other = next(each for each in headers if each != document)
            return (
                f"{document}: {brief(names)} is taken as the header, though no other file has "
                f"any of these names. {other} has {brief(headers[other])}. If these are different "
                "tables, all is well. If a file has no header, its first row is lost: add one."
            )
    return None


# A header that the option `columns` gives.


def given_header(top: Top, options: Options, warnings: list[str]) -> Header:
    """Take the names from the option, and the first row as data."""
    names = list(options.columns)
    row = top.first_row
    if [cell.strip() for cell in row] == names:
        raise top.refuse("the file has this header already, so leave columns out.")

    is_too_short = 0 < len(row) < len(names)
    is_too_long = not is_blank(row[len(names) :])
    if (is_too_short or is_too_long) and not options.skip_bad_records:
        raise top.refuse(
            f"columns has {plural(len(names), 'name')}, but the first row has "
            f"{plural(len(row), 'field')}: {brief(row)}. Name every column, and "
            "check delimiter and skip_rows."
        )
    if _resembles(row, names):
        problem = (
            f"{brief(row)} is taken as data, though it looks like a header. If it is one, leave "
            f"columns out, or set skip_rows={top.line} to keep your own names."
        )
        warnings.append(top.say(problem))
    return Header(names, max(len(names), len(row)), top.skipped_lines, is_spaced(row))


def _resembles(row: list[str], names: list[str]) -> bool:
    """Tell whether a row has no number, and at least half of the names, however spelled."""
    if any(_NUMBER.fullmatch(cell.strip()) for cell in row):
        return False
    shared = set(map(_letters, row)) & set(map(_letters, names))
    shared.discard("")
    return len(shared) >= len(names) / 2


def _letters(name: str) -> str:
    """Make "User ID" and "user_id" the same."""
    return re.sub(r"[\W_]", "", name.casefold())
