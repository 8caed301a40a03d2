"""One shape for every application, be it one class, two classes or plain functions.

A worker asks the application for the Steps of its phase and calls those.  A
wrapper changes a job's behaviour by replacing some of the steps, so the loops
that call them need no branches.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from mrlib.api import Mapper, Pair, Reducer
from mrlib.data.values import as_pair
from mrlib.errors import ApplicationError, ContractError, brief

if TYPE_CHECKING:
    from mrlib.context import Context

_METHODS = {
    "map": ("map", "combine", "partition", "before_map", "after_map"),
    "reduce": ("reduce", "before_reduce", "after_reduce"),
}

_ARGUMENTS = {
    "map": ("key", "value"),
    "combine": ("key", "values"),
    "partition": ("key", "regions"),
    "reduce": ("key", "values"),
}

# What other toolkits call our methods.
_MISNOMERS = {
    "mapper": "map",
    "reducer": "reduce",
    "combiner": "combine",
    "partitioner": "partition",
    "mapper_init": "before_map",
    "mapper_final": "after_map",
    "reducer_init": "before_reduce",
    "reducer_final": "after_reduce",
    **{name.title(): name for name in ("map", "reduce", "combine", "partition")},
}


def _no_pairs(*arguments: Any) -> Iterable[Pair]:
    return ()


def _unreduced(key: Any, values: Sequence[Any]) -> Iterator[Pair]:
    for value in values:
        yield key, value


@dataclass(frozen=True)
class Steps:
    """The functions that a task calls."""

    map: Callable[[Any, Any], Iterable[Pair]] = _no_pairs
    reduce: Callable[[Any, Sequence[Any]], Iterable[Pair]] = _unreduced
    combine: Callable[[Any, Sequence[Any]], Iterable[Pair]] | None = None
    partition: Callable[[Any, int], Any] | None = None
    before_map: Callable[[], object] = _no_pairs
    after_map: Callable[[], Iterable[Pair]] = _no_pairs
    before_reduce: Callable[[], object] = _no_pairs
    after_reduce: Callable[[], Iterable[Pair]] = _no_pairs


class Application(Protocol):
    def defines(self, step: str) -> bool:
        """Tell whether there is a step of this name."""

    def start(self, context: "Context") -> Steps:
        """Return the steps for one attempt."""


@dataclass(frozen=True)
class Classes:
    """A Mapper and a Reducer, which may be one class."""

    mapper: type
    reducer: type
    params: Mapping[str, Any]

    @classmethod
    def of(cls, mapper: Any, reducer: Any, params: Mapping[str, Any]) -> "Classes":
        """Check the classes' shape.  With no reducer, the mapper's own reduce is used, if any."""
        if not (isinstance(mapper, type) and issubclass(mapper, Mapper)):
            raise ApplicationError(f"{brief(mapper)} is not a subclass of Mapper.")
        if reducer is not None and not (isinstance(reducer, type) and issubclass(reducer, Reducer)):
            raise ApplicationError(f"{brief(reducer)} is not a subclass of Reducer.")
        self = cls(mapper, reducer or mapper, params)
        for owner in self.mapper, self.reducer:
            for wrong, right in _MISNOMERS.items():
                if inspect.isfunction(getattr(owner, wrong, None)) and not self.defines(right):
                    raise ApplicationError(
                        f"{owner.__name__} has a method {wrong}, which would never be called. "
                        f"Name it {right}."
                    )
            for hook in "before_map", "before_reduce":
                if inspect.isgeneratorfunction(getattr(owner, hook, None)):
                    raise ApplicationError(f"{hook} cannot yield. Only the after_ hooks can.")
        for step in _METHODS["map"] + _METHODS["reduce"]:
            method = inspect.getattr_static(self._owner(step), step, None)
            arguments = "self", *_ARGUMENTS.get(step, ())
            if inspect.isfunction(method) and not _accepts(method, arguments):
                raise ApplicationError(
                    f"{method.__qualname__}{inspect.signature(method)} is called as "
                    f"{step}({', '.join(arguments)}). Give it those arguments."
                )
        if not self.defines("map"):
            raise ApplicationError(f"{mapper.__name__} needs a method map(self, key, value).")
        if issubclass(self.reducer, Reducer) and not self.defines("reduce"):
            raise ApplicationError(
                f"{self.reducer.__name__} is a Reducer, so it needs reduce(self, key, values)."
            )
        return self

    def _owner(self, step: str) -> type | None:
        placeholders = None, Mapper.map, Reducer.reduce
        owners = [self.mapper, self.reducer]
        for owner in owners if step in _METHODS["map"] else reversed(owners):
            if getattr(owner, step, None) not in placeholders:
                return owner
        return None

    def defines(self, step: str) -> bool:
        return self._owner(step) is not None

    def start(self, context: "Context") -> Steps:
        instances: dict[type, Any] = {}
        steps = {}
        for step in _METHODS[context.phase]:
            if owner := self._owner(step):
                if owner not in instances:
                    # In two steps, so that __init__ can use self.params and self.count.
                    instance: Any = object.__new__(owner)
                    vars(instance).update(
                        params=_Params(self.params), _mapreduce_counters=context.counters
                    )
                    instance.__init__()
                    instances[owner] = instance
                method = getattr(instances[owner], step)
                gives_pairs = step != "partition" and not step.startswith("before")
                steps[step] = _giving_pairs(method) if gives_pairs else method
        return Steps(**steps)


@dataclass(frozen=True)
class Functions:
    """mapper(text, doc_id) -> pairs, reducer(values) -> value and combiner(values) -> value."""

    mapper: Callable[[Any, Any], Any]
    reducer: Callable[[Any], Any] | None
    combiner: Callable[[Any], Any] | None

    def __post_init__(self) -> None:
        roles = {"mapper": ("text", "doc_id"), "reducer": ("values",), "combiner": ("values",)}
        for role, arguments in roles.items():
            function = getattr(self, role)
            if function is None and role != "mapper":
                continue
            if not _accepts(function, arguments):
                raise ApplicationError(
                    f"The {role} is called as {role}({', '.join(arguments)}), "
                    f"which {brief(function)} does not accept."
                )
            if role != "mapper" and inspect.isgeneratorfunction(function):
                raise ApplicationError(f"The {role} must return one value, not yield.")

    def defines(self, step: str) -> bool:
        functions = {"map": self.mapper, "reduce": self.reducer, "combine": self.combiner}
        return functions.get(step) is not None

    def start(self, context: "Context") -> Steps:
        mapper, reducer, combiner = _giving_pairs(self.mapper), self.reducer, self.combiner
        return Steps(
            map=lambda doc_id, text: mapper(text, doc_id),
            reduce=(lambda key, values: [(key, reducer(values))]) if reducer else _unreduced,
            combine=(lambda key, values: [(key, combiner(values))]) if combiner else None,
        )


@dataclass(frozen=True)
class Wrapped:
    """An application whose steps go through a function."""

    application: Application
    wrapper: Callable[[Steps, "Context"], Steps]

    def defines(self, step: str) -> bool:
        return self.application.defines(step)

    def start(self, context: "Context") -> Steps:
        return self.wrapper(self.application.start(context), context)


class _Params(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise KeyError(f"There is no parameter {name}. Set param.{name} in the config, or --param.")


def _accepts(function: Any, arguments: Sequence[str]) -> bool:
    try:
        inspect.signature(function, follow_wrapped=False).bind(*arguments)
    except ValueError:
        pass  # some builtins have no signature
    except TypeError:
        return False
    return True


def _giving_pairs(function: Callable[..., Any]) -> Callable[..., Iterable[Pair]]:
    """Return a function whose result is sure to be an iterable that was meant as pairs."""
    if inspect.isgeneratorfunction(function):
        return function

    def call(*arguments: Any) -> Iterable[Pair]:
        result = function(*arguments)
        if result is None:
            return ()
        if type(result) is list:
            return result
        if isinstance(result, tuple):  # probably `return key, value`
            try:
                return list(map(as_pair, result))
            except ContractError:
                pass
        elif isinstance(result, Iterable) and not isinstance(result, str | bytes | Mapping):
            return result
        raise ContractError(
            f"It returned {brief(result)} where a list of (key, value) pairs was expected. "
            "Write `yield key, value`, or `return [(key, value)]`."
        )

    return call
