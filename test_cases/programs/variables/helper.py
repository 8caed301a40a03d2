"""A module of the user's, beside the program."""

import functools
import sqlite3
from types import SimpleNamespace

LIMIT = 1
TABLE = {number: str(number) for number in range(100_000)}
DB = sqlite3.connect("first.db")


def fetch():
    return 1


@functools.cache
def get_settings(name="usual", *, strict=False):
    return SimpleNamespace(limit=1)


class Wrapper:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)
