"""A task's log records go to the program's own handlers.

A handler cannot be copied: two processes that write one file overwrite each other's lines.
So a worker's loggers get the program's levels, and in place of its handlers one that sends each
record to the master, as a line of JSON.  The master hands it to the logger of that name.

`logging` is imported only where the program has imported it, since that takes a while.
"""

import json
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from mrlib.base.errors import last_line_of, warn
from mrlib.base.names import SCRIPT

Send = Callable[[bytes], None]


class _Logger(NamedTuple):
    level: int
    propagates: bool
    is_disabled: bool
    has_handlers: bool


class Logging(NamedTuple):
    """The program's settings."""

    loggers: dict[str, _Logger]  # by name
    disabled_up_to: int
    captures_warnings: bool

    @classmethod
    def now(cls) -> "Logging | None":
        if "logging" not in sys.modules:
            return None
        import logging

        loggers = {}
        for name, logger in _all_loggers().items():
            has_handlers = bool(logger.handlers)
            loggers[name] = _Logger(logger.level, logger.propagate, logger.disabled, has_handlers)
        captures_warnings = warnings.showwarning.__module__ == "logging"
        return cls(loggers, logging.root.manager.disable, captures_warnings)

    @contextmanager
    def around_the_import(self, send: Send) -> Iterator[None]:
        """The program has logged what its import had to say, so a worker's import says nothing."""
        import logging

        logging.root.manager.loggerDict[SCRIPT] = logging.getLogger("__main__")
        handler = _sending_handler(send)
        self._apply(handler)  # so that basicConfig() finds its work done, and opens no file
        logging.disable(logging.CRITICAL)
        yield
        self._apply(handler)  # again, since the import may have added handlers of its own
        logging.disable(self.disabled_up_to)
        logging.captureWarnings(self.captures_warnings)

    def _apply(self, handler: Any) -> None:
        import logging

        for name, settings in self.loggers.items():
            logger = logging.getLogger(name)
            logger.setLevel(settings.level)
            logger.propagate = settings.propagates
            logger.disabled = settings.is_disabled
            logger.handlers = [handler] if settings.has_handlers else []
            logger.filters = []  # The master's logger will apply its own.


def _all_loggers() -> dict[str, Any]:
    import logging

    loggers: dict[str, Any] = {"": logging.root}
    for name, logger in list(logging.root.manager.loggerDict.items()):
        if isinstance(logger, logging.Logger):  # and not only the parent of one
            loggers[name] = logger
    return loggers


def _sending_handler(send: Send) -> Any:
    import logging

    class Sending(logging.Handler):
        last: logging.LogRecord | None = None

        def emit(self, record: logging.LogRecord) -> None:
            if record is self.last:  # It has gone up to a parent logger, which has this too.
                return
            self.last = record
            try:
                self.format(record)  # which puts its message and its traceback into words
                fields = {**vars(record), "msg": record.message, "args": None, "exc_info": None}
                send(json.dumps(fields, default=str, skipkeys=True).encode())
            except Exception:
                self.handleError(record)

    return Sending()


def handle(line: bytes) -> None:
    """In the master: take a record that a worker has sent."""
    import logging

    try:
        record = logging.makeLogRecord(json.loads(line))
        logging.getLogger(record.name).handle(record)
    except Exception as error:  # The line was cut short by a kill, or a filter has raised.
        warn(f"A worker's log record was lost: {last_line_of(error)}")
