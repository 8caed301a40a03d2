"""A module that only `map` imports."""

from helper import LIMIT


def limit():
    return LIMIT
