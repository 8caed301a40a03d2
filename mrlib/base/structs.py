"""Records as structs: the plain dicts and lists that XML-RPC and JSON can carry.

Inside a process we pass records, whose fields have names and types.  At its edge,
to_struct() takes a record apart, and from_struct() builds it again by its types:

    a dataclass    <-->  a dict, without the fields that are None
    a NamedTuple   <-->  a list
    an enum        <-->  its value
"""

from dataclasses import is_dataclass
from enum import Enum
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

T = TypeVar("T")


def to_struct(value: Any) -> Any:
    if is_dataclass(value):
        value = {name: item for name, item in vars(value).items() if item is not None}
    if isinstance(value, dict):
        return {name: to_struct(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_struct(item) for item in value]
    if isinstance(value, Enum):
        return value.value
    return value


def from_struct(record: type[T], struct: Any) -> T:
    """Build a record.  A field that it does not have is passed over."""
    types = record.__annotations__
    if not isinstance(struct, dict):
        struct = dict(zip(types, struct, strict=True))
    fields = {name: _as_type(types[name], struct[name]) for name in types if name in struct}
    return record(**fields)


def _as_type(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    if get_origin(kind) is UnionType:  # which is always `X | None`
        return _as_type(get_args(kind)[0], value)
    if get_origin(kind) is list:
        [kind_of_item] = get_args(kind)
        return [_as_type(kind_of_item, item) for item in value]
    if get_origin(kind) is dict:
        _, kind_of_item = get_args(kind)
        return {name: _as_type(kind_of_item, item) for name, item in value.items()}
    if isinstance(kind, type(Enum)):
        return kind(value)
    is_record = is_dataclass(kind) or hasattr(kind, "_fields")
    return from_struct(kind, value) if is_record else value
