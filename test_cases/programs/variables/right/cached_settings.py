"""The main block changes what a cached function has returned."""

import helper
from harness import compare

from mapreduce import Mapper


class Job(Mapper):
    def map(self, key, value):
        yield key, (helper.get_settings().limit, helper.get_settings("a", strict=True).limit)


if __name__ == "__main__":
    helper.get_settings().limit = 5
    helper.get_settings("a", strict=True).limit = 6
    compare(Job)
