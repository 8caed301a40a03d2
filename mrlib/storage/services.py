"""What the store's two services share: how they are launched, called and run."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

from mrlib import ROOT
from mrlib.cluster.children import Child, Parent
from mrlib.errors import ConfigError, MapReduceError, ServiceError
from mrlib.model import Job

# About how much data one call carries.
TRANSFER = 2**19

# A service's name, by the option that gives its address.  That is its module's name too.
NAMES = {"kv_store": "key-value store", "data_service": "Data Service"}


@dataclass(frozen=True)
class Service:
    """A way to call a service, from any process."""

    option: str
    address: str
    secret: str = field(repr=False)

    def call(self, method: str, *arguments: Any) -> Any:
        from mrlib.cluster.rpc import Client

        try:
            return Client(self.address, self.secret).call(method, *arguments)
        except OSError as error:
            raise ServiceError(
                f"The {NAMES[self.option]} at {self.address} did not answer: {error}. If it is "
                f"alive, set {self.option} to an address that every worker can reach."
            ) from None


class ServiceProcess:
    """The master's hold on a service."""

    def __init__(self, option: str, job: Job, *arguments: str) -> None:
        self.name = NAMES[option]
        self._option = option
        self._address: str = getattr(job.options, option)
        self._secret = job.secret
        command = ["-m", f"mrlib.storage.{option}", self._address, str(job.folder / option)]
        self.child = Child([*command, *arguments], job.secret, cwd=ROOT)

    @contextmanager
    def running(self) -> Iterator["ServiceProcess"]:
        try:
            self.child.launch()
            yield self
        finally:
            self.child.close()

    def wait_until_ready(self) -> Service:
        try:
            port = self.child.wait_for_port()
        except ChildProcessError as error:
            raise ConfigError(
                f"The {self.name} cannot listen at {self._option}={self._address}: {error}. "
                "Choose another address. Port 0 takes any free port."
            ) from None
        host = self._address.rpartition(":")[0]
        host = socket.gethostname() if host == "0.0.0.0" else host
        return Service(self._option, f"{host}:{port}", self._secret)

    def check(self) -> None:
        if self.child.has_ended():
            raise MapReduceError(
                f"The {self.name} ({self._option}, pid {self.child.pid}) died, and the job's "
                "data with it. Run the job again."
            )


def serve(option: str, address: str, *methods: Callable[..., Any]) -> None:
    """Be a service until the master ends."""
    from mrlib.cluster.servers import Server

    def explained(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(*arguments: Any) -> Any:
            try:
                return method(*arguments)
            except MapReduceError:
                raise
            except Exception as error:  # such as a full disk
                raise MapReduceError(f"The {NAMES[option]} failed: {error}") from None

        return call

    parent = Parent()
    try:
        server = Server(address, parent.secret, *map(explained, methods))
    except OSError as error:
        parent.tell(error=error.strerror or str(error))
    else:
        parent.tell(port=server.port)
        server.serve_forever()
