"""Java's .properties syntax, as java.util.Properties.load reads it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_SPACE = " \t\f"
_ENTRY = re.compile(r"((?:\\.|[^\\=: \t\f])*)[ \t\f]*[=:]?[ \t\f]*(.*)", re.DOTALL)
ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}


class Entry(NamedTuple):
    """One key and its value, with their escapes still in them."""

    key: str
    value: str
    line: int
    continuations: list[str]  # the later lines that backslashes joined to this one


def entries(text: str) -> Iterator[Entry]:
    """Yield a file's entries in order.  Of two with one key, the later counts."""
    parts: list[str] = []
    # The extra line ends an entry that a backslash left open at the end of the file.
    for number, line in enumerate([*re.split(r"\r\n|\r|\n", text), ""], 1):
        line = line.lstrip(_SPACE)
        if not any(parts):
            parts = []
            if not line or line[0] in "#!":
                continue
        continues = (len(line) - len(line.rstrip("\\"))) % 2
        parts.append(line[:-1] if continues else line)
        if not continues:
            match = _ENTRY.fullmatch("".join(parts))
            assert match  # the pattern accepts any text
            yield Entry(match[1], match[2], number - len(parts) + 1, parts[1:])
            parts = []


def unescape(text: str) -> str:
    """Replace backslash escapes.  Raise ValueError for a malformed \\uXXXX."""

    def replace(match: re.Match[str]) -> str:
        code = match[1]
        if code == "u":
            raise ValueError("\\u must be followed by four hex digits; write a backslash as \\\\")
        return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)

    # Java's strings are UTF-16, so two escapes may be the halves of one character.
    units = ESCAPE.sub(replace, text).encode("utf-16-le", "surrogatepass")
    return units.decode("utf-16-le", "surrogatepass")
