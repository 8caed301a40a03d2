"""Values on the wire, and the transport that carries a ServerProxy's calls.

XML-RPC has two limits that a job meets.  Its integers stop at 2**31, so a larger
one goes as text in a call, and as the <i8> or <biginteger> extension in a reply;
Python's client reads those but cannot write them.  And XML cannot hold every
character, so one that it cannot goes as the symbol ␛ and four hex digits.
"""

import binascii
import http.client
import re
import xmlrpc.client
from collections.abc import Callable
from typing import Any
from xml.parsers.expat import ExpatError
from xmlrpc.client import Fault

from mrlib.base.errors import MapReduceError
from mrlib.base.kinds import Word
from mrlib.cluster.trace import Trace

BODY_LIMIT = 64 * 2**20
CONNECT_SECONDS = 10

# Every way in which a server that dies can show, before or in the middle of its reply.
CONNECTION_ERRORS = (
    OSError,
    http.client.HTTPException,
    ExpatError,
    xmlrpc.client.ProtocolError,
    xmlrpc.client.ResponseError,
)

_UNSAFE = "[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff␛]"  # a CR would arrive as a newline


def _changed(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {change(name): _changed(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_changed(item, change) for item in value]
    return change(value)


def _escape(value: Any) -> Any:
    if isinstance(value, Word):
        return value.value
    if isinstance(value, str) and not (value.isascii() and value.isprintable()):
        return re.sub(_UNSAFE, lambda match: f"␛{ord(match[0]):04x}", value)
    if isinstance(value, bytes):
        binary: Any = xmlrpc.client.Binary(value)
        # On one line.  The usual 76 columns make writing and parsing several times slower.
        text = binascii.b2a_base64(value, newline=False).decode("ascii")
        binary.encode = lambda out: out.write(f"<value><base64>{text}</base64></value>")
        return binary
    return value


def _unescape(value: Any) -> Any:
    if isinstance(value, str) and "␛" in value:
        return re.sub("␛([0-9a-f]{4})", lambda match: chr(int(match[1], 16)), value)
    return value


def sendable(value: Any) -> Any:
    """Return a value as any client can send it."""
    return _changed(value, lambda x: str(x) if type(x) is int and abs(x) >= 2**31 else _escape(x))


def loads(body: bytes) -> tuple[list[Any], str]:
    """Return a call's arguments and its method's name, or a reply in a list.  Raise its Fault."""
    # Bulk data is a third quicker to read without the XML parser, which sees only its number.
    first, *rest = body.split(b"<base64>")
    parts = [part.partition(b"</base64>") for part in rest]
    xml = first + b"".join(b"<base64>%08d</base64>%b" % (n, p[2]) for n, p in enumerate(parts))

    def restored(value: Any) -> Any:
        if isinstance(value, bytes):
            return binascii.a2b_base64(parts[int(binascii.b2a_base64(value))][0])
        return _unescape(value)

    try:
        values, method = xmlrpc.client.loads(xml, use_builtin_types=True)
    except Fault as fault:
        raise Fault(fault.faultCode, _unescape(fault.faultString)) from None
    return _changed(values, restored), method or ""


def _dump_integer(marshaller: Any, value: int, write: Callable[[str], None]) -> None:
    tag = "int" if abs(value) < 2**31 else "i8" if abs(value) < 2**63 else "biginteger"
    write(f"<value><{tag}>{value}</{tag}></value>\n")


class _Marshaller(xmlrpc.client.Marshaller):
    dispatch: Any = {**xmlrpc.client.Marshaller.dispatch, int: _dump_integer}


def dump_reply(reply: Any) -> bytes:
    is_fault = isinstance(reply, Fault)
    values: Any = (
        Fault(reply.faultCode, _escape(reply.faultString))
        if is_fault
        else [_changed(reply, _escape)]
    )
    body = _Marshaller().dumps(values)
    return f"<?xml version='1.0'?>\n<methodResponse>\n{body}</methodResponse>\n".encode()


class Transport(xmlrpc.client.Transport):
    """Sends each call once, where the usual transport would silently try again after a reset.

    Without a timeout a call may take any time: the master judges it by its progress.
    """

    def __init__(self, timeout: float | None = None, trace: Trace | None = None) -> None:
        super().__init__()
        self._timeout = timeout
        self._trace = trace

    def request(self, host: Any, handler: str, request_body: Any, verbose: bool = False) -> Any:
        if not self._trace:
            return loads(self.exchange(host, handler, request_body))[0]
        with self._trace.call(*loads(request_body)) as replies:
            replies += loads(self.exchange(host, handler, request_body))[0]
        return replies

    def exchange(self, host: str, path: str, body: bytes) -> bytes:
        """Send a request's XML, and return the reply's."""
        check_size(len(body))
        connection = http.client.HTTPConnection(host, timeout=self._timeout or CONNECT_SECONDS)
        try:
            connection.connect()
            connection.sock.settimeout(self._timeout)
            connection.request("POST", path, body, {"Content-Type": "text/xml"})
            response = connection.getresponse()
            if response.status != http.HTTPStatus.OK:
                raise ConnectionError(f"{response.status} {response.reason}")
            return response.read()
        finally:
            connection.close()


def check_size(size: int) -> None:
    if size > BODY_LIMIT:
        raise MapReduceError(
            f"A message of {size >> 20} MiB is over the limit of {BODY_LIMIT >> 20} MiB for an RPC "
            "body. Send large parameters as side files, use storage=files for very large values, "
            "and raise map_tasks for very many files."
        )
