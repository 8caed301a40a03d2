"""A function keeps its name, its hints and its attributes."""

import functools
import typing

from harness import compare


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


@logged
def double(number: int) -> int:
    """Twice."""
    return 2 * number


@functools.cache
def model():
    return 1


model.version = 3


def mapper(value, key):
    hints = typing.get_type_hints(double)
    yield key, (double.__name__, double.__doc__, hints, model.version, model.__name__)


if __name__ == "__main__":
    compare(mapper)
