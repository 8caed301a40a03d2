"""A large table shares a sentinel with another variable."""

from dataclasses import dataclass

from harness import compare

from mapreduce import Mapper


@dataclass
class Row:
    note: object


MISSING = object()
ROWS = [Row(MISSING) for _ in range(30_000)]


class Job(Mapper):
    def map(self, key, value):
        yield key, ROWS[value].note is MISSING


if __name__ == "__main__":
    ROWS[1].note = 5
    compare(Job)
