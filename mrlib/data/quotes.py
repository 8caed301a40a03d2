"""What the master must know about the quotes in a table, without parsing all its rows.

A quoted field may hold line breaks.  So a table may only be cut where no quote is
open, which QuoteTracker tells.  And in a file that was written without quoting, a text
that happens to start with a quote takes in the rows below it, as far as the next quote:

    1   "Jaws is long
    2   Alien is short          To csv.reader, these are one row.
    3   a reel of 12"

That is valid CSV, so it cannot be refused.  find_stray_quote() looks for it, to warn.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from mrlib.base.errors import MapReduceError
from mrlib.data.formats import split_chunk
from mrlib.data.headers import Header
from mrlib.data.text import TextBlock

# These keep the search for a stray quote short, and the master's memory small.
MOST_ROWS_WITH_QUOTES = 10_000
MOST_LINES_IN_A_ROW = 1_000


class QuoteTracker:
    """Given a table's lines in turn, it knows whether a quoted field is open after them."""

    def __init__(self, delimiter: str, spaced: bool) -> None:
        self.is_open = False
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

    def follow(self, lines: str) -> None:
        if self.is_open:
            lines = '"' + lines
        closing_quotes = self._quoted_field.findall(lines)
        if closing_quotes:
            self.is_open = closing_quotes[-1] == ""


def find_stray_quote(blocks: Iterable[TextBlock], delimiter: str, header: Header) -> int | None:
    """Return the line of a quote that seems to join several rows into one, if there is one.

    The sign is that each of the joined lines has as many fields as a whole row.  One
    field of several lines that is not like that shows that the file really uses quoting.
    """
    if header.width < 2:
        return None  # any line would pass for a row
    row_lines: dict[int, str] = {}  # the lines of the row that is being parsed, by number

    def lines_to_parse() -> Iterator[str]:
        """Leave out the rows that have no quote, which is nearly all the work."""
        for block in blocks:
            if not row_lines and '"' not in block.text:
                continue
            for number, line in enumerate(split_chunk(block.text), block.first_line):
                if number > header.line and (row_lines or '"' in line):
                    row_lines[number] = line
                    yield line
                    if len(row_lines) == MOST_LINES_IN_A_ROW:
                        return

    suspect = None
    rows = csv.reader(lines_to_parse(), delimiter=delimiter, skipinitialspace=header.spaced)
    with suppress(csv.Error, MapReduceError):  # a mapper will meet it too, and report it
        for _row in islice(rows, MOST_ROWS_WITH_QUOTES):
            if len(row_lines) > 1:
                if not _pass_for_rows(row_lines.values(), delimiter, header):
                    return None
                if suspect is None:
                    suspect = min(row_lines)
            row_lines.clear()
    return suspect


def _pass_for_rows(lines: Iterable[str], delimiter: str, header: Header) -> bool:
    for line in lines:
        fields = line.count(delimiter) + 1
        if line.strip() and not len(header.names) <= fields <= header.width:
            return False
    return True
