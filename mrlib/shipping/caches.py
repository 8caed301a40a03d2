"""What a function that functools.cache has wrapped remembers.

That is part of the program's state: after `get_settings().limit = 5`, the limit is nowhere
else.  Python has no way to list a cache or to fill one, so here are both.
"""

import functools
import gc
from collections import deque
from collections.abc import Callable
from typing import Any

from mrlib.base.errors import MapReduceError

# Its arguments, its keywords and its result.  Pickle does plain tuples many times faster.
Call = tuple[tuple[Any, ...], tuple[tuple[str, Any], ...], Any]


def calls_in(cached: Any) -> list[Call]:
    size = cached.cache_info().currsize
    if size == 0:
        return []
    is_typed = cached.cache_parameters()["typed"]
    calls = []
    for key in _keys_in(cached, size):
        arguments, keywords = _arguments_in(key, is_typed)
        result = cached(*arguments, **keywords)
        calls.append((arguments, tuple(keywords.items()), result))
    return calls


def _keys_in(cached: Any, size: int) -> list[Any]:
    """The garbage collector can tell what an object holds.  The last such dict is the cache."""
    for held in reversed(gc.get_referents(cached)):
        if type(held) is dict and held is not vars(cached) and len(held) == size:
            return list(held)
    raise MapReduceError(f"The cache of {cached.__name__} cannot be read, or a thread is using it.")


def _arguments_in(key: Any, is_typed: bool) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The key of f(1, b=2) is (1, MARK, "b", 2).  If it is typed, then (int, int) follow."""
    parts = key if type(key) is tuple else (key,)
    marks = [index for index, part in enumerate(parts) if part is _MARK]
    if not marks:
        count = len(parts) // 2 if is_typed else len(parts)
        return parts[:count], {}
    arguments, rest = parts[: marks[0]], parts[marks[0] + 1 :]
    if is_typed:
        keyword_count = (len(rest) - len(arguments)) // 3  # Each has a name, a value and a type.
        rest = rest[: 2 * keyword_count]
    return arguments, dict(zip(rest[::2], rest[1::2], strict=True))


def _find_the_mark() -> Any:
    cached: Any = functools.cache(dict)
    cached(name="value")
    [(mark, _name, _value)] = _keys_in(cached, 1)
    return mark


_MARK = _find_the_mark()


def make_cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    """In a worker: wrap a function as functools.lru_cache does, but so that fill() can work."""
    waiting: deque[Any] = deque()

    def call(*arguments: Any, **keywords: Any) -> Any:
        return waiting.popleft() if waiting else function(*arguments, **keywords)

    cached: Any = functools.lru_cache(**parameters)(call)
    functools.update_wrapper(cached, function)
    cached._waiting_results = waiting
    return cached


def fill(cached: Any, state: tuple[dict[str, Any], list[Call]]) -> None:
    """Give it the master's attributes.  Then make the master's calls, with their results."""
    attributes, calls = state
    waiting = vars(cached).pop("_waiting_results")
    vars(cached).update(attributes)
    for arguments, keywords, result in calls:
        waiting.append(result)
        cached(*arguments, **dict(keywords))
        waiting.clear()


def attributes_of(cached: Any) -> dict[str, Any]:
    """Return those that the program has given it."""
    its_own = "cache_parameters", "__wrapped__", "__annotate__", *functools.WRAPPER_ASSIGNMENTS
    return {name: value for name, value in vars(cached).items() if name not in its_own}
