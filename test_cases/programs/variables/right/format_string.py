"""Only a format string names the variable."""

import helper
from harness import compare

from mapreduce import Mapper


class Job(Mapper):
    def map(self, key, value):
        yield key, "{it.LIMIT}".format_map({"it": helper})


if __name__ == "__main__":
    helper.LIMIT = 5
    compare(Job)
