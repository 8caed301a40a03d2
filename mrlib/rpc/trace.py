"""--trace-rpc: print each call and its reply as it happens, short enough to project.

    master -> mapper 0  map({application: 'WordCount', ...}, [...])     a call
    master <> mapper 0  status(), 3 times; the last: {...}              some polls
    master <- mapper 0  {regions: [...], counters: {...}}               its reply

Long values are cut, and long lines are wrapped.  Of the protocol's structs, only the
fields that docs/protocol.md describes are shown, unless the run is verbose.
"""

import os
import re
import time
from collections.abc import Callable
from typing import Any
from xmlrpc.client import Fault

from mrlib.base.kinds import ServerState
from mrlib.base.wording import format_size, plural, printable, say, shorten
from mrlib.rpc.job_struct import JobStruct

WIDTH = 100
INDENT = " " * 6
ITEMS = 8  # of a list
LETTERS = 50  # of a string
POLL_SECONDS = 2  # between two lines about status()

_SECRET = re.compile(r"(http://[^/\s]+/)[0-9a-f]{8,}")
_FILE_NAME = re.compile(r"\S{1,255}\.\w{1,8}")

# What our master and its servers add to jobs, pieces, locations and replies.
_OF_A_JOB = JobStruct.__annotations__.keys() - {"application", "folder", "params"}
_OF_A_PIECE = {"name", "start", "end", "crc32", "preface", "typed", "chunk"}
_OF_A_REPLY = {"size", "checksum", "plain_keys", "pairs", "notes", "reads"}
_PRIVATE = {"trace_rpc", *_OF_A_JOB, *_OF_A_PIECE, *_OF_A_REPLY}

_USERS_OWN = {"params", "counters"}  # structs whose fields the user names


class Trace:
    """The calls from one caller to one server."""

    def __init__(self, caller: str, server: str, shows_private_fields: bool = True) -> None:
        self._caller = caller
        self._server = server
        self._hidden = set() if shows_private_fields else _PRIVATE
        self._polls = 0  # that have not been printed
        self._last_status: dict[str, Any] = {}
        self._printed = time.monotonic()

    def around(self, send: Callable[[], Any], method: str, arguments: list[Any]) -> Any:
        """Print a call, make it with send(), and print its reply or what it raised."""
        if method == "status":
            return self._poll(send)
        shown = [_show(argument, self._hidden) for argument in arguments]
        self._print("->", f"{method}({', '.join(shown)})")
        try:
            reply = send()
        except Fault as fault:
            self._print_end(f"Fault {fault.faultCode}: {_without_secrets(fault.faultString)}")
            raise
        except Exception as error:
            self._print_end(f"no reply to {method}: {type(error).__name__}")
            raise
        self._print_end(_show(reply, self._hidden))
        return reply

    def _poll(self, send: Callable[[], Any]) -> Any:
        status = send()
        self._polls += 1
        self._last_status = {"progress": status["progress"], "where": status["where"]}
        is_due = time.monotonic() - self._printed > POLL_SECONDS
        if is_due or status["state"] == ServerState.PAUSED:
            self._sum_up_polls()
        return status

    def _sum_up_polls(self) -> None:
        polls = self._polls
        self._polls = 0
        self._printed = time.monotonic()
        last = _show(self._last_status, self._hidden)
        if polls == 1:
            self._print("<>", f"status(): {last}")
        elif polls:
            self._print("<>", f"status(), {plural(polls, 'time')}; the last: {last}")

    def _print_end(self, text: str) -> None:
        self._sum_up_polls()
        self._print("<-", text)

    def _print(self, arrow: str, text: str) -> None:
        import shutil
        import textwrap

        width = min(WIDTH, shutil.get_terminal_size((WIDTH, 24)).columns)
        first, *others = printable(text).split("\n")
        lines = [f"{self._caller} {arrow} {self._server}  {first}"]
        lines += [INDENT + line for line in others]
        wrapper = textwrap.TextWrapper(width, subsequent_indent=INDENT, break_on_hyphens=False)
        say("\n".join(map(wrapper.fill, lines)))


def _without_secrets(text: str) -> str:
    return _SECRET.sub(r"\1...", text)


def _show(value: Any, hidden: set[str]) -> str:
    if isinstance(value, dict):
        fields = []
        for name, item in value.items():
            if name not in hidden:
                hidden_inside = set() if name in _USERS_OWN else hidden
                fields.append(f"{name}: {_show(item, hidden_inside)}")
        return "{" + ", ".join(fields) + "}"
    if isinstance(value, list):
        items = [_show(item, hidden) for item in value[:ITEMS]]
        if len(value) > ITEMS:
            items.append(f"... {len(value) - ITEMS:,} more")
        return "[" + ", ".join(items) + "]"
    if isinstance(value, bytes):
        return f"<{format_size(len(value))}>"
    if isinstance(value, str):
        return repr(_short_text(value))
    return repr(value)


def _short_text(text: str) -> str:
    """Cut a text, but never the name of a file."""
    if os.path.isabs(text) and len(text) < 1000:
        return f".../{os.path.basename(text)}"
    if _FILE_NAME.fullmatch(text):
        return text
    return shorten(_without_secrets(text), LETTERS)
