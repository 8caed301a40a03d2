"""Following the quotes in a table, without parsing its rows.

A quoted field may hold line breaks, so the master may cut a table only where no quote is open.
It seldom needs to look at a whole block.  The last few lines usually end in the same state
whether or not a quote was open before them, and then what came before cannot matter.  That
makes the pass over a quoted file several times quicker.
"""

import re

from mrlib.input.text import without_byte_order_marks

LAST_FEW = 200  # bytes


class QuoteTracker:
    """Given a table's bytes in turn, it knows whether a quoted field is open after them."""

    def __init__(self, delimiter: str, spaced: bool, encoding: str) -> None:
        self.is_open = False
        self._encoding = encoding
        self._unfinished: list[bytes] = []  # the parts of a long line
        ordinary = f"[^{re.escape(delimiter)}\r\n]"  # a character that does not end a field
        # As in csv.reader, a quote is special only at the start of a field.
        opening = f'"(?<!{ordinary}")'  # the quote comes first, so that `re` can skip to it
        if spaced:
            opening = f'(?<!{ordinary}) *"'
        inside = '[^"]*(?:""[^"]*)*'
        closing = '("?)'  # the one group, which is empty if the text ends first
        # After a closing quote, anything but a delimiter makes csv.reader drop the line.
        dropped = f"(?:{ordinary}[^\r\n]*)?"
        self._quoted_field = re.compile(opening + inside + closing + dropped)

    def follow(self, data: bytes) -> None:
        self._unfinished.append(data)
        if not data.endswith((b"\n", b"\r")):
            return
        lines = b"".join(self._unfinished)
        self._unfinished.clear()
        if b'"' not in lines:
            return
        if start := lines.rfind(b"\n", 0, -LAST_FEW) + 1:
            if_closed = self._is_open_after(lines[start:], was_open=False)
            if if_closed == self._is_open_after(lines[start:], was_open=True):
                self.is_open = if_closed
                return
        self.is_open = self._is_open_after(lines, self.is_open)

    def _is_open_after(self, lines: bytes, was_open: bool) -> bool:
        text = without_byte_order_marks(lines.decode(self._encoding, "replace"))
        if was_open:
            text = '"' + text
        closing_quotes = self._quoted_field.findall(text)
        return bool(closing_quotes) and closing_quotes[-1] == ""
