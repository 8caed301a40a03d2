"""Cached connections, which the main block has used."""

import functools
import sqlite3

from harness import compare

from mapreduce import Mapper


class Store:
    @functools.cached_property
    def db(self):
        return sqlite3.connect(":memory:")


@functools.cache
def db():
    return sqlite3.connect(":memory:")


STORE = Store()


class Job(Mapper):
    def map(self, key, value):
        yield key, [each.execute("SELECT 7").fetchone() for each in (db(), STORE.db)]


if __name__ == "__main__":
    db(), STORE.db
    compare(Job)
