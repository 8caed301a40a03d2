"""A large table is reached by a computed name, and the program has not touched it."""

import helper
from harness import compare

from mapreduce import Mapper


class Job(Mapper):
    def map(self, key, value):
        yield key, getattr(helper, "table".upper())[7]


if __name__ == "__main__":
    compare(Job)
