"""An application that is made of plain functions."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from mrlib.application import contracts
from mrlib.application.methods import Methods, TaskContext
from mrlib.base.errors import ApplicationError, brief, warn

_ARGUMENTS = {"mapper": ("text", "doc_id"), "reducer": ("values",), "combiner": ("values",)}


class Functions(NamedTuple):
    """mapper(text, doc_id) -> pairs, reducer(values) -> value and combiner(values) -> value."""

    mapper: Callable[[Any, Any], Any]
    reducer: Callable[[Any], Any] | None
    combiner: Callable[[Any], Any] | None

    def checked(self) -> "Functions":
        for role, function in self._asdict().items():
            if function is None and role != "mapper":
                continue
            if not contracts.accepts(function, _ARGUMENTS[role]):
                raise ApplicationError(
                    f"The {role} is called as {role}({', '.join(_ARGUMENTS[role])}), "
                    f"which {brief(function)} does not accept."
                )
            if role != "mapper" and inspect.isgeneratorfunction(function):
                raise ApplicationError(f"The {role} must return one value, not yield.")
            if role != "mapper" and _has_no_return(function):
                warn(
                    f"the {role} {function.__name__} has no `return`, so it gives None for every "
                    "key. If that is what you want, write `return None`."
                )
        return self

    @property
    def name(self) -> str:
        return str(getattr(self.mapper, "__name__", "functions"))

    def defines(self, method: str) -> bool:
        functions = {"map": self.mapper, "reduce": self.reducer, "combine": self.combiner}
        return functions.get(method) is not None

    def code(self, phase: str) -> Sequence[Any]:
        return [self.mapper, self.combiner] if phase == "map" else [self.reducer]

    def start(self, context: TaskContext) -> Methods:
        mapper = contracts.giving_pairs(self.mapper, context)
        methods = Methods(map=lambda doc_id, text: mapper(text, doc_id))
        if reducer := self.reducer:
            methods = methods._replace(reduce=lambda key, values: [(key, reducer(values))])
        if combiner := self.combiner:
            combine = contracts.combining(lambda key, v: [(key, combiner(v))], context.progress)
            methods = methods._replace(combine=combine)
        return methods


def _has_no_return(function: Any) -> bool:
    if not inspect.isfunction(function) or function.__name__ == "<lambda>":
        return False
    results = contracts.returns(function.__code__)
    if not results or any(result is not None for result in results):
        return False
    with suppress(OSError):  # the compiled code cannot tell `return None` from nothing
        return "return None" not in inspect.getsource(function)
    return True
