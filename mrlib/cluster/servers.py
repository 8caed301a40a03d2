"""The server side of a job's XML-RPC calls."""

import hmac
import socketserver
import sys
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from xmlrpc.server import SimpleXMLRPCRequestHandler, SimpleXMLRPCServer

from mrlib.cluster import rpc
from mrlib.errors import MapReduceError


class _Handler(SimpleXMLRPCRequestHandler):
    server: "Server"
    encode_threshold = None  # type: ignore[assignment]  # gzip is slower than the network

    def do_POST(self) -> None:
        """Decide from the headers alone whether to read the body."""
        offered = self.headers.get(rpc.SECRET_HEADER, "").encode("utf-8", "replace")
        length = self.headers.get("Content-Length", "")
        if not hmac.compare_digest(offered, self.server.secret):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif not length.isdecimal():
            self.send_error(HTTPStatus.LENGTH_REQUIRED)
        elif int(length) > rpc.BODY_LIMIT:
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        else:
            super().do_POST()

    def log_message(self, format: str, *arguments: Any) -> None:
        """The terminal is the user's."""


class Server(socketserver.ThreadingMixIn, SimpleXMLRPCServer):
    """Serves some functions to those who know the job's secret."""

    daemon_threads = True
    request_queue_size = 128  # with the default of 5, 30 clients get resets
    allow_reuse_address = sys.platform != "win32"  # where it would take a port that is in use

    def __init__(self, address: str, secret: str, *functions: Callable[..., Any]) -> None:
        host, _, port = address.rpartition(":")
        super().__init__((host, int(port)), _Handler, logRequests=False)
        self.secret = secret.encode()
        self.port = self.server_address[1]
        self._functions = {function.__name__: function for function in functions}

    def _dispatch(self, method: str, params: Any) -> str:
        try:
            return rpc.pack(self._functions[method](*rpc.unpack(*params)))
        except MapReduceError as error:
            return rpc.pack(error)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # a caller may be killed at any time
            super().handle_error(request, client_address)
