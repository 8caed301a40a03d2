"""The exceptions, and the helpers that put users' data into their messages."""

import re
import sys
from collections.abc import Iterable


class MapReduceError(Exception):
    """A job could not be run, or failed.  The message says where, what and what to do."""

    exit_status = 1


class ConfigError(MapReduceError):
    """The job was refused before any worker was launched."""

    exit_status = 2


class ApplicationError(ConfigError):
    """The application could not be loaded, or has the wrong shape."""


class ContractError(MapReduceError):
    """The application produced something that a job cannot use."""


class ServiceError(MapReduceError):
    """A call to one of the store's services got no answer."""


class LostOutput(MapReduceError):
    """Some map tasks' output is missing or damaged, so they must run again."""

    def __init__(self, tasks: Iterable[int], reason: str) -> None:
        super().__init__(reason)
        self.tasks = sorted(set(tasks))

    def __reduce__(self) -> tuple[type, tuple[list[int], str]]:
        return LostOutput, (self.tasks, str(self))


class Terminated(SystemExit):
    """SIGTERM, as an exception, so that a job cleans up as it does after Ctrl-C."""


def shorten(text: str, limit: int = 200) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def brief(value: object, limit: int = 200) -> str:
    """Return a repr that is short enough for a message and never raises."""
    try:
        return shorten(repr(value[:limit] if isinstance(value, str | bytes) else value), limit)
    except Exception:
        return f"<{type(value).__name__}>"


def printable(text: str) -> str:
    """Escape the characters that a terminal would obey or an encoder refuse."""
    unsafe = "[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]"
    return re.sub(unsafe, lambda match: ascii(match[0])[1:-1], text)


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of the choices, or nothing."""
    from difflib import get_close_matches

    nearest = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def warn(message: str) -> None:
    """Say something that matters even when narration is off."""
    print("Warning:", printable(message), file=sys.stderr)
