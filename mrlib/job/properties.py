"""Java's .properties syntax, as java.util.Properties.load reads it.

A line is a key, then `=`, `:` or a space, and then a value.  One that starts with `#` or
`!` is a comment.  A backslash at a line's end joins the next line to it, and anywhere
else it starts an escape.  Python's configparser differs in all of these.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_SPACE = " \t\f"
_ENTRY = re.compile(
    r"""
    (?P<key> (?: \\. | [^\\=: \t\f] )* )  # up to a separator that is not escaped
    [ \t\f]* [=:]? [ \t\f]*
    (?P<value> .* )
    """,
    re.DOTALL | re.VERBOSE,
)
ESCAPE = re.compile(r"\\(?P<code>u[0-9a-fA-F]{4}|.)", re.DOTALL)
CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}


class Entry(NamedTuple):
    """One key and its value, with their escapes still in them."""

    key: str
    value: str
    line: int
    continuations: list[str]  # the later lines that backslashes joined to this one


def entries(text: str) -> Iterator[Entry]:
    """Yield a file's entries in order.  Of two with one key, the later counts."""
    lines = re.split(r"\r\n|\r|\n", text)  # splitlines() would also break at a form feed
    lines.append("")  # to end an entry that a backslash left open at the end of the file
    parts: list[str] = []  # the lines of the entry that is being read
    for number, line in enumerate(lines, start=1):
        line = line.lstrip(_SPACE)
        if not any(parts):  # Lines that held only a backslash have not begun an entry.
            parts = []
            if not line or line.startswith(("#", "!")):
                continue
        if ends_in_escape(line):
            parts.append(line.removesuffix("\\"))
            continue
        parts.append(line)
        match = _ENTRY.fullmatch("".join(parts))
        assert match  # the pattern accepts any text
        continuations = parts[1:]
        yield Entry(match["key"], match["value"], number - len(continuations), continuations)
        parts = []


def ends_in_escape(text: str) -> bool:
    """Tell whether a text ends in a backslash that is not itself escaped."""
    backslashes = len(text) - len(text.rstrip("\\"))
    return backslashes % 2 == 1


def unescape(text: str) -> str:
    """Replace backslash escapes.  Raise ValueError for a malformed \\uXXXX."""

    def replace(match: re.Match[str]) -> str:
        code = match["code"]
        if code == "u":
            raise ValueError("\\u must be followed by four hex digits; write a backslash as \\\\")
        if code.startswith("u"):
            return chr(int(code[1:], 16))
        return CONTROLS.get(code, code)

    # Java's strings are UTF-16, so two escapes may be the halves of one character.
    units = ESCAPE.sub(replace, text).encode("utf-16-le", "surrogatepass")
    return units.decode("utf-16-le", "surrogatepass")
