"""Pieces of HTML for the report.

Whatever came from a user goes through text() or code() at the place where it enters the
page.  Every other function here takes HTML.
"""

import re
from collections.abc import Iterable
from html import escape

from mrlib.base.errors import printable

# A string within a repr.
_STRING = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


def text(value: object) -> str:
    return escape(printable(str(value)))


def code(value: object) -> str:
    """Show a key, a value or a name exactly.

    Each string in it is isolated.  Otherwise one that is written from right to left would
    draw the numbers and the brackets beside it out of order.
    """
    html = ""
    for index, part in enumerate(_STRING.split(str(value))):
        if index % 2:  # re.split() puts what matched at the odd places
            html += f"{text(part[0])}<bdi>{text(part[1:-1])}</bdi>{text(part[-1])}"
        else:
            html += text(part)
    return f"<code dir=ltr>{html}</code>"


def note(html: str) -> str:
    return f"<p class=note>{html}</p>"


def alert(html: str, name: str = "") -> str:
    if name:
        return f"<p class=alert id={name}>{html}</p>"
    return f"<p class=alert>{html}</p>"


def meter(share: float) -> str:
    """A bar that is filled to a share from 0 to 1."""
    return f'<div class=gauge><div class=meter style="width:{share:.1%}"></div></div>'


def table(headings: list[str], rows: Iterable[list[str]], numbers: Iterable[int] = ()) -> str:
    """Lay out cells.  The columns in `numbers` are aligned to the right."""
    aligned = set(numbers)
    html = _row("th", headings, aligned)
    for cells in rows:
        html += _row("td", cells, aligned)
    return f"<div class=wide><table>{html}</table></div>"


def _row(tag: str, cells: list[str], numbers: set[int]) -> str:
    html = ""
    for column, cell in enumerate(cells):
        style = " class=number" if column in numbers else ""
        html += f"<{tag}{style}>{cell}</{tag}>"
    return f"<tr>{html}</tr>"
