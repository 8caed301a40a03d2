"""The XML-RPC server that mappers, reducers and the two services all use.

It is the standard library's, with four changes:

- Its URL ends in a secret, and a caller without it is refused unread.
- Each call has a thread, so status() answers during a task.  Tasks themselves
  run one at a time in the main thread, where the user's code can handle signals.
- Our errors become the protocol's Faults.
- Values go through wire.py, for what XML-RPC cannot hold.

    a caller's thread:   read the call --> put it on the queue --> wait --> send the reply
    the main thread:                       take it, and run it ----^
"""

import gc
import hmac
import inspect
import os
import signal
import socketserver
import sys
import threading
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from queue import Empty, Queue
from typing import Any, NamedTuple
from xmlrpc.client import Fault
from xmlrpc.server import SimpleXMLRPCRequestHandler, SimpleXMLRPCServer

from mrlib.base.errors import LostOutput, MapReduceError
from mrlib.base.kinds import FaultCode, Phase
from mrlib.base.wording import printable
from mrlib.rpc import lifeline, wire

SILENCE_SECONDS = 5  # how long a caller may take to show the secret


class _Handler(SimpleXMLRPCRequestHandler):
    server: "Server"
    timeout = SILENCE_SECONDS
    encode_threshold = None  # type: ignore[assignment]  # gzip is slower than the network

    def is_rpc_path_valid(self) -> bool:
        asked = self.path.encode("utf-8", "replace")
        return hmac.compare_digest(asked, self.server.path.encode())

    def do_POST(self) -> None:
        """Decide from the headers alone whether to read the body."""
        length = self.headers.get("Content-Length", "")
        if not self.is_rpc_path_valid():
            self.send_error(HTTPStatus.FORBIDDEN)
        elif not length.isdecimal():
            self.send_error(HTTPStatus.LENGTH_REQUIRED)
        elif int(length) > wire.BODY_LIMIT:
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        else:
            self.connection.settimeout(None)  # a master may be suspended, and come back
            super().do_POST()

    def log_message(self, format: str, *arguments: Any) -> None:
        """The terminal is the user's."""


class _QueuedTask(NamedTuple):
    method: str
    run: Callable[[], Any]
    caller: threading.Thread
    answer: "Queue[bytes]"  # for the XML of its reply or Fault


class Server(socketserver.ThreadingMixIn, SimpleXMLRPCServer):
    daemon_threads = True
    request_queue_size = 128  # with the default of 5, 30 clients get resets
    allow_reuse_address = sys.platform != "win32"  # where it would take a port that is in use

    def __init__(self, host: str, port: int, is_launched: bool = False) -> None:
        super().__init__((host, port), _Handler, logRequests=False)
        self.path = "/" + os.urandom(16).hex()
        self.url = f"http://{host}:{self.server_address[1]}{self.path}"
        self._is_launched = is_launched
        self._tasks: Queue[_QueuedTask] = Queue()
        if is_launched:
            self.register_function(lambda: True, "quit")

    @classmethod
    def from_command_line(cls) -> "Server":
        if sys.argv[1:] == [lifeline.FLAG]:  # without argparse, which takes long to import
            lifeline.hold()
            return cls("127.0.0.1", 0, is_launched=True)
        import argparse

        parser = argparse.ArgumentParser(description="Serve the tasks of docs/protocol.md.")
        parser.add_argument("--port", type=int, default=0, help="default: any free port")
        port = parser.parse_args().port
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends the server, not a task
        try:
            return cls("127.0.0.1", port)
        except (OSError, OverflowError) as error:
            sys.exit(f"Cannot listen on port {port}: {error}. Leave --port out to take a free one.")

    def serve_forever(self, poll_interval: float = 0.5) -> None:
        """Serve until the process is ended, or until our own master has had what it wanted."""
        lifeline.keep_output_from_the_user(dump_crashes=self._is_launched)
        threading.Thread(target=super().serve_forever, daemon=True).start()
        # A task makes millions of objects that last, and by default Python spends a quarter of
        # its time on looking through them for cycles.  So we look at the old ones seldom.  The
        # young ones are looked at as often as ever, since a cycle that `map` drops may be large.
        gc.freeze()
        gc.set_threshold(700, 1000, 100)
        while True:
            try:  # With no timeout, Ctrl-C would not get through on Windows.
                task = self._tasks.get(timeout=poll_interval)
            except Empty:
                continue
            task.answer.put(_answer(task.run))
            if task.method == "quit":
                task.caller.join()  # which sends the reply
                return

    def server_close(self) -> None:
        """The socket is still being watched.  It closes with the process."""

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # a caller may be killed at any time
            super().handle_error(request, client_address)

    def _marshaled_dispatch(self, data: Any, dispatch_method: Any = None, path: Any = None) -> Any:
        """Return the XML that answers a call's.  The library calls this in the caller's thread."""
        try:
            arguments, method = wire.loads(data)
            run = self._bind(method, arguments)
        except Exception as error:
            return wire.dump_reply(_as_fault(error))
        if method not in (Phase.MAP, Phase.REDUCE, "quit"):
            return _answer(run)
        task = _QueuedTask(method, run, threading.current_thread(), Queue())
        self._tasks.put(task)
        return task.answer.get()

    def _bind(self, method: str, arguments: list[Any]) -> Callable[[], Any]:
        names = self.system_listMethods()
        if method not in names:
            raise MapReduceError(f"There is no method {method}. There are: {', '.join(names)}.")
        function: Any = self.funcs.get(method) or getattr(self.instance, method)
        if method in list(Phase):
            wanted = inspect.signature(function).parameters
            if len(arguments) != len(wanted):
                raise MapReduceError(f"The call is {method}({', '.join(wanted)}).")
        return partial(function, *arguments)


def _answer(run: Callable[[], Any]) -> bytes:
    try:
        return wire.dump_reply(run())
    except Exception as error:
        return wire.dump_reply(_as_fault(error))


def _as_fault(error: Exception) -> Fault:
    if isinstance(error, Fault):
        return error
    if isinstance(error, LostOutput):  # from the key-value store, whose callers are ours
        return wire.OurFault.of_lost(error)
    if isinstance(error, MapReduceError):
        return Fault(FaultCode.REFUSED, printable(str(error)))
    # A mistake of our own, or a full disk.
    return Fault(FaultCode.REFUSED, printable(f"{type(error).__name__}: {error}"))
