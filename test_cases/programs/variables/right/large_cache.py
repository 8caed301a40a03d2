"""What a cache remembers is the program's state, however much of it there is."""

import functools

from harness import compare

from mapreduce import Mapper

WORDS = []


@functools.cache
def number_of(word):
    WORDS.append(word)
    return len(WORDS)


class Job(Mapper):
    def map(self, key, value):
        yield key, number_of(f"word {value}")


if __name__ == "__main__":
    for number in range(12_000):
        number_of(f"word {number}")
    compare(Job)
