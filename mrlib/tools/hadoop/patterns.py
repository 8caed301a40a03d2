"""Paths as Hadoop writes them: with `file:`, with commas, with {a,b} and wildcards."""

import os
import re
from fnmatch import fnmatchcase
from itertools import filterfalse

from mrlib.base.errors import ConfigError

MOST_PATTERNS = 20_000  # that the braces of one -input may lead to

_NOT_ESCAPED = r"(?<!\\)" if os.sep == "/" else ""  # On Windows, a backslash ends a folder.
_BRACES = re.compile(_NOT_ESCAPED + r"\{([^{}]*)\}")
_ESCAPE = re.compile(r"\\(.)")


def local(path: str) -> str:
    if path.startswith("file:"):
        path = re.sub(r"^file:(//(localhost)?(?=/))?", "", path)
        return path[1:] if re.match(r"/[A-Za-z]:/", path) else path  # as in file:///C:/data
    if re.match(r"\w{2,}:/", path):
        raise ConfigError(
            f"{path} is not on this machine, and paths must be. Give a local path. "
            "Or to run a handout as it is written, see `mapreduce --hadoop FOLDER`."
        )
    return path


def is_hidden(name: str) -> bool:
    """Hadoop's rule for what a folder or a wildcard passes over."""
    return name.startswith(("_", "."))


def split_at_commas(text: str) -> list[str]:
    parts = [""]
    depth = 0
    for character in text:
        depth += {"{": 1, "}": -1}.get(character, 0)
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part for part in parts if part]


def without_braces(pattern: str) -> list[str]:
    """Return what a{b,c} stands for: ab and ac."""
    patterns = [pattern]
    for each in patterns:  # which grows meanwhile
        if innermost := _BRACES.search(each):
            before, after = each[: innermost.start()], each[innermost.end() :]
            patterns += [before + choice + after for choice in innermost[1].split(",")]
        if len(patterns) > MOST_PATTERNS:
            raise ConfigError(f"The braces in {pattern} stand for too many paths. Use a wildcard.")
    return list(filterfalse(_BRACES.search, dict.fromkeys(patterns)))


def has_wildcards(pattern: str) -> bool:
    return bool(re.search(r"[*?[]", _ESCAPE.sub("", pattern)))


def unescaped(pattern: str) -> str:
    return _ESCAPE.sub(r"\1", pattern)


def fits(name: str, pattern: str) -> bool:
    """Where Hadoop writes [^a] and \\*, fnmatch writes [!a] and [*]."""
    pattern = _ESCAPE.sub(r"[\1]", pattern.replace("[^", "[!"))
    return fnmatchcase(name, pattern)
