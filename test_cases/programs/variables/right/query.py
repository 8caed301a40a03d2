"""pandas reads a variable that only a string names."""

import pandas
from harness import compare

from mapreduce import Mapper

LIMIT = 0


class Job(Mapper):
    def map(self, key, value):
        yield key, len(pandas.DataFrame({"n": range(9)}).query("n > @LIMIT"))


if __name__ == "__main__":
    LIMIT = 5
    compare(Job)
