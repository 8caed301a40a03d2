"""An application that is made of classes: a Mapper and a Reducer, which may be one.

The master checks the classes' shape, so that a misnamed method is an error at once and
not a wrong answer later.  Then each task makes instances of its own, and calls their
methods through contracts.py.
"""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

from mrlib.application import contracts
from mrlib.application.inspecting import is_class
from mrlib.application.methods import METHODS, Methods, TaskContext
from mrlib.base.api import Mapper, Reducer
from mrlib.base.errors import ApplicationError
from mrlib.base.kinds import Phase
from mrlib.base.wording import brief

# What each method is given, after self.  The before_ and after_ hooks are given nothing.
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
    "Map": "map",
    "Reduce": "reduce",
    "Combine": "combine",
    "Partition": "partition",
}


def is_subclass(item: object, base: Any) -> bool:
    """As issubclass(), but for an item that may be no class at all."""
    return is_class(item) and issubclass(item, base)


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
        classes = cls(mapper, reducer or mapper).checked()
        if not classes.defines("map"):
            raise ApplicationError(f"{mapper.__name__} needs a method map(self, key, value).")
        return classes

    def checked(self) -> "Classes":
        """Refuse methods that would never be called, or could not be."""
        for cls in self.mapper, self.reducer:
            self._check_names(cls)
            for hook in "before_map", "before_reduce":
                if inspect.isgeneratorfunction(getattr(cls, hook, None)):
                    raise ApplicationError(f"{hook} cannot yield. Only the after_ hooks can.")
        for name in METHODS[Phase.MAP] + METHODS[Phase.REDUCE]:
            self._check_arguments(name)
        if issubclass(self.reducer, Reducer) and not self.defines("reduce"):
            raise ApplicationError(
                f"{self.reducer.__name__} is a Reducer, so it needs reduce(self, key, values)."
            )
        return self

    def _check_names(self, cls: type) -> None:
        for wrong, right in _MISNOMERS.items():
            if inspect.isfunction(getattr(cls, wrong, None)) and not self.defines(right):
                raise ApplicationError(
                    f"{cls.__name__} has a method {wrong}, which would never be called. "
                    f"Name it {right}."
                )

    def _check_arguments(self, name: str) -> None:
        # Unlike getattr(), this does not make a staticmethod look like a method with no self.
        method = inspect.getattr_static(self._owner(name), name, None)
        arguments = ["self", *_ARGUMENTS.get(name, ())]
        if inspect.isfunction(method) and not contracts.accepts(method, arguments):
            raise ApplicationError(
                f"{method.__qualname__}{inspect.signature(method)} is called as "
                f"{name}({', '.join(arguments)}). Give it those arguments."
            )

    def _owner(self, method: str) -> type | None:
        """Return the class that has a method.  Either may: `combine` is often the reducer's."""
        if method in METHODS[Phase.MAP]:
            candidates = [self.mapper, self.reducer]
        elif _has(self.mapper, "reduce") and _has(self.reducer, "reduce"):
            candidates = [self.reducer]  # The mapper's own is replaced, and its hooks go with it.
        else:
            candidates = [self.reducer, self.mapper]
        for cls in candidates:
            if _has(cls, method):
                return cls
        return None

    @property
    def name(self) -> str:
        return self.mapper.__name__

    def defines(self, method: str) -> bool:
        return self._owner(method) is not None

    def code(self, phase: Phase) -> Sequence[tuple[type, str]]:
        usual = self.mapper if phase == Phase.MAP else self.reducer
        return [(self._owner(name) or usual, name) for name in METHODS[phase]]

    def start(self, context: TaskContext) -> Methods:
        instances: dict[type, Any] = {}
        methods: dict[str, Any] = {}
        for name in METHODS[context.phase]:
            owner = self._owner(name)
            if owner is None:
                continue
            if owner not in instances:
                instances[owner] = _new_instance(owner, context)
            method = getattr(instances[owner], name)
            methods[name] = _adapted(name, method, context)
            if name == "partition":
                methods["region_of"] = method
        return Methods(**methods)


def _has(cls: type, method: str) -> bool:
    placeholders = None, Mapper.map, Reducer.reduce
    return getattr(cls, method, None) not in placeholders


def _new_instance(cls: type, context: TaskContext) -> Any:
    """Do what cls() does in two steps, so that __init__ can use self.params and self.count."""
    instance: Any = object.__new__(cls)
    vars(instance).update(params=_Params(context.params), _mapreduce_counters=context.counters)
    instance.__init__()
    return instance


def _adapted(name: str, method: Any, context: TaskContext) -> Any:
    """Return one of the user's methods in the form that Methods holds."""
    if name in ("before_map", "before_reduce"):
        return method
    if name == "partition":
        return contracts.partitioning(method, context.progress)
    method = contracts.giving_pairs(method)
    if name == "combine":
        return contracts.combining(method, context.progress)
    return method


class _Params(dict[str, Any]):
    """self.params: a dict whose KeyError says what to do."""

    def __missing__(self, name: str) -> Any:
        raise KeyError(
            f"There is no parameter {name}. Set param.{name} in the config, or pass "
            "params={...} from Python. If it is a counter of an earlier step, that step never "
            f"counted it: write self.params.get({name!r}, 0)."
        )
