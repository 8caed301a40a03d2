"""The client side of a job's XML-RPC calls.

XML-RPC's own types would change the data: they stop at 2**31, turn tuples into
lists and cannot hold NUL.  So a call's arguments, and its reply, are one pickle
in base64.  That is safe only because a server checks the secret first.
"""

import binascii
import http.client
import pickle
import xmlrpc.client
from typing import Any
from xml.parsers.expat import ExpatError

from mrlib.errors import MapReduceError

SECRET_HEADER = "X-MapReduce-Secret"
BODY_LIMIT = 64 * 2**20
CONNECT_SECONDS = 10

_ENVELOPE = 1024  # more than the XML around a body


def pack(value: Any) -> str:
    data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    if len(data) * 4 // 3 + _ENVELOPE > BODY_LIMIT:
        raise MapReduceError(
            f"A message of {len(data) * 4 // 3 >> 20} MiB is over the limit of "
            f"{BODY_LIMIT >> 20} MiB for an RPC body. Keep large parameters in files, and use "
            "storage=files for very large values."
        )
    # As a str, because xmlrpc's own base64 is several times slower.
    return binascii.b2a_base64(data, newline=False).decode("ascii")


def unpack(text: Any) -> Any:
    return pickle.loads(binascii.a2b_base64(text))


class _Connection(http.client.HTTPConnection):
    def connect(self) -> None:
        super().connect()
        self.sock.settimeout(None)  # a call may be long: the master judges it by its progress


class _Transport(xmlrpc.client.Transport):
    accept_gzip_encoding = False

    def make_connection(self, host: Any) -> http.client.HTTPConnection:
        self._connection = host, _Connection(host, timeout=CONNECT_SECONDS)
        return self._connection[1]

    def parse_response(self, response: Any) -> Any:
        return xmlrpc.client.loads(response.read())[0]  # at once, not a kilobyte at a time


class Client:
    """A server's address.  Each call has its own connection, so threads may share this."""

    def __init__(self, address: str, secret: str) -> None:
        self.address = address
        self._secret = secret

    def call(self, method: str, *arguments: Any) -> Any:
        """Return the method's result, or raise its MapReduceError.

        Every way in which a server can fail or die is raised as an OSError.
        """
        body = xmlrpc.client.dumps((pack(arguments),), method).encode("ascii")
        transport = _Transport(headers=[(SECRET_HEADER, self._secret)])
        try:
            # Not request(), which sends the call again after a reset and could run it twice.
            (reply,) = transport.single_request(self.address, "/RPC2", body)
        except (http.client.HTTPException, ExpatError, xmlrpc.client.Error) as error:
            raise ConnectionError(str(error)) from None
        finally:
            transport.close()
        result = unpack(reply)
        if isinstance(result, MapReduceError):
            raise result
        return result
