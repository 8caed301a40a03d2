"""An application that is made of classes: a Mapper and a Reducer, which may be one."""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

from mrlib.application import contracts
from mrlib.application.methods import METHODS, Methods, TaskContext
from mrlib.base.api import Mapper, Reducer
from mrlib.base.errors import ApplicationError, brief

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


def is_subclass(item: object, base: Any) -> bool:
    return isinstance(item, type) and issubclass(item, base)


class Classes(NamedTuple):
    mapper: type
    reducer: type

    @classmethod
    def of(cls, mapper: Any, reducer: Any = None) -> "Classes":
        """Check the classes' shape.  With no reducer, the mapper's own reduce is used, if any."""
        if not is_subclass(mapper, Mapper):
            raise ApplicationError(f"{brief(mapper)} is not a subclass of Mapper.")
        if reducer is not None and not is_subclass(reducer, Reducer):
            raise ApplicationError(f"{brief(reducer)} is not a subclass of Reducer.")
        self = cls(mapper, reducer or mapper).checked()
        if not self.defines("map"):
            raise ApplicationError(f"{mapper.__name__} needs a method map(self, key, value).")
        return self

    def checked(self) -> "Classes":
        for owner in self:
            for wrong, right in _MISNOMERS.items():
                if inspect.isfunction(getattr(owner, wrong, None)) and not self.defines(right):
                    raise ApplicationError(
                        f"{owner.__name__} has a method {wrong}, which would never be called. "
                        f"Name it {right}."
                    )
            for hook in "before_map", "before_reduce":
                if inspect.isgeneratorfunction(getattr(owner, hook, None)):
                    raise ApplicationError(f"{hook} cannot yield. Only the after_ hooks can.")
        for name in METHODS["map"] + METHODS["reduce"]:
            method = inspect.getattr_static(self._owner(name), name, None)
            arguments = "self", *_ARGUMENTS.get(name, ())
            if inspect.isfunction(method) and not contracts.accepts(method, arguments):
                raise ApplicationError(
                    f"{method.__qualname__}{inspect.signature(method)} is called as "
                    f"{name}({', '.join(arguments)}). Give it those arguments."
                )
        if issubclass(self.reducer, Reducer) and not self.defines("reduce"):
            raise ApplicationError(
                f"{self.reducer.__name__} is a Reducer, so it needs reduce(self, key, values)."
            )
        return self

    def _owner(self, method: str) -> type | None:
        placeholders = None, Mapper.map, Reducer.reduce
        for owner in self if method in METHODS["map"] else reversed(self):
            if getattr(owner, method, None) not in placeholders:
                return owner
        return None

    @property
    def name(self) -> str:
        return self.mapper.__name__

    def defines(self, method: str) -> bool:
        return self._owner(method) is not None

    def code(self, phase: str) -> Sequence[tuple[type, str]]:
        usual = self.mapper if phase == "map" else self.reducer
        return [(self._owner(name) or usual, name) for name in METHODS[phase]]

    def start(self, context: TaskContext) -> Methods:
        instances: dict[type, Any] = {}
        methods: dict[str, Any] = {}
        for name in METHODS[context.phase]:
            if owner := self._owner(name):
                if owner not in instances:
                    # In two steps, so that __init__ can use self.params and self.count.
                    instance: Any = object.__new__(owner)
                    vars(instance).update(
                        params=_Params(context.params), _mapreduce_counters=context.counters
                    )
                    instance.__init__()
                    instances[owner] = instance
                methods[name] = _adapted(name, getattr(instances[owner], name), context)
        return Methods(**methods)


def _adapted(name: str, method: Any, context: TaskContext) -> Any:
    if name == "partition":
        return contracts.partitioning(method, context.progress)
    if name.startswith("before"):
        return method
    method = contracts.giving_pairs(method, context)
    return contracts.combining(method, context.progress) if name == "combine" else method


class _Params(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise KeyError(f"There is no parameter {name}. Set param.{name} in the config, or --param.")
