"""ENGINE cannot be handed"""

import sqlalchemy
from harness import compare

from mapreduce import Mapper

ENGINE = sqlalchemy.create_engine("sqlite://")


class Job(Mapper):
    def map(self, key, value):
        yield key, sqlalchemy.inspect(ENGINE).get_table_names()


if __name__ == "__main__":
    with ENGINE.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE rates (n)")
    compare(Job)
