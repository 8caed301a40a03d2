"""What the store's two services share: how they are launched, called and run."""

import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from xmlrpc.client import Fault, ServerProxy

from mrlib import ROOT
from mrlib.base.errors import LOST, ConfigError, LostOutput, MapReduceError, ServiceError
from mrlib.base.options import Options
from mrlib.cluster.processes import Process
from mrlib.cluster.threads import Call
from mrlib.cluster.trace import Trace
from mrlib.cluster.wire import CONNECTION_ERRORS, Transport, sendable

# About how much data one call carries.
TRANSFER = 2**20

# Once glibc has freed a block of this size, it keeps as much at hand.  Otherwise it asks the
# kernel for new pages at every call, which is a sixth of a large job's time.
bytes(8 * TRANSFER)

# A service may be silent for task_timeout seconds, and never for fewer than this.
PATIENCE = 5

# A service's name, by the option that gives its address.  That is its module's name too.
NAMES = {"kv_store": "key-value store", "data_service": "Data Service"}

_CANNOT_LISTEN = "cannot listen: "


class Service:
    """A way to call a service, from any process."""

    def __init__(self, option: str, url: str, traced_as: str | None) -> None:
        self.option = option
        self.name = NAMES[option]
        self.url = url
        self._trace = Trace(traced_as, option) if traced_as else None

    @property
    def address(self) -> str:
        return self.url.split("/")[2]

    def call(self, method: str, *arguments: Any) -> Any:
        proxy = ServerProxy(self.url, Transport(trace=self._trace))
        try:
            return getattr(proxy, method)(*sendable(arguments))
        except Fault as fault:
            if fault.faultCode == LOST:
                files, _, reason = fault.faultString.rpartition(" is lost: ")
                raise LostOutput([files], reason) from None
            raise MapReduceError(f"The {self.name} failed: {fault.faultString}") from None
        except CONNECTION_ERRORS as error:
            raise ServiceError(
                f"The {self.name} at {self.address} did not answer: {error}. If it is alive, set "
                f"{self.option} to an address that every worker can reach."
            ) from None


class OwnService(Service):
    """The master's hold on a service that it has launched."""

    def __init__(self, option: str, options: Options, folder: Path) -> None:
        super().__init__(option, "", "master" if options.trace_rpc else None)
        self._wanted: str = getattr(options, option)
        self._timeout = options.task_timeout
        self.process = Process(["-m", f"mrlib.storage.{option}", self._wanted, str(folder)])

    def launch(self) -> None:
        self.process.start(cwd=ROOT)

    def wait_until_ready(self) -> None:
        try:
            url = self.process.read_url()
        except ChildProcessError as error:
            if not str(error).startswith(_CANNOT_LISTEN):
                death = self.process.cause_of_death()
                raise MapReduceError(f"While starting, the {self.name} {death}") from None
            raise ConfigError(
                f"The {self.name} cannot listen at {self.option}={self._wanted}: "
                f"{str(error).removeprefix(_CANNOT_LISTEN)}. Choose another address. Port 0 "
                "takes any free port."
            ) from None
        self.url = url.replace("//0.0.0.0:", f"//{socket.gethostname()}:")

    def call(self, method: str, *arguments: Any) -> Any:
        """A call may be long, so see meanwhile that the service is awake."""
        call = Call(super().call, method, *arguments).start()
        while not call.wait(1):
            self.was_stalled(lambda: True)
        try:
            return call.result()
        except ServiceError:
            self.process.close(patience=1)
            self.check()
            raise

    def check(self) -> None:
        if self.process.has_ended():
            raise MapReduceError(f"The {self.name} {self.process.cause_of_death()}")

    def was_stalled(self, still_matters: Callable[[], bool]) -> bool:
        # Tries are counted, not seconds, so that a laptop's sleep is only one.
        tries = 0
        while not self._timeout or tries < max(self._timeout, PATIENCE):
            self.check()
            if not still_matters():
                return True
            with suppress(*CONNECTION_ERRORS):
                ServerProxy(self.url, Transport(timeout=1)).system.listMethods()
                return tries > 0
            tries += 1
            time.sleep(0.1)  # a dying service refuses at once
        raise MapReduceError(
            f"The {self.name} (pid {self.process.pid}) has not answered for {tries} s. It is "
            "suspended or stuck, so the job was stopped."
        )


def serve(make_service: Callable[[Path], object]) -> None:
    """Be a service until the master ends.  The arguments are HOST:PORT and a folder."""
    from mrlib.cluster import lifeline
    from mrlib.cluster.server import Server

    lifeline.hold()
    host, _, port = sys.argv[1].rpartition(":")
    try:
        server = Server(host, int(port))
    except OSError as error:
        print(f"{_CANNOT_LISTEN}{error.strerror or error}")
        return
    server.register_introspection_functions()
    server.register_instance(make_service(Path(sys.argv[2])))
    print(server.url, flush=True)
    server.serve_forever()
