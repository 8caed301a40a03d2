"""News: what the master's threads tell its loop, through its queue.

Each record says what a thread saw of one attempt.  None says what to do about it.
"""

from typing import NamedTuple
from xmlrpc.client import Fault

from mrlib.base.records import Address, Attempt, Reply, Status
from mrlib.engines.engine import Death


class Launched(NamedTuple):
    """The server is up, and is about to be called."""

    attempt: Attempt
    address: Address


class Polled(NamedTuple):
    """The server has answered status()."""

    attempt: Attempt
    status: Status


class Replied(NamedTuple):
    """The call has returned, so the task is done."""

    attempt: Attempt
    reply: Reply


class Raised(NamedTuple):
    """The call has ended in a Fault.  The server is alive, and says what went wrong."""

    attempt: Attempt
    fault: Fault


class Died(NamedTuple):
    """The call's connection has broken, or the server never started."""

    attempt: Attempt
    death: Death


class Broke(NamedTuple):
    """The master could not make the call at all: it is too large, say, or Dask is gone."""

    attempt: Attempt
    error: Exception


class KillRequested(NamedTuple):
    """Someone has pressed Kill, on the page of --watch."""

    attempt: Attempt


News = Launched | Polled | Replied | Raised | Died | Broke | KillRequested
