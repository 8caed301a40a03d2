"""Handing the master's variables to a worker, so that a job sees them as they are at its launch.

A worker imports the user's files, so it starts with the values that an import gives.  The main
block may have changed some since.  So the master sends a digest and a pickle of each, and a
worker whose own value has another digest takes the master's.

Two variables may share an object, as after `lookup = TABLE.get`.  Those form one *group*, which
is compared and replaced as a whole, so that they still share it afterwards.
"""

import sys
from collections.abc import Callable, Mapping
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from mrlib.application.inspecting import LRU_CACHE, is_library, look_up
from mrlib.base.errors import ApplicationError
from mrlib.shipping.digests import summarize
from mrlib.shipping.reach import Found, Variable

# The modules of the library's containers.  Its other objects are such as a client or a pool.
_CONTAINERS = "builtins", "collections", "types", "argparse", "functools"


class Group(NamedTuple):
    variables: list[Variable]
    digest: str
    offset: int = 0  # of the pickle of its values, in the shipment's file
    problem: str = ""  # why there is no such pickle


def groups_of(found: Mapping[Variable, Found]) -> list[Group]:
    """In the master: divide the variables that a job uses into groups."""
    sharing: list[list[Variable]] = []
    for variable, (value, summary) in found.items():
        if summary.has_resource and not _is_data(value):
            continue  # It is a connection, or the like.  Each worker uses its own.
        members = [variable]
        for others in list(sharing):
            if any(_share_an_object(found[variable], found[other]) for other in others):
                sharing.remove(others)
                members = others + members
        sharing.append(members)

    groups = []
    for members in sharing:
        summary = found[members[0]].summary
        if len(members) > 1:
            summary = summarize([found[variable].value for variable in members])
        groups.append(Group(members, summary.digest))
    return groups


def _share_an_object(first: Found, second: Found) -> bool:
    return not first.summary.changeable.keys().isdisjoint(second.summary.changeable.keys())


def _is_data(value: Any) -> bool:
    if isinstance(value, MethodType):
        return _is_data(value.__self__)
    if isinstance(value, FunctionType):
        return not is_library(value.__globals__.get("__name__"))
    module = type(value).__module__
    if module == "builtins":  # which also has generators, and the methods of a connection
        return isinstance(value, list | tuple | dict | set | frozenset)
    return module in _CONTAINERS or not is_library(module)


def hand_over(groups: list[Group], load: Callable[[int], list[Any]]) -> None:
    """In a worker: give the variables the master's values, unless they have those."""
    differing = [group for group in groups if not _is_the_same_here(group)]
    for group in differing:
        _replace(group, load)
    if differing:  # The import may have filled a cache from the values that are gone.
        for group in groups:
            for value in map(value_of, group.variables):
                if isinstance(value, LRU_CACHE):
                    value.cache_clear()


def _is_the_same_here(group: Group) -> bool:
    try:
        own_values = [value_of(variable) for variable in group.variables]
    except KeyError:  # Only the main block sets it.
        return False
    return summarize(own_values).digest == group.digest


def _replace(group: Group, load: Callable[[int], list[Any]]) -> None:
    if group.problem:
        raise ApplicationError(
            f"{' and '.join(map(str, group.variables))} cannot travel to a worker: "
            f"{group.problem}. A worker's own import does not give the same value. Keep "
            "what cannot be pickled, such as a connection, in a variable of its own, and make "
            "it at the top level or in before_map."
        )
    for variable, value in zip(group.variables, load(group.offset), strict=True):
        owner, name = _place_of(variable)
        if isinstance(owner, type):
            setattr(owner, name, value)
        else:
            vars(owner)[name] = value


def value_of(variable: Variable) -> Any:
    owner, name = _place_of(variable)
    return vars(owner)[name]


def _place_of(variable: Variable) -> tuple[Any, str]:
    """Return the module or the class that has a variable, and its name there."""
    cls, _, name = variable.name.rpartition(".")
    owner = look_up(variable.module, cls) if cls else sys.modules[variable.module]
    return owner, name
