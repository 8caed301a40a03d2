"""A roll call of the processes in one run of a master.

A master may launch its servers in any way, so we cannot look for them.  They report to
us instead.  Python imports a module named `sitecustomize` as it starts, and we put one on
the run's PYTHONPATH.  It connects to our socket, says who it is, and leaves the connection
open.  The system closes the connection when the process ends, however that happens.

A process that is forked does not start Python anew.  It counts as part of its parent.
"""

import os
import select
import signal
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

TICK = 0.05  # seconds between two looks at the roll
EXIT_SECONDS = 3  # for a process that has been told to end

_KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # on Windows, SIGTERM kills

_SITECUSTOMIZE = """\
import _socket, os, sys
_connection = _socket.socket()
try:
    _connection.connect(("127.0.0.1", {port}))
    _command = " ".join(sys.orig_argv[1:4])
    _is_server = "mapper_server" in _command or "reducer_server" in _command
    _connection.sendall(b"%d %d" % (os.getpid(), _is_server))
except OSError:  # the run is over
    os._exit(1)
"""


@dataclass
class _Member:
    pid: int | None = None  # until it has said
    is_server: bool = False
    was_killed: bool = False


class Roll:
    """The processes that are alive.  close() kills those that are left."""

    def __init__(self, folder: Path) -> None:
        """The caller puts the folder on the run's PYTHONPATH."""
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self._members: dict[socket.socket, _Member] = {}
        _, port = self._listener.getsockname()
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE.format(port=port))

    @property
    def servers(self) -> int:
        return sum(member.is_server for member in self._members.values())

    def update(self) -> None:
        """Wait a tick for news, and take all that there is."""
        patience = TICK
        while True:
            ready, _, _ = select.select([self._listener, *self._members], [], [], patience)
            if not ready:
                return
            patience = 0
            for connection in ready:
                if connection is self._listener:
                    newcomer, _ = self._listener.accept()
                    self._members[newcomer] = _Member()
                else:
                    self._hear(connection)

    def _hear(self, connection: socket.socket) -> None:
        try:
            said = connection.recv(100)
        except OSError:  # which is how Windows tells of a killed process
            said = b""
        if said:
            pid, is_server = map(int, said.split())
            self._members[connection] = _Member(pid, bool(is_server))
        else:
            del self._members[connection]
            connection.close()

    def wait_for_servers_to_end(self) -> None:
        deadline = time.monotonic() + EXIT_SECONDS
        self.update()
        while self.servers and time.monotonic() < deadline:
            self.update()

    def close(self) -> None:
        deadline = time.monotonic() + EXIT_SECONDS
        self.update()
        while self._members and time.monotonic() < deadline:
            for member in self._members.values():
                # Only once, since its pid may be another's afterwards.
                if member.pid is not None and not member.was_killed:
                    member.was_killed = True
                    with suppress(OSError):
                        os.kill(member.pid, _KILL)
            self.update()
        for connection in self._listener, *self._members:
            connection.close()
