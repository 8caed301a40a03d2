"""Telling one resource from another, and seeing whether it has been changed.

A connection or an open file cannot be copied, so a worker must use the one that its own import
made.  That is right only if the program has not replaced or changed its own since.  We cannot
look inside a resource, so we compare its *label*: its type, its public attributes, and what it
holds if that can be asked, as of a hash object or a database in memory.

A library's object that holds a resource, such as a pool of connections, is a resource as a
whole.  Its private parts change whenever it is used, and tell us nothing.
"""

import functools
import io
import os
import types
from collections.abc import Sequence, Set
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from mrlib.application.inspecting import is_class, is_library, look_up
from mrlib.shipping.digests import ATOMS, Digester, IsAResource, Label, Summary, summarize

# The modules of Python's own containers and wrappers, which are data whatever they hold.
_TRANSPARENT = "builtins", "collections", "types", "argparse", "functools"
_DEPTH = 3  # how far a label follows the lists and dicts among an object's attributes


def kinds_of_resource_in(value: Any, innermost: list[Any]) -> set[str]:
    """A pool holds no resource until it is used.  So the master tells a worker what to look for."""
    summary = _AroundResources(kinds=set()).summarize(value)
    resources = summary.resources + innermost
    return {type(resource).__qualname__ for resource in resources}


def summarize_around_resources(value: Any, kinds: Set[str]) -> tuple[Summary, list[Label]]:
    """Return a summary of the data in a value, and the label of each resource in it."""
    digester = _AroundResources(kinds)
    summary = digester.summarize(value)
    labels = []
    for resource in summary.resources:
        attribute = digester.attributes.get(id(resource), "")
        labels.append(Label(_digest_of(resource), attribute))
    return summary, labels


def _digest_of(resource: Any) -> str:
    try:
        return summarize(_describe(resource, _DEPTH)).digest
    except Exception:  # It is broken or closed here, or it belongs to another thread.
        return f"a {type(resource).__qualname__} that cannot be read"


class _AroundResources(Digester):
    def __init__(self, kinds: Set[str]) -> None:
        super().__init__()
        self._kinds = kinds
        self.attributes: dict[int, str] = {}  # their names, by the id of their values

    def parts_of(self, value: Any) -> Sequence[Any]:
        kind = type(value)
        if is_class(value) or kind.__module__ in _TRANSPARENT:
            return super().parts_of(value)
        if is_library(kind.__module__):
            return self._parts_of_a_librarys_object(value)
        parts = super().parts_of(value)
        own = getattr(value, "__dict__", {})
        self.attributes.update({id(item): name for name, item in own.items()})
        data = {name: item for name, item in own.items() if not _is_made_on_first_use(value, name)}
        return _with_one_replaced(parts, own, data)

    def _parts_of_a_librarys_object(self, value: Any) -> Sequence[Any]:
        inside = summarize(value)
        if inside.resources or type(value).__qualname__ in self._kinds:
            raise IsAResource
        self.generators += inside.generators
        return [inside.digest]


def _with_one_replaced(parts: Sequence[Any], old: Any, new: Any) -> list[Any]:
    replaced = []
    for part in parts:
        replaced.append(new if part is old else part)
    return replaced


def _is_made_on_first_use(owner: Any, name: str) -> bool:
    """Tell whether an attribute is a resource that a cached_property has made."""
    if not isinstance(getattr(type(owner), name, None), functools.cached_property):
        return False
    return bool(summarize(vars(owner)[name]).resources)


def _describe(resource: Any, depth: int) -> list[Any]:
    kind = type(resource)
    if kind.__module__ in ("unittest.mock", "mock.mock"):
        return ["a mock", os.urandom(8)]  # No two are known to do the same.
    if hasattr(kind, "fetchone") and hasattr(kind, "connection"):
        # It is a cursor.  Every query changes it, so only its connection is compared.
        return _describe(resource.connection, depth)
    if _is_sqlite(resource):
        settings = resource.row_factory, resource.text_factory, resource.isolation_level
        return [settings, _files_of_sqlite(resource), _contents_of_sqlite(resource)]
    attributes = {}
    for name, value in _public_attributes(resource).items():
        if type(value) in ATOMS or isinstance(value, os.PathLike | tuple | list | dict | Set):
            attributes[name] = _plainly(value, depth)
    contents = {_contents_of(part) for part in summarize(resource).resources}
    return [kind.__qualname__, attributes, contents - {None}, _position_of(resource)]


def _public_attributes(resource: Any) -> dict[str, Any]:
    """Return those that are stored.  A property is left alone, since it may do anything."""
    attributes = dict(getattr(resource, "__dict__", {}))
    for name in dir(type(resource)):
        descriptor = getattr(type(resource), name, None)
        if isinstance(descriptor, types.GetSetDescriptorType | types.MemberDescriptorType):
            with suppress(Exception):
                attributes[name] = getattr(resource, name)
    return {name: attributes[name] for name in sorted(attributes) if not name.startswith("_")}


def _plainly(value: Any, depth: int) -> Any:
    if type(value) in ATOMS or isinstance(value, os.PathLike):
        return value
    if depth == 0:
        return None
    if isinstance(value, Set):
        return {item for item in value if type(item) in ATOMS}
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, tuple | list):
        return [_plainly(item, depth - 1) for item in value]
    return _describe(value, depth=1)


def _contents_of(resource: Any) -> str | None:
    """Return a digest of what a resource holds in this process alone, or None if nothing."""
    if hasattr(type(resource), "hexdigest"):
        return str(resource.hexdigest())
    if isinstance(resource, ContextVar):
        return summarize(resource.get(None)).digest
    if isinstance(resource, types.GeneratorType) and resource.gi_frame:
        frame = resource.gi_frame
        return summarize([frame.f_lasti, dict(frame.f_locals)]).digest
    if _is_sqlite(resource):
        with suppress(Exception):  # A pool may hold one that is closed, or is another thread's.
            return _contents_of_sqlite(resource)
    return None


def _position_of(resource: Any) -> int | str | None:
    """Return how far a file has been read.  One that is open for writing has None."""
    if not isinstance(resource, io.IOBase) or resource.writable() or not resource.seekable():
        return None
    try:
        return resource.tell()
    except OSError:  # Python does not tell while a text file is being iterated over.
        return "some lines"


def _is_sqlite(resource: Any) -> bool:
    return isinstance(resource, look_up("sqlite3", "Connection") or ())


def _query(connection: Any, statement: str) -> list[Any]:
    cursor = connection.cursor()
    cursor.row_factory = None  # whatever the program has set
    return list(cursor.execute(statement))


def _files_of_sqlite(connection: Any) -> list[str]:
    """Return the file of each of its databases, which is "" for one in memory."""
    return [file for _, name, file in _query(connection, "PRAGMA database_list") if name != "temp"]


def _contents_of_sqlite(connection: Any) -> str | None:
    """What has been committed to a file is the same for every process, so it is not here."""
    tables = _query(connection, "SELECT sql FROM sqlite_temp_master")
    if not all(_files_of_sqlite(connection)):
        tables += _query(connection, "SELECT sql FROM sqlite_master")
    if not tables and not connection.in_transaction:
        return None
    return summarize([tables, connection.total_changes]).digest
