"""A task's log records go to the program's own handlers.

A handler cannot be copied: two processes that write one file overwrite each other's lines.
So a worker's loggers get the program's levels, and in place of its handlers one that sends each
record to the master, as one line.  The master hands it to the logger of that name.

`logging` is imported only where the program has imported it, since that takes a while.
"""

import base64
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from mrlib.base.names import SCRIPT
from mrlib.base.tracebacks import last_line_of
from mrlib.base.wording import warn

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
        try:
            yield
        finally:  # A task may catch an ImportError, and go on.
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


def _all_loggers() -> dict[str, Any]:
    import logging

    loggers: dict[str, Any] = {"": logging.root}
    for name, logger in list(logging.root.manager.loggerDict.items()):
        if isinstance(logger, logging.Logger):  # and not only the parent of one
            loggers[name] = logger
    return loggers


class _Sent(NamedTuple):
    """A record on its way.  Its arguments may not pickle, so it goes in plain words too."""

    plain: dict[str, Any]
    whole: bytes
    filtered: int  # how many filters its logger had here, from the import

    @classmethod
    def of(cls, record: Any) -> "_Sent":
        import logging

        fields = {**vars(record), "exc_info": None}
        whole = b""
        with suppress(Exception):
            whole = pickle.dumps(fields)
        fields.update(msg=record.message, args=None)
        for name, value in fields.items():
            if type(value) not in (str, int, float, bool, type(None)):
                fields[name] = str(value)
        return cls(fields, whole, len(logging.getLogger(record.name).filters))

    def fields(self) -> dict[str, Any]:
        with suppress(Exception):
            return dict(pickle.loads(self.whole))
        return self.plain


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
                send(base64.b64encode(pickle.dumps(_Sent.of(record))))
            except Exception:
                self.handleError(record)

    return Sending()


def handle(line: bytes) -> None:
    """In the master: take a record that a worker has sent."""
    import logging

    try:
        sent: _Sent = pickle.loads(base64.b64decode(line))
        record = logging.makeLogRecord(sent.fields())
        record.levelname = logging.getLevelName(record.levelno)  # The program may have named it.
        logger = logging.getLogger(record.name)
        later_filters = logging.Filterer()  # those that the main block has added
        later_filters.filters = logger.filters[sent.filtered :]
        if later_filters.filter(record):
            logger.callHandlers(record)
    except Exception as error:  # The line was cut short by a kill, or a filter has raised.
        warn(f"A worker's log record was lost: {last_line_of(error)}")
