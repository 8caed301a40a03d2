"""Parsers for the values of options.

A parser takes what the user gave, which is text from a config or a flag, or any
Python value from a keyword.  It returns the option's value.  If it cannot, it raises
a ValueError whose words can follow "N must be".
"""

import math
import os
from collections.abc import Callable
from typing import Any

from mrlib.base.errors import ConfigError
from mrlib.base.kinds import FaultKind, Phase
from mrlib.base.records import InjectedFault
from mrlib.base.wording import either

Parser = Callable[[Any], Any]


def text(value: Any) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError("a name")
    return value


def texts(value: Any) -> tuple[str, ...]:
    """Take one name, or a list of them."""
    if isinstance(value, list | tuple) and value:
        return tuple(map(text, value))
    return (text(value),)


def assignment(given: str, usage: str) -> tuple[str, str]:
    """Take NAME=VALUE."""
    name, equals, value = given.partition("=")
    if not equals or not name.strip():
        raise ConfigError(f"{usage}, not {given!r}.")
    return name, value


def boolean(value: Any) -> bool:
    word = str(value).lower()
    if word in ("true", "yes", "on", "1"):
        return True
    if word in ("false", "no", "off", "0"):
        return False
    raise ValueError("true or false")


def number(
    kind: type[float], wanted: str, low: float = -math.inf, high: float = math.inf
) -> Parser:
    """Return a parser for an int or a float within some bounds.  `wanted` puts them in words."""

    def parse(value: Any) -> float:
        try:
            parsed = kind(str(value))
        except ValueError:
            raise ValueError(wanted) from None
        if not low <= parsed <= high or parsed == math.inf:
            raise ValueError(wanted)
        return parsed

    return parse


integer = number(int, "a whole number")
positive = number(int, "a whole number, 1 or more", 1)
natural = number(int, "a whole number, 0 or more", 0)
seconds = number(float, "a number of seconds, 0 or more", 0)
chance = number(float, "from 0 to 1", 0, 1)
megabytes = number(float, "a number of megabytes, 0.001 or more", 0.001)


def choice(*words: str) -> Parser:
    """Return a parser for one of some words, in any letter case."""

    def parse(value: Any) -> str:
        for word in words:
            if str(value).lower() == word:
                return word
        raise ValueError(either(words))

    return parse


def encoding(value: Any) -> str:
    try:
        "".encode(value)
    except (LookupError, TypeError, ValueError):
        raise ValueError("a text encoding, such as utf-8, latin-1 or utf-16") from None
    return str(value)


def delimiter(value: Any) -> str:
    given = str(value)
    if given.lower() in ("tab", "\\t"):
        return "\t"
    if len(given) > 1 and not given.isalnum() and given[0] not in "\"'":
        raise ConfigError(
            f"delimiter must be one character, not {given!r}. For a longer one, leave it out, use "
            f'input_format=lines, and write value.split("{given}") in map.'
        )
    if len(given) != 1 or not given.isascii() or given in '"\r\n\0':
        raise ValueError("one ASCII character, such as ; or |, or the word tab")
    return given


def columns(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list | tuple):
        value = str(value).split(",")
    names = tuple(str(name).strip() for name in value)
    has_repeats = len(set(names)) < len(names)
    if not names or not all(names) or has_repeats:
        raise ValueError("a different name for each column, with commas between them")
    return names


def scheduler(value: Any) -> str:
    """Take an address, or a Dask Client or cluster, which knows one."""
    its_scheduler = getattr(value, "scheduler", None)
    return text(getattr(its_scheduler, "address", value))


def address(value: Any) -> str:
    host, _, port = str(value).rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError("HOST:PORT, such as 127.0.0.1:9000")
    return str(value)


def faults(value: Any) -> tuple[InjectedFault, ...]:
    """Take "kill:map:0,hang:reduce:1", or a list of such texts."""
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    without_spaces = "".join(str(value).lower().split())
    items = [item for item in without_spaces.split(",") if item]
    if items == ["none"]:
        return ()
    return tuple(map(_fault, items))


def _fault(item: str) -> InjectedFault:
    try:
        kind, phase, task = item.split(":")
        return InjectedFault(FaultKind(kind), Phase(phase), natural(task))
    except ValueError:
        raise ValueError(
            f"KIND:PHASE:TASK, such as kill:map:0, where KIND is {either(FaultKind)} "
            "and PHASE is map or reduce"
        ) from None
