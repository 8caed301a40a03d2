"""An application that is made of plain functions.

They are simpler than a class's methods: a reducer is not told its key, and returns one
value.  start() wraps each function, so that a task sees the usual methods.
"""

import ast
import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from types import CodeType
from typing import Any, NamedTuple

from mrlib.application import contracts
from mrlib.application.methods import Methods, TaskContext
from mrlib.base.errors import ApplicationError, ContractError
from mrlib.base.kinds import Phase
from mrlib.base.records import Pair
from mrlib.base.wording import brief

_ARGUMENTS = {"mapper": ("chunk", "doc_id"), "reducer": ("values",), "combiner": ("values",)}


class Functions(NamedTuple):
    """mapper(chunk, doc_id) -> pairs, reducer(values) -> value and combiner(values) -> value."""

    mapper: Callable[[Any, Any], Any]
    reducer: Callable[[Any], Any] | None
    combiner: Callable[[Any], Any] | None

    def checked(self) -> "Functions":
        """Refuse a function of the wrong shape, before any worker is launched."""
        _check_arguments("mapper", self.mapper)
        for role, function in ("reducer", self.reducer), ("combiner", self.combiner):
            if function is not None:
                _check_arguments(role, function)
                if inspect.isgeneratorfunction(function):
                    raise ApplicationError(f"The {role} must return one value, not yield.")
        return self

    @property
    def name(self) -> str:
        return str(getattr(self.mapper, "__name__", "functions"))

    def defines(self, method: str) -> bool:
        functions = {"map": self.mapper, "reduce": self.reducer, "combine": self.combiner}
        return functions.get(method) is not None

    def code(self, phase: Phase) -> Sequence[Any]:
        if phase == Phase.MAP:
            return [self.mapper, self.combiner]
        return [self.reducer]

    def start(self, context: TaskContext) -> Methods:
        mapper = contracts.giving_pairs(self.mapper)
        methods = Methods(map=lambda doc_id, chunk: mapper(chunk, doc_id))
        if self.reducer is not None:
            methods = methods._replace(reduce=_keeping_the_key(self.reducer))
        if self.combiner is not None:
            combine = contracts.combining(_keeping_the_key(self.combiner), context.progress)
            methods = methods._replace(combine=combine)
        return methods


def _keeping_the_key(function: Callable[[Any], Any]) -> Callable[[Any, Any], Iterable[Pair]]:
    """Make function(values) into a method(key, values) that gives one pair."""

    def method(key: Any, values: Any) -> Iterable[Pair]:
        value = function(values)
        if value is None and inspect.isfunction(function) and _has_no_return(function.__code__):
            raise ContractError(
                f"{function.__name__} has no `return`. Return the key's result, or if the key "
                "should have none, write `return None`."
            )
        return [(key, value)]

    return method


def _check_arguments(role: str, function: Any) -> None:
    arguments = _ARGUMENTS[role]
    if not contracts.accepts(function, arguments):
        raise ApplicationError(
            f"The {role} is called as {role}({', '.join(arguments)}), "
            f"which {brief(function)} does not accept."
        )


@cache
def _has_no_return(code: CodeType) -> bool:
    """A bare `return` and the end of a function compile alike, so this asks its syntax tree."""
    if code.co_name == "<lambda>":
        return False
    try:
        source = inspect.getsource(code)
        tree = ast.parse(f"if True:\n{source}" if source[0].isspace() else source)
    except (OSError, SyntaxError):  # It has no source, as under `python -c`.
        return False
    return not any(isinstance(node, ast.Return) for node in ast.walk(tree))
