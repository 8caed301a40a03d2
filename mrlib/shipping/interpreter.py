"""The state of Python itself that can change a job's answer.  A worker gets the master's."""

import locale
import os
import sys
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

_CATEGORIES = "LC_COLLATE", "LC_MONETARY", "LC_NUMERIC", "LC_TIME"


class Interpreter(NamedTuple):
    decimal_context: Any
    locales: dict[str, str]  # by category
    recursion_limit: int
    most_digits: int | None  # that int() and str() convert, from Python 3.10.7
    environment: dict[str, str | None]  # for a worker that does not inherit it.  None is unset.

    @classmethod
    def now(cls, environment_names: Iterable[str] = ()) -> "Interpreter":
        import decimal

        context = decimal.getcontext().copy()
        context.clear_flags()  # which only tell of past sums
        locales = {name: locale.setlocale(getattr(locale, name)) for name in _CATEGORIES}
        most_digits = getattr(sys, "get_int_max_str_digits", lambda: None)()
        environment = {name: os.environ.get(name) for name in environment_names}
        return cls(context, locales, sys.getrecursionlimit(), most_digits, environment)

    def apply(self) -> None:
        import decimal

        decimal.setcontext(self.decimal_context.copy())
        for category, name in self.locales.items():
            locale.setlocale(getattr(locale, category), name)
        sys.setrecursionlimit(self.recursion_limit)
        if self.most_digits is not None:
            sys.set_int_max_str_digits(self.most_digits)
        for name, value in self.environment.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        if sys.platform != "win32":
            time.tzset()  # A forked worker has its parent's zone.
