"""The main block commits to a database file, through a cursor of the top level."""

import sqlite3

from harness import compare

from mapreduce import Mapper

DB = sqlite3.connect("rates.db")
CURSOR = DB.cursor()


class Job(Mapper):
    def map(self, key, value):
        yield key, CURSOR.execute("SELECT * FROM rates").fetchall()


if __name__ == "__main__":
    CURSOR.execute("CREATE TABLE rates (n)")
    CURSOR.execute("INSERT INTO rates VALUES (5)")
    DB.commit()
    compare(Job)
