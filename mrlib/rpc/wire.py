"""Values on the wire, and the transport that carries a ServerProxy's calls.

XML-RPC has three limits that a job meets:

- Its integers stop at 2**31.  A larger one goes as text in a call, and as the <i8> or
  <biginteger> extension in a reply.  Python's client reads those but cannot write them.
- XML cannot hold every character.  One that it cannot goes as ␛ and four hex digits.
- A Fault has only a code and a text.  Between our own processes, the text is followed by
  some facts as JSON, so that no code has to read words that are meant for people.
"""

import base64
import http.client
import json
import re
import xmlrpc.client
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any
from xml.parsers.expat import ExpatError
from xmlrpc.client import Fault

from mrlib.base.errors import LostOutput, MapReduceError
from mrlib.base.kinds import FaultCode, Word
from mrlib.base.structs import from_struct, to_struct
from mrlib.base.wording import printable
from mrlib.rpc.trace import Trace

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

_BEFORE_FACTS = "␛facts"  # which no text holds, once it has been escaped
_UNSAFE = "[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff␛]"  # a CR would arrive as a newline


@dataclass
class FaultFacts:
    """What a Fault's text says, for a program to read."""

    place: str = ""  # the method, and the record or key that it had
    exception: str = ""  # the name of what the application raised
    was_loading: bool = False
    lost_files: list[str] = field(default_factory=list)
    lost_reason: str = ""


class OurFault(Fault):
    """A Fault for a caller that is ours."""

    def __init__(self, code: int, text: str, facts: FaultFacts) -> None:
        super().__init__(int(code), printable(text))
        self.facts = facts

    @classmethod
    def of_lost(cls, lost: LostOutput) -> "OurFault":
        facts = FaultFacts(lost_files=lost.files, lost_reason=lost.reason)
        return cls(FaultCode.LOST, str(lost), facts)


def facts_of(fault: Fault) -> FaultFacts:
    return fault.facts if isinstance(fault, OurFault) else FaultFacts()


def sendable(value: Any) -> Any:
    """Return a value as Python's client can send it."""
    return _throughout(value, _for_a_call)


def dump_reply(reply: Any) -> bytes:
    """Return the XML for a method's result, or for a Fault."""
    if isinstance(reply, Fault):
        text = _escape(reply.faultString)
        if isinstance(reply, OurFault):
            text += _BEFORE_FACTS + json.dumps(to_struct(reply.facts))
        return xmlrpc.client.dumps(Fault(int(reply.faultCode), text)).encode()
    params = _Marshaller().dumps([_throughout(reply, _escape)])
    return f"<?xml version='1.0'?>\n<methodResponse>{params}</methodResponse>\n".encode()


def loads(body: bytes) -> tuple[list[Any], str]:
    """Return a call's arguments and its method's name, or a reply in a list.  Raise its Fault."""
    try:
        values, method = xmlrpc.client.loads(body, use_builtin_types=True)
    except Fault as fault:
        text, _, facts = fault.faultString.partition(_BEFORE_FACTS)
        known = from_struct(FaultFacts, json.loads(facts or "{}"))
        raise OurFault(fault.faultCode, _unescape(text), known) from None
    return _throughout(values, _unescape), method or ""


def _throughout(value: Any, change: Callable[[Any], Any]) -> Any:
    """Apply a function to everything in a value's structs and lists."""
    if isinstance(value, dict):
        return {change(name): _throughout(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_throughout(item, change) for item in value]
    return change(value)


def _for_a_call(value: Any) -> Any:
    if type(value) is int and abs(value) >= 2**31:
        return str(value)
    return _escape(value)


def _escape(value: Any) -> Any:
    if isinstance(value, bytes):
        return _on_one_line(value)
    if isinstance(value, Word):
        return value.value
    if isinstance(value, str) and not (value.isascii() and value.isprintable()):
        return re.sub(_UNSAFE, _escaped_character, value)
    return value


def _on_one_line(data: bytes) -> Any:
    """Python cuts base64 into lines of 76 letters, which slows the store by a quarter."""
    xml = f"<value><base64>{base64.b64encode(data).decode()}</base64></value>"
    binary: Any = xmlrpc.client.Binary(data)  # The marshaller takes no subclass of it.
    binary.encode = lambda output: output.write(xml)
    return binary


def _escaped_character(match: re.Match[str]) -> str:
    return f"␛{ord(match[0]):04x}"


def _unescape(value: Any) -> Any:
    if isinstance(value, str) and "␛" in value:
        return re.sub("␛([0-9a-f]{4})", _unescaped_character, value)
    return value


def _unescaped_character(match: re.Match[str]) -> str:
    return chr(int(match[1], 16))


def _dump_integer(marshaller: Any, value: int, write: Callable[[str], None]) -> None:
    if abs(value) < 2**31:
        tag = "int"
    elif abs(value) < 2**63:
        tag = "i8"
    else:
        tag = "biginteger"
    write(f"<value><{tag}>{value}</{tag}></value>\n")


class _Marshaller(xmlrpc.client.Marshaller):
    dispatch: Any = {**xmlrpc.client.Marshaller.dispatch, int: _dump_integer}


def post(host: str, path: str, body: bytes, timeout: float | None) -> bytes:
    """Send a request's XML over HTTP, and return the reply's."""
    connection = http.client.HTTPConnection(host, timeout=timeout or CONNECT_SECONDS)
    with closing(connection):
        connection.connect()
        connection.sock.settimeout(timeout)
        connection.request("POST", path, body, {"Content-Type": "text/xml"})
        response = connection.getresponse()
        if response.status != http.HTTPStatus.OK:
            raise ConnectionError(f"{response.status} {response.reason}")
        return response.read()


@dataclass
class Transport(xmlrpc.client.Transport):
    """Sends each call once, where the usual transport would silently try again after a reset.

    Without a timeout a call may take any time: the master judges it by its progress.
    """

    timeout: float | None = None
    trace: Trace | None = None
    carrier: Callable[[str, str, bytes, float | None], bytes] = post  # or an engine's own

    def request(self, host: Any, handler: str, request_body: Any, verbose: bool = False) -> Any:
        """ServerProxy calls this with a call's XML.  Return the reply, in a list."""

        def send() -> Any:
            check_size(len(request_body))
            (reply,), _ = loads(self.carrier(host, handler, request_body, self.timeout))
            return reply

        if self.trace:
            arguments, method = loads(request_body)
            return [self.trace.around(send, method, arguments)]
        return [send()]


def check_size(size: int) -> None:
    if size > BODY_LIMIT:
        raise MapReduceError(
            f"A message of {size >> 20} MiB is over the limit of {BODY_LIMIT >> 20} MiB for an RPC "
            "body. Send large parameters as side files, use storage=files for very large values, "
            "and raise map_tasks for very many files."
        )
