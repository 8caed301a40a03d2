"""The job's own code opens a connection, and the main block has used that."""

import sqlite3

from harness import compare

from mapreduce import Mapper

DB = None


def seven():
    global DB
    DB = DB or sqlite3.connect(":memory:")
    return DB.execute("SELECT 7").fetchone()


class Job(Mapper):
    def map(self, key, value):
        yield key, seven()


if __name__ == "__main__":
    seven()
    compare(Job)
