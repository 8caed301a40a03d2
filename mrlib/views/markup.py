"""Pieces of HTML for the report.

Whatever came from a user goes through text() or code() at the place where it enters the
page.  Every other function here takes HTML.
"""

import re
from collections.abc import Iterable
from html import escape

from mrlib.base.wording import printable

_LETTERS = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_RIGHT_TO_LEFT = re.compile(f"[{_LETTERS}]+(?: +[{_LETTERS}]+)*")  # Hebrew, Arabic and the like


def text(value: object) -> str:
    return escape(printable(str(value)))


def code(value: object) -> str:
    """Show a key, a value or a name exactly."""
    return f"<code dir=ltr>{_in_order(str(value))}</code>"


def block(lines: str, style: str = "plain") -> str:
    """As code(), for some lines."""
    return f"<pre dir=ltr class={style}>{_in_order(lines)}</pre>"


def _in_order(words: str) -> str:
    """Isolate each run of right-to-left words.

    Otherwise a browser would draw the numbers, commas and brackets between them backwards.
    """
    return _RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", text(words))


def note(html: str) -> str:
    return f"<p class=note>{html}</p>"


def alert(html: str, name: str = "") -> str:
    identity = f" id={name}" if name else ""
    return f"<p class=alert{identity}>{html}</p>"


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
