"""The XML-RPC server that mappers, reducers and the two services all use.

It is the standard library's, with four changes:

- Its URL ends in a secret, and a caller without it is refused unread.
- Each call has a thread, so status() answers during a task.  Tasks themselves
  run one at a time in the main thread, where the user's code can handle signals.
- Our errors become the protocol's Faults.
- Values go through wire.py, for what XML-RPC cannot hold.
"""

import gc
import hmac
import inspect
import os
import queue
import signal
import socketserver
import sys
import threading
from http import HTTPStatus
from typing import Any
from xmlrpc.client import Fault
from xmlrpc.server import SimpleXMLRPCRequestHandler, SimpleXMLRPCServer

from mrlib.base.errors import LOST, REFUSED, LostOutput, MapReduceError, printable
from mrlib.base.options import PHASES
from mrlib.cluster import lifeline, wire
from mrlib.cluster.threads import Call

ONCE = "--once"


class _Handler(SimpleXMLRPCRequestHandler):
    server: "Server"
    encode_threshold = None  # type: ignore[assignment]  # gzip is slower than the network

    def is_rpc_path_valid(self) -> bool:
        return hmac.compare_digest(self.path.encode("utf-8", "replace"), self.server.path.encode())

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
            super().do_POST()

    def log_message(self, format: str, *arguments: Any) -> None:
        """The terminal is the user's."""


class Server(socketserver.ThreadingMixIn, SimpleXMLRPCServer):
    daemon_threads = True
    request_queue_size = 128  # with the default of 5, 30 clients get resets
    allow_reuse_address = sys.platform != "win32"  # where it would take a port that is in use

    def __init__(self, host: str, port: int, once: bool = False) -> None:
        super().__init__((host, port), _Handler, logRequests=False)
        self.path = "/" + os.urandom(16).hex()
        self.url = f"http://{host}:{self.server_address[1]}{self.path}"
        self._once = once
        self._tasks: queue.Queue[tuple[Call[Any], threading.Thread]] = queue.Queue()

    @classmethod
    def from_command_line(cls) -> "Server":
        if sys.argv[1:] == [ONCE]:  # as our master launches it, which must be quick
            lifeline.hold()
            return cls("127.0.0.1", 0, once=True)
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
        """Serve until the process is ended, or for our own master, until one task is done."""
        lifeline.keep_output_from_the_user(dump_crashes=self._once)
        threading.Thread(target=super().serve_forever, daemon=True).start()
        # A task makes millions of objects and few cycles.  By default, looking for those
        # takes a quarter of its time.
        gc.freeze()
        gc.set_threshold(100_000, 50, 100)
        while True:
            try:
                task, caller = self._tasks.get(timeout=poll_interval)
            except queue.Empty:
                continue
            task.run()
            if self._once:
                return caller.join()  # which sends the reply

    def server_close(self) -> None:
        """The socket is still being watched.  It closes with the process."""

    def _marshaled_dispatch(self, data: Any, dispatch_method: Any = None, path: Any = None) -> Any:
        try:
            arguments, method = wire.loads(data)
            return wire.dump_reply(self._call(method, arguments))
        except Fault as error:
            fault = error
        except MapReduceError as error:
            fault = Fault(LOST if isinstance(error, LostOutput) else REFUSED, printable(str(error)))
        except Exception as error:  # a mistake of our own, or a full disk
            fault = Fault(REFUSED, printable(f"{type(error).__name__}: {error}"))
        return wire.dump_reply(fault)

    def _call(self, method: str, arguments: list[Any]) -> Any:
        names = self.system_listMethods()
        if method not in names:
            raise MapReduceError(f"There is no method {method}. There are: {', '.join(names)}.")
        function: Any = self.funcs.get(method) or getattr(self.instance, method)
        if method not in PHASES:
            return function(*arguments)
        if len(arguments) != len(wanted := inspect.signature(function).parameters):
            raise MapReduceError(f"The call is {method}({', '.join(wanted)}).")
        task = Call(function, *arguments)
        self._tasks.put((task, threading.current_thread()))
        return task.result()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # a caller may be killed at any time
            super().handle_error(request, client_address)
