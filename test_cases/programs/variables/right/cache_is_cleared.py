"""The import has cached a connection, by a path that the main block changes."""

import functools
import sqlite3

from harness import compare

from mapreduce import Mapper

PATH = "first.db"


@functools.cache
def db():
    return sqlite3.connect(PATH)


db()


class Job(Mapper):
    def map(self, key, value):
        yield key, db().execute("PRAGMA database_list").fetchone()


if __name__ == "__main__":
    PATH = "second.db"
    db.cache_clear()
    db()
    compare(Job)
