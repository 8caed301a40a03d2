"""A named tuple is compared with `is`."""

from collections import namedtuple

from harness import compare

from mapreduce import Mapper

Row = namedtuple("Row", "n")
UNKNOWN = Row(0)
TABLE = {}


class Job(Mapper):
    def map(self, key, value):
        yield key, TABLE[0] is UNKNOWN


if __name__ == "__main__":
    TABLE[0] = UNKNOWN
    compare(Job)
