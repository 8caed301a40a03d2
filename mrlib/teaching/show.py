"""--show FILE: a reader of the intermediate data that keep_intermediate keeps."""

import io
import os
import pickle
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from mrlib.base.errors import ConfigError, brief, printable
from mrlib.data import batches

VALUES_SHOWN = 20


def show(path: str | os.PathLike[str]) -> None:
    """Print a line for each key: the key, a tab and its values."""
    path = Path(path)
    if path.is_dir():
        names = ", ".join(sorted(os.listdir(path))[:3])
        raise ConfigError(f"Only one file can be shown, and {path} is a folder. It holds: {names}")
    empty = True
    try:
        for batch in _from_store(path) if path.suffix == ".sqlite3" else _from_file(path):
            for key, values in _Unpickler(io.BytesIO(batches.verify(batch))).load():
                print(printable(f"{brief(key)}\t{_format(values)}"))
                empty = False
    except batches.Damaged as error:
        raise ConfigError(f"{path} is not a whole intermediate file: {error}.") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    if empty:
        print("(no pairs)")


def _format(values: Any) -> str:
    if not isinstance(values, list):  # a file of typed output pairs
        return brief(values)
    shown = ", ".join(map(brief, values[:VALUES_SHOWN]))
    return (
        f"[{shown}]" if len(values) <= VALUES_SHOWN else f"[{shown}, ...] ({len(values):,} values)"
    )


def _from_file(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        while file.tell() < size:
            yield batches.read_batch(file, size)


def _from_store(path: Path) -> Iterator[bytes]:
    import sqlite3

    query = """
        SELECT mapper, groups FROM (SELECT DISTINCT mapper, number, writer FROM sealed)
        JOIN batches USING (writer, number) ORDER BY mapper, number
    """
    last = None
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            for mapper, batch in database.execute(query):
                if mapper != last:
                    print(f"# from mapper {mapper}")
                last = mapper
                yield batch
    except sqlite3.Error as error:
        raise batches.Damaged(str(error)) from None


class _Unpickler(pickle.Unpickler):
    """Runs no code from the file, so it needs no application and may be shown anyone's data."""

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
        return type(name, (_StandIn,), {})


class _StandIn:
    """An instance of any other class, which prints what it was made from."""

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

    append = __setstate__

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._parts))})"
