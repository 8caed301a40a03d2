"""Both classes have one name."""

import cloudpickle  # noqa: F401 (without it, the job is refused)
from harness import compare

from mapreduce import Mapper


def make(number):
    class Rule:
        limit = number

    return Rule


RULE = make(1)


class Job(Mapper):
    def map(self, key, value):
        yield key, RULE.limit


if __name__ == "__main__":
    RULE = make(2)
    compare(Job)
