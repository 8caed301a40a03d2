"""--trace-rpc: print each call and its reply as it happens, short enough to project."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xmlrpc.client import Fault

from mrlib.base.errors import format_size, plural, say, shorten

ITEMS = 8  # of a list
LETTERS = 50  # of a string
POLL_SECONDS = 2  # between two lines about status()

_SECRET = re.compile(r"(http://[^/\s]+/)[0-9a-f]{8,}")


class Trace:
    """The calls from one caller to one server."""

    def __init__(self, caller: str, server: str) -> None:
        self._caller = caller
        self._server = server
        self._polls = 0  # that have not been printed
        self._answer: Any = None
        self._printed = time.monotonic()

    @contextmanager
    def call(self, arguments: list[Any], method: str) -> Iterator[list[Any]]:
        """Print a call.  Then print the reply that is put in the list, or what was raised."""
        replies: list[Any] = []
        if method == "status":
            self._polls += 1
            yield replies
            self._answer = {k: v for k, v in replies[0].items() if k in ("progress", "where")}
            is_due = time.monotonic() - self._printed > POLL_SECONDS
            if is_due or replies[0].get("state") == "paused":
                self._sum_up_polls()
            return
        self._print("->", f"{method}({', '.join(map(_show, arguments))})")
        try:
            yield replies
        except Fault as fault:
            self._sum_up_polls()
            self._print("<-", f"Fault {fault.faultCode}: {_without_secrets(fault.faultString)}")
            raise
        except Exception as error:
            self._sum_up_polls()
            self._print("<-", f"no reply to {method}: {type(error).__name__}")
            raise
        self._sum_up_polls()
        self._print("<-", _show(replies[0]))

    def _sum_up_polls(self) -> None:
        polls, self._polls, self._printed = self._polls, 0, time.monotonic()
        if polls and self._answer:
            last = "" if polls == 1 else f", {plural(polls, 'time')}; the last"
            self._print("<>", f"status(){last}: {_show(self._answer)}")

    def _print(self, arrow: str, text: str) -> None:
        line = f"{self._caller} {arrow} {self._server}  {text}".replace("\n", "\n      ")
        if sys.stderr and sys.stderr.isatty() and "\n" not in line:
            import shutil
            import textwrap

            width = shutil.get_terminal_size().columns
            line = textwrap.fill(line, width, subsequent_indent=" " * 6, break_long_words=False)
        say(line)


def _without_secrets(text: str) -> str:
    return _SECRET.sub(r"\1...", text)


def _show(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_show(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        more = [f"... {len(value) - ITEMS:,} more"] if len(value) > ITEMS else []
        return "[" + ", ".join([*map(_show, value[:ITEMS]), *more]) + "]"
    if isinstance(value, bytes):
        return f"<{format_size(len(value))}>"
    if isinstance(value, str) and os.path.isabs(value) and len(value) < 1000:
        return repr(f".../{os.path.basename(value)}")
    if isinstance(value, str):
        is_name = re.fullmatch(r"\S{1,255}\.\w{1,8}", value)
        return repr(value if is_name else shorten(_without_secrets(value), LETTERS))
    return repr(value)
