"""A function that is found by a computed name uses a large table of the main block's."""

from harness import compare

from mapreduce import Mapper

TABLE = {}


def handle_a(value):
    return TABLE[value]


class Job(Mapper):
    def map(self, key, value):
        yield key, globals()["handle_" + "A".lower()](value)


if __name__ == "__main__":
    TABLE = {number: -number for number in range(100_000)}
    compare(Job)
