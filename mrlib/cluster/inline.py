"""engine=inline: the server is an object in the master's own thread, where a debugger works."""

import os
from collections.abc import Callable
from typing import Any

from mrlib.cluster import wire
from mrlib.cluster.trace import Trace


class InlineWorker:
    url = "http://inline/"

    def __init__(self, server: Any) -> None:
        self._server = server

    def launch(self, on_launch: Callable[..., None]) -> None:
        on_launch(pid=os.getpid(), port=None)

    def transport(self, timeout: float | None, trace: Trace | None) -> wire.Transport:
        server = self._server

        class Direct(wire.Transport):
            def exchange(self, host: str, path: str, body: bytes) -> bytes:
                arguments, method = wire.loads(body)
                return wire.dump_reply(getattr(server, method)(*arguments))

        return Direct(timeout, trace)

    # A task has ended before the master has a chance to do any of these.

    def has_ended(self) -> bool:
        return False

    def kill(self) -> None:
        pass

    def close(self, patience: float = 0) -> None:
        pass

    def cause_of_death(self) -> str:
        return "failed"

    def dump_stack(self) -> str:
        return ""
