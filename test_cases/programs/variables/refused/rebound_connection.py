"""helper.DB cannot be handed"""

import sqlite3

import helper
from harness import compare

from mapreduce import Mapper


class Job(Mapper):
    def map(self, key, value):
        yield key, helper.DB.execute("PRAGMA database_list").fetchone()


if __name__ == "__main__":
    vars(helper).update(DB=sqlite3.connect("second.db"))  # as monkeypatch does
    compare(Job)
