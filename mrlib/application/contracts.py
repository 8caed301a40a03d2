"""Holding the user's methods to their word: what they accept, and what they may give.

Whatever can be decided from a function itself is decided once, as a task starts.
So the usual method, a generator, is then called with nothing around it.
"""

import dis
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from types import CodeType, GeneratorType
from typing import Any

from mrlib.base.errors import ContractError
from mrlib.base.progress import Progress
from mrlib.base.records import Group, Pair
from mrlib.base.wording import brief
from mrlib.shuffle.values import as_pair, capture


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
def _may_return_pairs(code: CodeType) -> bool:
    """Tell whether a generator has a return that is more than an early exit, such as `return 0`."""
    for before, instruction in pairwise(dis.get_instructions(code)):
        if instruction.opname == "RETURN_CONST" and isinstance(instruction.argval, tuple):
            return True
        if instruction.opname == "RETURN_VALUE":
            is_constant = before.opname in ("LOAD_CONST", "LOAD_SMALL_INT")
            if instruction.is_jump_target:  # It may be reached from elsewhere, with another value.
                return True
            if not is_constant or isinstance(before.argval, tuple):
                return True
    return False


def giving_pairs(function: Callable[..., Any]) -> Callable[..., Iterable[Pair]]:
    """Return a function whose result is sure to be an iterable that was meant as pairs."""
    code = getattr(function, "__code__", None)
    if code and inspect.isgeneratorfunction(function) and not _may_return_pairs(code):
        return function

    def checked(*arguments: Any) -> Iterable[Pair]:
        return _pairs_in(function(*arguments))

    return checked


def _pairs_in(result: Any) -> Iterable[Pair]:
    # This runs for every record, so the usual cases come first.
    if result is None:
        return ()
    if type(result) is list:
        return result
    if type(result) is GeneratorType and _may_return_pairs(result.gi_code):
        return _and_its_return(result)
    if isinstance(result, tuple):
        if not all(map(_is_a_pair, result)):  # It is from `return key, value`.
            raise _not_pairs(result)
        if len(result) == 2:
            raise _two_readings(result)
        return result
    if not isinstance(result, Iterable) or isinstance(result, str | bytes | Mapping):
        raise _not_pairs(result)
    return result


def _and_its_return(generator: Any) -> Iterator[Pair]:
    result = yield from generator  # which a `for` loop would throw away
    if not isinstance(result, int | float | str):
        yield from _pairs_in(result)
    elif result and result is not True:  # `return 0` and `return True` are early exits
        raise ContractError(
            f"It yields, and also returned {brief(result)}, which is no pair. To put that in "
            "the answer, yield it with a key. To leave it out, write a bare `return`."
        )


def _not_pairs(result: Any) -> ContractError:
    return ContractError(
        f"It returned {brief(result)} where a list of (key, value) pairs was expected. "
        "Write `yield key, value`, or `return [(key, value)]`."
    )


def _is_a_pair(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2


def _two_readings(result: tuple[Any, ...]) -> ContractError:
    first, second = (brief(item, 60) for item in result)
    return ContractError(
        f"It returned {first}, {second}, which may be one pair or two. For one, with the key "
        f"{first} and the value {second}, write `yield {first}, {second}`. "
        f"For two, return a list: `return [{first}, {second}]`."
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
