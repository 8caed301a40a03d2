"""Writing any value in full, and the same way in every run, as text or as JSON.

str() alone will not do.  It prints a set in the order of hash(), a NumPy array
with "..." in its middle, and an iterator as its address.  NumPy and pandas are
never imported here: if a value is one of theirs, the application has done that.
"""

import datetime as dt
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from decimal import Decimal
from typing import Any

from mrlib.base.errors import ContractError, brief
from mrlib.data.disk_values import DiskValues
from mrlib.data.keys import sort_key
from mrlib.data.values import ATOMS


def as_text(value: Any) -> str:
    if type(value) in ATOMS or type(value).__module__ == "numpy" and not hasattr(value, "__len__"):
        return str(value)
    value = _whole(value, ())
    if "numpy" not in sys.modules:
        return str(value)
    with ExitStack() as stack:  # for arrays inside other objects, such as a dataclass
        numpy = sys.modules["numpy"]
        most = sys.maxsize
        stack.enter_context(
            numpy.printoptions(threshold=most, linewidth=most, floatmode="unique", suppress=True)
        )
        if pandas := sys.modules.get("pandas"):
            limits = {"max_rows": None, "max_columns": None, "max_colwidth": None, "precision": 17}
            for name, limit in limits.items():
                stack.enter_context(pandas.option_context(f"display.{name}", limit))
        return str(value)


class _Verbatim(str):
    def __repr__(self) -> str:
        return self


def _whole(value: Any, within: tuple[int, ...]) -> Any:
    """Return a value whose str() is what the given one's should be."""
    if type(value) in ATOMS or id(value) in within:
        return value
    within += (id(value),)
    value = _builtin(value)
    kind = type(value)
    if kind in (set, frozenset) and value:
        inner = "{" + repr(_whole(_sorted(value), within))[1:-1] + "}"
        return _Verbatim(inner if kind is set else f"frozenset({inner})")
    if kind in (list, tuple):
        return kind(_whole(item, within) for item in value)
    if kind is dict:
        return {_whole(key, within): _whole(item, within) for key, item in value.items()}
    return value


def _sorted(items: Iterable[Any]) -> list[Any]:
    try:
        return sorted(items, key=sort_key)
    except ContractError:
        return sorted(items, key=repr)


def _builtin(value: Any) -> Any:
    """Return Python's own form of an array, a Series and the like.  Refuse an iterator."""
    library = type(value).__module__.partition(".")[0]
    if isinstance(value, DiskValues):
        return list(value)
    if library == "pandas" and hasattr(value, "columns"):
        return _labelled(value.columns, [column for _, column in value.items()])
    if library == "pandas" and hasattr(value, "index") and hasattr(value, "tolist"):
        return _labelled(value.index, value.tolist())
    if library in ("numpy", "pandas") and hasattr(value, "tolist"):
        is_time = getattr(value.dtype, "kind", "") in "mM" and library == "numpy"
        return (value.astype(str) if is_time else value).tolist()
    if isinstance(value, Iterator) and type(value).__str__ is object.__str__:  # noqa: SIM102
        if type(value).__repr__ is object.__repr__ or hasattr(value, "gi_frame"):
            raise ContractError(
                f"It produced an iterator ({type(value).__name__}), whose items would not be "
                "written. Put list() around it."
            )
    return value


def _labelled(index: Any, items: list[Any]) -> Any:
    labels = index.tolist()
    if labels == list(range(len(labels))):
        return items
    pairs = list(zip(labels, items, strict=True))
    return dict(pairs) if index.is_unique else pairs


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def as_json(key: Any, value: Any) -> str:
    try:
        return _json({"key": key, "value": value})
    except (TypeError, ValueError, RecursionError) as error:
        raise ContractError(
            f"The pair with the key {brief(key)} cannot be written as JSON: {error}. Its value "
            f"is {brief(value)}. Convert it in reduce, or use output_format=text."
        ) from None


def _json(value: Any) -> str:
    try:
        return _encode(value)
    except TypeError:  # it is, or holds, something that the json module does not know
        pass
    plain = _builtin(value)
    if isinstance(plain, dict):
        names = (name if name[0] == '"' else _encode(name) for name in map(_json, plain))
        fields = map("{}: {}".format, names, map(_json, plain.values()))
        return "{" + ", ".join(fields) + "}"
    if isinstance(plain, list | tuple | set | frozenset):
        items = plain if isinstance(plain, list | tuple) else _sorted(plain)
        return "[" + ", ".join(map(_json, items)) + "]"
    if isinstance(plain, dt.date | dt.time):
        return _encode(plain.isoformat())
    if isinstance(plain, Decimal) and plain.is_finite():
        return str(plain)
    if type(plain) is type(value):
        raise TypeError(f"JSON has no {type(value).__name__}")
    return _json(plain)
