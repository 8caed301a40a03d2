"""The state of Python itself that can change a job's answer.  A worker gets the master's."""

import locale
import os
import re
import sys
import time
import warnings
from importlib import import_module
from typing import Any, NamedTuple

from mrlib.base.names import SCRIPT, as_in_the_master

_CATEGORIES = "LC_COLLATE", "LC_MONETARY", "LC_NUMERIC", "LC_TIME"

_NUMPYS_DEFAULTS = {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}


class WarningFilter(NamedTuple):
    """A row of warnings.filters.  Its category is only named, so that nothing is imported."""

    action: str
    message: Any
    category: str
    module: Any
    line: int


class Interpreter(NamedTuple):
    decimal_context: Any
    locales: dict[str, str]  # by category
    recursion_limit: int
    most_digits: int | None  # that int() and str() convert, from Python 3.10.7
    warning_filters: list[WarningFilter]
    numpy_errors: dict[str, str]  # as numpy.seterr() takes them
    # Only for a cluster, whose workers do not inherit it.  A variable that is not set has None.
    environment: dict[str, str | None] | None = None

    @classmethod
    def now(cls) -> "Interpreter":
        import decimal

        context = decimal.getcontext().copy()
        context.clear_flags()  # which only tell of past sums
        filters = []
        for action, message, category, module, line in warnings.filters:
            filters.append(WarningFilter(action, message, _name_of(category), module, line))
        numpy = sys.modules.get("numpy")
        locales = {name: locale.setlocale(getattr(locale, name)) for name in _CATEGORIES}
        most_digits = None
        if hasattr(sys, "get_int_max_str_digits"):
            most_digits = sys.get_int_max_str_digits()
        return cls(
            decimal_context=context,
            locales=locales,
            recursion_limit=sys.getrecursionlimit(),
            most_digits=most_digits,
            warning_filters=filters,
            numpy_errors=numpy.geterr() if numpy else _NUMPYS_DEFAULTS,
        )

    @property
    def is_for_a_cluster(self) -> bool:
        return self.environment is not None

    def apply(self) -> None:
        """Set what the user's import may depend on."""
        import decimal

        decimal.setcontext(self.decimal_context.copy())
        for category, name in self.locales.items():
            locale.setlocale(getattr(locale, category), name)
        sys.setrecursionlimit(self.recursion_limit)
        if self.most_digits is not None:
            sys.set_int_max_str_digits(self.most_digits)
        for name, value in (self.environment or {}).items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        if sys.platform != "win32":
            time.tzset()  # A forked worker has its parent's zone.

    def apply_strictness(self) -> None:
        """Set what may raise.  That comes last, since the program's own import was spared it."""
        if "numpy" in sys.modules or self.numpy_errors != _NUMPYS_DEFAULTS:
            import_module("numpy").seterr(**self.numpy_errors)
        warnings.resetwarnings()
        filters: Any = warnings.filters
        for action, message, category, module, line in self.warning_filters:
            kind = _ByName(category, (Warning,), {})
            filters.append((action, message, kind, module, line))
            if module and re.match(module, "__main__"):  # The script has another name here.
                filters.append((action, message, kind, SCRIPT, line))


def _name_of(category: Any) -> str:
    if isinstance(category, _ByName):  # This process is a worker too.
        return category.__name__
    module = as_in_the_master(category.__module__)
    return f"{module}.{category.__qualname__}"


class _ByName(type):
    """A class of this kind stands for the category that has its name."""

    def __subclasscheck__(cls, other: type) -> bool:
        return cls.__name__ in map(_name_of, other.__mro__)
