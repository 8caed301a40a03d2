"""The job does not name these, and they look like the notes that a library keeps in a class."""

from collections import Counter

from harness import compare

from mapreduce import Mapper


class Words:
    spam = Counter()
    _limit = 1

    @classmethod
    def train(cls):
        cls._trained = True


class Job(Mapper):
    def map(self, key, value):
        yield key, [getattr(Words, name.lower(), None) for name in ("SPAM", "_LIMIT", "_TRAINED")]


if __name__ == "__main__":
    Words.spam.update(["win", "win"])
    Words.train()
    setattr(Words, "_LIMIT".lower(), 7)
    compare(Job)
