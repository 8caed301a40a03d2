"""The main block changes a data frame in place."""

import pandas
from harness import compare

from mapreduce import Mapper

FRAME = pandas.DataFrame({"x": [1, 2]})


class Job(Mapper):
    def map(self, key, value):
        yield key, int(FRAME.loc[value, "x"])


if __name__ == "__main__":
    FRAME.loc[0, "x"] = 50
    compare(Job)
