"""Finding what separates a table's fields, unless the option `delimiter` says.

Spreadsheets in much of Europe save "CSV" with semicolons, and others use tabs.  A separator *fits*
if it cuts the first row into several fields, and the second into as many.  If just one fits, that
is the table's.  If two do, the table has two readings, and is refused.
"""

import re
from collections.abc import Mapping

from mrlib.base.options import Options
from mrlib.input.documents import Document
from mrlib.input.headers import SPELLINGS, Top

SEPARATORS = tuple(SPELLINGS)

_TSV = re.compile(r"\.tsv(\.(b?gz|bz2|xz))?$")


def usual_for(document: Document) -> str:
    return "\t" if _TSV.search(document.name.lower()) else ","


def named_in(first_line: str) -> str | None:
    """Excel takes a first line such as `sep=;` as naming the separator."""
    hint = re.fullmatch(r'("?)sep=(.)\1', first_line.removesuffix("\n"))
    return hint[2] if hint else None


def choose(tops: Mapping[str, Top], usual: str, options: Options) -> str:
    """`tops` has the first two rows, as each separator cuts them."""
    present = [separator for separator, top in tops.items() if len(top.first_row) > 1]
    if len(options.columns) == 1 or not present:
        return usual
    fitting = [separator for separator in present if _fits(tops[separator], options)]
    if len(fitting) == 1:
        return fitting[0]
    has_one_row = not tops[usual].second_row
    if usual in present and (not fitting or has_one_row):  # What is wrong will be told by its line.
        return usual

    choices = [f"delimiter={SPELLINGS[each]}" for each in dict.fromkeys([*present, usual])]
    problem = "more than one separator fits" if fitting else "no separator fits both of"
    raise tops[usual].refuse(
        f"{problem} the first two rows. Set {' or '.join(choices)} to say which is right. "
        f"If a title stands above the header, set skip_rows={tops[usual].rows} or more."
    )


def _fits(top: Top, options: Options) -> bool:
    width = len(top.first_row)
    if top.second_row and len(top.second_row) != width:
        return False
    return width >= len(options.columns)
