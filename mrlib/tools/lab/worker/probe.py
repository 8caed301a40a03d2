"""The application that a student's worker is given.  It needs only the standard library.

The check copies this file into the folder of each case.  Each server has its own environment,
which says how the probe is to behave there:

    LAB_FOLDER  the folder of the case
    LAB_GATES   a folder.  Each record or key waits at a *gate*, until the check opens it.
    LAB_STAMP   a word that goes into every value, so that two attempts differ
    LAB_RAISE   the name of an exception to raise
"""

import builtins
import os
import time
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path

ERROR_TEXT = "the lab's cue was heard"
BORROWED = "borrowed"  # a file: the toolkit's own servers have loaded the probe

# Words that stand for keys that no line could hold.
_AWKWARD = {"TAB": "tab\there", "LF": "line\nbreak", "CR": "return\rhere", "QUOTE": 'quote"\\'}


class Probe:
    def map(self, name: str, line: str) -> Iterator[tuple[str, object]]:
        _obey()
        for word in line.split():
            if word in _AWKWARD:
                yield _AWKWARD[word], {"file": os.path.basename(name), "as": [None, True, 0.5]}
            else:
                yield word, _stamp() + line

    def reduce(self, key: str, values: Iterable[object]) -> Iterator[tuple[str, object]]:
        _obey()
        if key != "nothing":
            yield repr(key)[1:-1], [_stamp(), *values]
        if key == "twice":
            yield key, "zzz, a second pair"


def _stamp() -> str:
    return os.environ.get("LAB_STAMP", "")


def _obey() -> None:
    if exception := os.environ.get("LAB_RAISE"):
        raise getattr(builtins, exception)(ERROR_TEXT)
    if gates := os.environ.get("LAB_GATES"):
        number = len(list(Path(gates).glob("at-*")))
        Path(gates, f"at-{number}").touch()
        while not Path(gates, f"open-{number}").exists() and not Path(gates, "open").exists():
            time.sleep(0.01)


def _is_loaded_by_the_toolkit() -> bool:
    servers = {"mapper_server.py", "reducer_server.py"}
    return any(os.path.basename(frame.filename) in servers for frame in traceback.extract_stack())


if "LAB_FOLDER" in os.environ and _is_loaded_by_the_toolkit():
    Path(os.environ["LAB_FOLDER"], BORROWED).touch()
