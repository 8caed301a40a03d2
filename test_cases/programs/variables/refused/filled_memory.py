"""DB cannot be handed"""

import sqlite3

from harness import compare

from mapreduce import Mapper

DB = sqlite3.connect(":memory:")
DB.execute("CREATE TABLE rates (n)")


class Job(Mapper):
    def map(self, key, value):
        yield key, DB.execute("SELECT * FROM rates").fetchall()


if __name__ == "__main__":
    DB.execute("INSERT INTO rates VALUES (5)")
    DB.commit()
    compare(Job)
