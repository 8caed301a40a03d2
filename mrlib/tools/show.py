"""--show FILE: a reader of the intermediate data that keep_intermediate keeps.

That data is batches of pickled keys and values, in a file or in the store's database.
A pickle names the classes of its objects, and the application that defined them may not be
at hand.  So we import none of them, and print what each object was made from.

That is a convenience, and no defence.  A file that was made to do harm can still use up this
machine's memory or time, so show only files that you trust.
"""

import io
import os
import pickle
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from mrlib.base.errors import ConfigError
from mrlib.base.wording import brief, printable
from mrlib.shuffle import batches

VALUES_SHOWN = 20


def show(path: str | os.PathLike[str]) -> None:
    """Print a line for each key: the key, a tab and its values."""
    path = Path(path)
    if path.is_dir():
        names = ", ".join(sorted(os.listdir(path))[:3])
        raise ConfigError(f"Only one file can be shown, and {path} is a folder. It holds: {names}")
    read = _from_store if path.suffix == ".sqlite3" else _from_file
    empty = True
    try:
        for batch in read(path):
            pickled = io.BytesIO(batches.verify(batch))
            for key, values in _Unpickler(pickled).load():
                print(printable(f"{brief(key)}\t{_format(values)}"))
                empty = False
    except batches.Damaged as error:
        raise ConfigError(f"{path} is not a whole intermediate file: {error}.") from None
    except BrokenPipeError:  # it is about our output, and not about the file
        raise
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    if empty:
        print("(no pairs)")


def _format(values: Any) -> str:
    if not isinstance(values, list):  # a file of typed output pairs
        return brief(values)
    shown = ", ".join(map(brief, values[:VALUES_SHOWN]))
    if len(values) <= VALUES_SHOWN:
        return f"[{shown}]"
    return f"[{shown}, ...] ({len(values):,} values)"


def _from_file(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        while file.tell() < size:
            yield batches.read_batch(file, size)


def _from_store(path: Path) -> Iterator[bytes]:
    """Yield each mapper's batches, after printing a heading for that mapper."""
    import sqlite3  # which some builds of Python lack

    query = """
        SELECT mapper, groups FROM (SELECT DISTINCT mapper, number, writer FROM sealed)
        JOIN batches USING (writer, number) ORDER BY mapper, number
    """
    read_only = f"{path.resolve().as_uri()}?mode=ro"
    last = None
    try:
        with closing(sqlite3.connect(read_only, uri=True)) as database:
            for mapper, batch in database.execute(query):
                if mapper != last:
                    print(f"# from mapper {mapper}")
                last = mapper
                yield batch
    except sqlite3.Error as error:
        raise batches.Damaged(str(error)) from None


class _Unpickler(pickle.Unpickler):
    """Makes a few of Python's own types, and a stand-in for every other class or function."""

    _PLAIN = {
        "builtins": {"complex", "range", "set", "frozenset", "bytearray"},
        "collections": {"Counter", "OrderedDict", "deque"},
        "datetime": {"date", "datetime", "time", "timedelta", "timezone"},
        "decimal": {"Decimal"},
        "fractions": {"Fraction"},
    }

    def find_class(self, module: str, name: str) -> Any:
        if name in self._PLAIN.get(module, ()):
            return super().find_class(module, name)
        if module == "mrlib.data.numpy_keys":  # Versions 2 and 3 kept NumPy's keys so.
            return int if name == "NumpyInt" else float
        return type(name, (_StandIn,), {})


class _StandIn:
    """An instance of any other class, which prints what it was made from.

    Its methods are the ways in which pickle fills an object.  Each only notes what it is given.
    """

    _parts: list[Any]

    def __new__(cls, *arguments: Any, **keywords: Any) -> "_StandIn":
        self = super().__new__(cls)
        self._parts = [*arguments, *keywords.items()]
        return self

    def __setstate__(self, state: Any) -> None:
        self._parts.append(state)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._parts.append({key: value})

    def __call__(self, *arguments: Any) -> "_StandIn":
        self._parts += arguments
        return self

    def append(self, item: Any) -> None:
        self._parts.append(item)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._parts))})"
