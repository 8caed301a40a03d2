"""Putting things into words: users' data in a message, numbers with their nouns, and saying it.

A key or a record may be huge, may have a repr that raises, and may hold characters that a
terminal would obey.  So it goes into a message only through these functions.
"""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from zlib import crc32

_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]"


def shorten(text: str, limit: int = 200) -> str:
    if len(text) <= limit:
        return text
    return text[: limit - 3] + "..."


def brief(value: object, limit: int = 200) -> str:
    """Return a repr that is short enough for a message and never raises."""
    try:
        if isinstance(value, str | bytes):
            value = value[:limit]  # first, since it may be very long
        return shorten(repr(value), limit)
    except Exception:
        return f"<{type(value).__name__}>"


def label(key: object, limit: int = 70) -> str:
    """As brief(), but two keys that differ look different, however long they are."""
    text = repr(key)
    if len(text) <= limit:
        return text
    half = limit // 2 - 5
    checksum = crc32(text.encode("utf-8", "backslashreplace"))
    return f"{text[:half]}...{text[-half:]} #{checksum:08x}"


def printable(text: str) -> str:
    """Escape the characters that a terminal would obey or an encoder refuse."""
    return re.sub(_UNPRINTABLE, escaped, text)


def escaped(character: re.Match[str]) -> str:
    return ascii(character[0]).strip("'")


def plural(number: int, noun: str) -> str:
    """Return "1 task" or "2 tasks"."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def either(words: Iterable[str]) -> str:
    """Return "a, b or c"."""
    *others, last = words
    return f"{', '.join(others)} or {last}"


def format_size(size: float) -> str:
    for unit, scale in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} B"


def suggest(word: str, choices: Iterable[str], likeness: float = 0.6) -> str:
    """Return a sentence that offers the nearest of the choices, or nothing."""
    from difflib import get_close_matches

    nearest = get_close_matches(word, list(choices), 1, likeness)
    if not nearest:
        return ""
    return f" Did you mean {nearest[0]}?"


def say(text: str) -> None:
    """Print a line on standard error, in one piece.  A job outlives the reader of its narration."""
    with suppress(OSError, AttributeError):  # pythonw has no standard error
        sys.stderr.write(printable(text) + "\n")
        sys.stderr.flush()


def warn(message: str) -> None:
    """Say something that matters even when narration is off."""
    say(f"Warning: {message}")
