"""Holding the user's methods to their word: what they accept, and what they may give.

Whatever can be decided from a function itself is decided once, as a task starts.
So the usual method, a generator, is then called with nothing around it.
"""

import dis
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from types import CodeType, GeneratorType
from typing import Any

from mrlib.application.methods import TaskContext
from mrlib.base.errors import ContractError, brief
from mrlib.base.progress import Progress
from mrlib.base.records import Group, Pair
from mrlib.data.values import as_pair, capture

_COMPUTED = object()  # in returns(), a value that is not known until the function runs


def accepts(function: Any, arguments: Sequence[str]) -> bool:
    """Tell whether a function can be called with this many positional arguments."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(*arguments)
    except ValueError:
        pass  # some builtins have no signature
    except TypeError:
        return False
    return True


@cache
def returns(code: CodeType) -> list[Any]:
    """List what a function's returns give: each a constant, or else _COMPUTED.

    It reads the compiled code, since a function's source may not be at hand.
    """
    found = []
    constant = _COMPUTED  # what the instruction before this one loaded
    for instruction in dis.get_instructions(code):
        if instruction.is_jump_target:  # It may be reached from elsewhere, with another value.
            constant = _COMPUTED
        if instruction.opname == "RETURN_CONST":
            found.append(instruction.argval)
        elif instruction.opname == "RETURN_VALUE":
            found.append(constant)
        loads_constant = instruction.opname in ("LOAD_CONST", "LOAD_SMALL_INT")
        constant = instruction.argval if loads_constant else _COMPUTED
    return found


@cache
def _may_return_pairs(code: CodeType) -> bool:
    """Tell whether a generator has a return that is more than an early exit."""
    return any(value is _COMPUTED or isinstance(value, tuple) for value in returns(code))


def giving_pairs(
    function: Callable[..., Any], context: TaskContext
) -> Callable[..., Iterable[Pair]]:
    """Return a function whose result is sure to be an iterable that was meant as pairs."""
    code = getattr(function, "__code__", None)
    if code and inspect.isgeneratorfunction(function) and not _may_return_pairs(code):
        return function

    def pairs_in(result: Any) -> Iterable[Pair]:
        # This runs for every record, so the usual cases come first.
        if result is None:
            return ()
        if type(result) is list:
            return result
        if type(result) is GeneratorType and _may_return_pairs(result.gi_code):
            return and_its_return(result)
        if isinstance(result, tuple):
            # Unless it holds only pairs, it is from `return key, value`, and is refused below.
            if all(isinstance(item, tuple | list) and len(item) == 2 for item in result):
                if len(result) == 2:
                    context.warn("two pairs", _two_readings(result, context.progress))
                return result
        elif isinstance(result, Iterable) and not isinstance(result, str | bytes | Mapping):
            return result
        raise ContractError(
            f"It returned {brief(result)} where a list of (key, value) pairs was expected. "
            "Write `yield key, value`, or `return [(key, value)]`."
        )

    def and_its_return(generator: Any) -> Iterator[Pair]:
        result = yield from generator  # which a `for` loop would throw away
        if not isinstance(result, int | float | str):
            yield from pairs_in(result)
        elif result and result is not True:  # `return 0` and `return True` are early exits
            problem = f"{context.progress.method} yields, and also returned {brief(result)}"
            context.warn(
                "return", f"{problem}, which is no pair and is left out. Yield it instead."
            )

    return lambda *arguments: pairs_in(function(*arguments))


def _two_readings(result: tuple[Any, ...], progress: Progress) -> str:
    first, second = (brief(item, 60) for item in result)
    return (
        f"{progress.method} returned {first}, {second}, which is taken as two pairs. If you meant "
        f"one pair, with the key {first} and the value {second}, write `yield {first}, {second}`. "
        f"If you meant two, write `return [{first}, {second}]`."
    )


def combining(
    combine: Callable[[Any, Any], Iterable[Pair]], progress: Progress
) -> Callable[[Iterable[Group]], Iterator[Group]]:
    """Apply a combine(key, values) to each of many groups."""

    def combined(groups: Iterable[Group]) -> Iterator[Group]:
        for key, values in progress.each("combine", groups):
            progress.pairs = combine(key, values)  # so that an error can show its last `yield`
            kept = []
            for new_key, value in map(as_pair, progress.pairs):
                if new_key != key:
                    raise ContractError(
                        f"It was given the key {brief(key)} and produced the key "
                        f"{brief(new_key)}. A combiner must keep its key."
                    )
                copy, _ = capture(value)  # The combiner may go on changing its own.
                kept.append(copy)
            if kept:
                yield key, kept

    return combined


def partitioning(
    partition: Callable[[Any, int], Any], progress: Progress
) -> Callable[[Iterable[Group], int], Iterator[tuple[int, Group]]]:
    """Apply a partition(key, regions) to each of many groups."""

    def partitioned(groups: Iterable[Group], regions: int) -> Iterator[tuple[int, Group]]:
        for group in progress.each("partition", groups):
            key, _ = group
            region = partition(key, regions)
            is_integer = hasattr(region, "__index__")  # NumPy's too
            if not is_integer or not 0 <= region < regions:
                raise ContractError(
                    f"It returned {brief(region)}, but a region is an int from 0 to {regions - 1}."
                )
            yield int(region), group

    return partitioned
