"""A worker's import and its exit must not harm the program's files.

The top level of a script may empty a file, or remove a folder.  The program did that once, and
has since written there.  Each worker's import would now do it again.  The top level may also
have asked `atexit` to clean up, which is for the program to do, and not for each worker.

So at those two times, a worker may destroy only what it has made itself.  Python tells us of
each attempt before it happens: see audit.py.
"""

import atexit
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from mrlib.application import audit
from mrlib.application.audit import Access, Act
from mrlib.application.inspecting import is_library
from mrlib.base.errors import ApplicationError
from mrlib.base.tracebacks import format_frames
from mrlib.shipping.places import variables_in

_FOLDERS_FOR_CACHES = {"__pycache__", ".cache", "Caches"}  # Python's, Linux's and macOS's

until_exit = ExitStack()  # It closes after all that the user's imports have left to `atexit`.
atexit.register(until_exit.close)


class _LeftToTheProgram(BaseException):
    """It ends a clean-up that is not a worker's to do."""


@contextmanager
def importing() -> Iterator[None]:
    with audit.listening(_refuse_harm):
        yield


def _refuse_harm(access: Access) -> None:
    if _does_harm(access):
        caller = audit.users_frame()
        line = format_frames([(caller, caller.f_lineno)]) if caller else ""
        raise ApplicationError(
            f"Each worker imports your program again, and this line would then {access.act} "
            f'{access.path}:\n{line}Put it under the main guard, `if __name__ == "__main__":`.'
        )


def arrange_the_exit(modules: list[str], give_back: Callable[[], None]) -> None:
    """Call this after importing the modules, since `atexit` runs the latest function first.

    So the guard is up, and `give_back` has been called, before the modules' own functions run.
    """
    atexit.register(give_back)
    if modules:
        atexit.register(_begin_the_exit)
    until_exit.callback(_let_go_of_objects_with_del, modules)


def _let_go_of_objects_with_del(modules: list[str]) -> None:
    """Have each __del__ of the user's run while Python's own modules still work."""
    for variables in map(variables_in, modules):
        for name, value in list(variables.items()):
            if hasattr(type(value), "__del__") and not is_library(type(value).__module__):
                del variables[name]


def _begin_the_exit() -> None:
    """Put the guard up, and keep Python from printing the exception by which it works."""
    report = sys.unraisablehook

    def report_unless_ours(unraisable: Any) -> None:
        if unraisable.exc_type is not _LeftToTheProgram:
            report(unraisable)

    sys.unraisablehook = report_unless_ours
    audit.listeners.append(_prevent_harm)


def _prevent_harm(access: Access) -> None:
    if _does_harm(access):
        raise _LeftToTheProgram


def _does_harm(access: Access) -> bool:
    if access.act not in (Act.EMPTY, Act.REMOVE) or audit.was_made_here(access.path):
        return False
    if not os.path.isfile(access.path) and not os.path.isdir(access.path):
        return False
    if access.is_by_the_user:
        return True
    # A library has files of its own, which are locks and caches.
    is_a_lock = os.path.isfile(access.path) and os.path.getsize(access.path) == 0
    is_a_cache = not _FOLDERS_FOR_CACHES.isdisjoint(access.path.split(os.sep))
    return not is_a_lock and not is_a_cache
