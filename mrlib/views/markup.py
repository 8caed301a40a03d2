"""Pieces of HTML for the report.

Whatever came from a user goes through text() at the place where it enters the page.  code(),
block() and attribute() call that.  Every other function here takes HTML.
"""

import re
from collections.abc import Iterable
from html import escape

from mrlib.base.wording import escaped, printable

_LETTERS = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
# Hebrew, Arabic and the like.  Persian has joiners, U+200C and U+200D, inside its words.
_RIGHT_TO_LEFT = re.compile(f"[{_LETTERS}]+(?:[ \u200c\u200d]+[{_LETTERS}]+)*")
_CHANGES_THE_ORDER = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")


def text(value: object, isolated: str = r"<bdi>\g<0></bdi>") -> str:
    """Write a user's text so that it stays text, and is drawn in the order in which it is stored.

    Each run of right-to-left words is isolated.  Otherwise a browser would draw the numbers,
    commas and brackets between two such runs backwards.
    """
    visible = printable(str(value))
    visible = _CHANGES_THE_ORDER.sub(escaped, visible)
    return _RIGHT_TO_LEFT.sub(isolated, escape(visible))


def attribute(value: object) -> str:
    """As text(), for where no tag may stand.  Two unseen characters do the work of <bdi>."""
    return text(value, isolated="\u2068\\g<0>\u2069")


def code(value: object) -> str:
    """Show a key, a value or a name exactly."""
    return f"<code>{text(value)}</code>"


def block(lines: str, style: str = "plain") -> str:
    """As code(), for some lines."""
    return f"<pre class={style}>{text(lines)}</pre>"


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
