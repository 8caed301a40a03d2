"""Writing any value in full, and the same way in every run, as text or as JSON.

str() alone will not do.  It prints a set in the order of hash(), a NumPy array
with "..." in its middle, and an iterator as its address.  So a value is first rebuilt
from things that str() prints well: an array becomes a list, and a set is sorted.

NumPy and pandas are never imported here: if a value is one of theirs, the application
has done that.
"""

import datetime as dt
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from decimal import Decimal
from typing import Any

from mrlib.base.errors import ContractError
from mrlib.base.wording import brief
from mrlib.shuffle.disk_values import DiskValues
from mrlib.shuffle.ranks import sort_key
from mrlib.shuffle.values import ATOMS

_NUMPY_IN_FULL = {
    "threshold": sys.maxsize,
    "linewidth": sys.maxsize,
    "floatmode": "unique",
    "suppress": True,
}
_PANDAS_IN_FULL = {
    "display.max_rows": None,
    "display.max_columns": None,
    "display.max_colwidth": None,
    "display.precision": 17,
}


def as_text(value: Any) -> str:
    """Return what str() would, but with nothing left out and with sets in order."""
    if type(value) in ATOMS:
        return str(value)
    is_numpy_scalar = type(value).__module__ == "numpy" and not hasattr(value, "__len__")
    if is_numpy_scalar:
        return str(value)

    value = _whole(value, ())
    numpy = sys.modules.get("numpy")
    if numpy is None:
        return str(value)
    # _whole() cannot reach an array inside another object, such as a dataclass.
    with ExitStack() as stack:
        stack.enter_context(numpy.printoptions(**_NUMPY_IN_FULL))
        if pandas := sys.modules.get("pandas"):
            for name, setting in _PANDAS_IN_FULL.items():
                stack.enter_context(pandas.option_context(name, setting))
        return str(value)


class _Verbatim(str):
    """Text that is printed without quotes, even inside a list."""

    def __repr__(self) -> str:
        return self


def _whole(value: Any, within: tuple[int, ...]) -> Any:
    """Return a value whose str() is what the given one's should be.

    `within` has the ids of the containers around it, so that a list may hold itself.
    """
    if type(value) in ATOMS or id(value) in within:
        return value
    within += (id(value),)
    value = _builtin(value)
    kind = type(value)
    if kind in (set, frozenset) and value:
        members = _whole(_sorted(value), within)
        text = "{" + ", ".join(map(repr, members)) + "}"
        if kind is frozenset:
            text = f"frozenset({text})"
        return _Verbatim(text)
    if kind in (list, tuple):
        return kind(_whole(item, within) for item in value)
    if kind is dict:
        return {_whole(key, within): _whole(item, within) for key, item in value.items()}
    return value


def _sorted(items: Iterable[Any]) -> list[Any]:
    try:
        return sorted(items, key=sort_key)
    except ContractError:  # they could not be keys
        return sorted(items, key=repr)


def _builtin(value: Any) -> Any:
    """Return Python's own form of an array, a Series and the like.  Refuse an iterator."""
    library = type(value).__module__.partition(".")[0]
    if isinstance(value, DiskValues):
        return list(value)
    if library == "pandas" and hasattr(value, "columns"):  # a DataFrame
        columns = [column for _, column in value.items()]
        return _labelled(value.columns, columns)
    if library == "pandas" and hasattr(value, "index") and hasattr(value, "tolist"):  # a Series
        return _labelled(value.index, value.tolist())
    if library in ("numpy", "pandas") and hasattr(value, "tolist"):
        if library == "numpy" and value.dtype.kind in ("m", "M"):
            value = value.astype(str)  # tolist() would make bare ints of times in nanoseconds
        return value.tolist()
    if isinstance(value, Iterator) and _prints_its_address(value):
        raise ContractError(
            f"It produced an iterator ({type(value).__name__}), whose items would not be "
            "written. Put list() around it."
        )
    return value


def _prints_its_address(value: Any) -> bool:
    kind: Any = type(value)
    if kind.__str__ is not object.__str__:
        return False
    is_generator = hasattr(value, "gi_frame")
    return is_generator or kind.__repr__ is object.__repr__


def _labelled(index: Any, items: list[Any]) -> Any:
    """Return a list if the labels are 0, 1, 2..., a dict if they all differ, or else pairs."""
    labels = index.tolist()
    if labels == list(range(len(labels))):
        return items
    pairs = list(zip(labels, items, strict=True))
    return dict(pairs) if index.is_unique else pairs


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def as_json(key: Any, value: Any) -> str:
    """Return a pair as one JSON object, with the fields `key` and `value`."""
    try:
        return _json({"key": key, "value": value})
    except (TypeError, ValueError, RecursionError) as error:
        raise ContractError(
            f"The pair with the key {brief(key)} cannot be written as JSON: {error}. Its value "
            f"is {brief(value)}. Convert it in reduce, or use output_format=text."
        ) from None


def _json(value: Any) -> str:
    """The json module's own hook will not do: it gets no dict keys, and cannot write a Decimal."""
    try:
        return _encode(value)
    except TypeError:  # it is, or holds, something that the json module does not know
        pass
    plain = _builtin(value)
    if isinstance(plain, dict):
        fields = [f"{_json_name(name)}: {_json(item)}" for name, item in plain.items()]
        return "{" + ", ".join(fields) + "}"
    if isinstance(plain, set | frozenset):
        plain = _sorted(plain)
    if isinstance(plain, list | tuple):
        return "[" + ", ".join(map(_json, plain)) + "]"
    if isinstance(plain, dt.date | dt.time):
        return _encode(plain.isoformat())
    if isinstance(plain, Decimal) and plain.is_finite():
        return str(plain)
    if type(plain) is type(value):
        raise TypeError(f"JSON has no {type(value).__name__}")
    return _json(plain)


def _json_name(name: Any) -> str:
    """A name in a JSON object must be a string, so 1 becomes "1"."""
    text = _json(name)
    if text.startswith('"'):
        return text
    return _encode(text)
