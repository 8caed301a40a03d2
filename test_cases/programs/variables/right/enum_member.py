"""An enum's member has an attribute."""

import enum

from harness import compare

from mapreduce import Mapper


class Size(enum.Enum):
    BIG = 1


Size.BIG.weight = 1


class Job(Mapper):
    def map(self, key, value):
        yield key, Size.BIG.weight


if __name__ == "__main__":
    Size.BIG.weight = 5
    compare(Job)
