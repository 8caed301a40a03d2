"""A large cache that the job does not use is not even read, which would count as hits."""

import functools

from harness import compare

from mapreduce import Mapper


@functools.cache
def square(number):
    return number * number


class Job(Mapper):
    def map(self, key, value):
        yield key, value


if __name__ == "__main__":
    for number in range(12_000):
        square(number)
    compare(Job)
    assert square.cache_info().hits == 0
