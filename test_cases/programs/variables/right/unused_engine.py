"""The job is the first to use an engine."""

import sqlalchemy
from harness import compare

from mapreduce import Mapper

ENGINE = sqlalchemy.create_engine("sqlite:///users.db")


class Job(Mapper):
    def map(self, key, value):
        with ENGINE.connect() as connection:
            yield key, connection.scalar(sqlalchemy.text("SELECT 7"))


if __name__ == "__main__":
    compare(Job)
