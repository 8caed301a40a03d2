"""The job does not name these, and they look like the notes that a library keeps in a class."""

from collections import Counter
from decimal import Decimal

from harness import compare

from mapreduce import Mapper


class Words:
    spam = Counter()
    _limit = 1


class Job(Mapper):
    def map(self, key, value):
        yield key, [getattr(Words, name.lower(), None) for name in ("SPAM", "_LIMIT", "RATE")]


if __name__ == "__main__":
    Words.spam.update(["win", "win"])
    setattr(Words, "RATE".lower(), Decimal("0.2"))
    setattr(Words, "_LIMIT".lower(), 7)
    compare(Job)
