"""The exceptions.  Each is a MapReduceError, whose message says where, what and what to do.

Its class decides the exit status, and whether a retry can help: see worker/blame.py.
"""

from collections.abc import Iterable

from mrlib.base.kinds import Trouble

LESS_MEMORY = "Lower memory_mb, so that a worker spills to disk sooner, or lower N."


class MapReduceError(Exception):
    """A job could not be run, or failed.  The message says where, what and what to do."""

    exit_status = 1
    trouble = Trouble.CRASH

    def _render_traceback_(self) -> list[str]:
        """Tell a notebook to show the message, which has the user's lines, and not our frames."""
        return f"MapReduceError: {self}".split("\n")


class ConfigError(MapReduceError):
    """The job was refused before any worker was launched."""

    exit_status = 2


class ApplicationError(ConfigError):
    """The application could not be loaded, or has the wrong shape."""

    trouble = Trouble.IMPORT


class ContractError(MapReduceError):
    """The application produced something that a job cannot use."""


class ServiceError(MapReduceError):
    """A call to one of the store's services got no answer."""


class LostOutput(MapReduceError):
    """Some map output is missing or damaged."""

    def __init__(self, files: Iterable[str], reason: str) -> None:
        self.files = list(files)  # each is the `file` of a location
        self.reason = reason
        super().__init__(f"{', '.join(self.files)} is lost: {reason}")


class Terminated(SystemExit):
    """SIGTERM, as an exception, so that a job cleans up as it does after Ctrl-C."""
