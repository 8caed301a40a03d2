"""What the store's two services share: how they are launched, called, watched and run.

Anyone calls a service through a Service.  The master holds an OwnService, which also
launches it, and has a thread that asks several times a second whether it is awake.  So
the master's loop can learn how the service is without ever waiting for it.
"""

import socket
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from xmlrpc.client import Fault, ServerProxy

from mrlib import ROOT
from mrlib.base.errors import ConfigError, LostOutput, MapReduceError, ServiceError
from mrlib.base.kinds import FaultCode
from mrlib.base.options import Options
from mrlib.engines.processes import Process
from mrlib.rpc.threads import in_thread
from mrlib.rpc.trace import Trace
from mrlib.rpc.wire import CONNECTION_ERRORS, Transport, facts_of, sendable
from mrlib.scheduling.scheduler import AwakeClock

TRANSFER = 2**20  # about how much data one call carries

PING_SECONDS = 0.25  # between two questions, and for each answer
STALL_SECONDS = 0.75  # a service that is silent for this long is holding its callers up
PATIENCE = 5  # it may be silent for task_timeout seconds, and never for fewer than this

CANNOT_LISTEN = 3  # a service's exit status.  It prints the reason.

# A service's name, by the option that gives its address.  That is its module's name too.
NAMES = {"kv_store": "key-value store", "data_service": "Data Service"}


class Service:
    """A way to call a service, from any process."""

    def __init__(self, option: str, url: str, traced_as: str | None) -> None:
        self.option = option
        self.name = NAMES[option]
        self.url = url
        self._trace = Trace(traced_as, option) if traced_as else None

    @property
    def address(self) -> str:
        """Its host and port, without its secret."""
        return urlsplit(self.url).netloc

    def call(self, method: str, *arguments: Any) -> Any:
        proxy = ServerProxy(self.url, Transport(trace=self._trace))
        try:
            return getattr(proxy, method)(*sendable(arguments))
        except Fault as fault:
            if fault.faultCode == FaultCode.LOST:
                facts = facts_of(fault)
                raise LostOutput(facts.lost_files, facts.lost_reason) from None
            raise MapReduceError(f"The {self.name} failed: {fault.faultString}") from None
        except CONNECTION_ERRORS as error:
            raise ServiceError(
                f"The {self.name} at {self.address} did not answer: {error}. If it is alive, set "
                f"{self.option} to an address that every worker can reach."
            ) from None


class OwnService(Service):
    """The master's hold on a service that it has launched."""

    def __init__(
        self, option: str, options: Options, folder: Path, variables: Mapping[str, str]
    ) -> None:
        super().__init__(option, "", "master" if options.trace_rpc else None)
        self._wanted_address: str = getattr(options, option)
        self._timeout = options.task_timeout
        self._silence = 0.0  # seconds since its last answer
        arguments = ["-m", f"mrlib.storage.{option}", self._wanted_address, str(folder)]
        self.process = Process(arguments, variables, cwd=ROOT)
        try:
            self.process.start()
        except OSError:
            raise self._did_not_start() from None

    def wait_until_ready(self) -> None:
        try:
            url = self.process.read_url()
        except ChildProcessError:
            raise self._did_not_start() from None
        self.url = url.replace("//0.0.0.0:", f"//{socket.gethostname()}:")
        in_thread(self._watch)

    def _did_not_start(self) -> MapReduceError:
        death = self.process.cause_of_death()
        if self.process.exit_status != CANNOT_LISTEN:
            return MapReduceError(death.describe(f"While starting, the {self.name}"))
        reason = self.process.last_lines[-1].decode("utf-8", "replace").strip()
        return ConfigError(
            f"The {self.name} cannot listen at {self.option}={self._wanted_address}: {reason}. "
            "Choose another address. Port 0 takes any free port."
        )

    def call(self, method: str, *arguments: Any) -> Any:
        try:
            return super().call(method, *arguments)
        except ServiceError:
            self.process.close(patience=1)  # its connection closes a moment before it has ended
            self.check()
            raise

    def check(self) -> None:
        """Raise MapReduceError if it has died, or has been silent for too long."""
        if self._is_given_up():
            raise MapReduceError(
                f"The {self.name} (pid {self.process.pid}) has not answered for "
                f"{self._silence:.0f} s. It is suspended or stuck, so the job was stopped."
            )
        if self.process.has_ended():
            raise MapReduceError(self.process.cause_of_death().describe(f"The {self.name}"))

    def is_stalled(self) -> bool:
        return self._silence > STALL_SECONDS

    def _is_given_up(self) -> bool:
        return bool(self._timeout) and self._silence > max(self._timeout, PATIENCE)

    def _watch(self) -> None:
        """Measure its silence, in a thread of its own.  To give up is to kill it."""
        clock = AwakeClock()
        answered = clock()
        while not self.process.has_ended():
            if self._answers():
                answered = clock()
            self._silence = clock() - answered
            if self._is_given_up():
                self.process.kill()  # which also ends any call that is waiting for it
                return
            time.sleep(PING_SECONDS)
            clock()

    def _answers(self) -> bool:
        # A busy service is slow to answer, so each try is given as long as the silence so far.
        timeout = PING_SECONDS + min(self._silence, AwakeClock.LONGEST_GAP)
        try:
            ServerProxy(self.url, Transport(timeout)).system.listMethods()
        except CONNECTION_ERRORS:
            return False
        return True


def serve(make_service: Callable[[Path], object]) -> None:
    """Be a service until the master ends.  The arguments are HOST:PORT and a folder."""
    from mrlib.rpc import lifeline
    from mrlib.rpc.server import Server

    lifeline.hold()
    address, folder = sys.argv[1:]
    host, _, port = address.rpartition(":")
    try:
        server = Server(host, int(port))
    except OSError as error:
        print(error.strerror or error)
        sys.exit(CANNOT_LISTEN)
    server.register_introspection_functions()
    server.register_instance(make_service(Path(folder)))
    print(server.url, flush=True)
    server.serve_forever()
