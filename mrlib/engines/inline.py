"""engine=inline: the server is an object in the master's own thread, where a debugger works.

A call is still made through a ServerProxy, and still becomes XML.  Only the socket is left out,
so a job sees the same values as it would in a process of its own.
"""

from collections.abc import Callable
from typing import Any

from mrlib.base.records import Address
from mrlib.engines.engine import Worker
from mrlib.rpc import wire


class InlineWorker(Worker):
    url = "http://inline/"

    def __init__(self, server: Any) -> None:
        self._server = server

    def launch(self, on_launch: Callable[[Address], None]) -> None:
        """It is up already."""

    def post(self, host: str, path: str, body: bytes, timeout: float | None) -> bytes:
        arguments, method = wire.loads(body)
        reply = getattr(self._server, method)(*arguments)
        return wire.dump_reply(reply)

    def kill(self) -> None:
        """There is no process to end."""
