"""Only a library reads the attribute."""

import csv

from harness import compare

from mapreduce import Mapper


class Mine(csv.excel):
    delimiter = ","


class Job(Mapper):
    def map(self, key, value):
        yield key, next(csv.reader(["a;b"], Mine))


if __name__ == "__main__":
    Mine.delimiter = ";"
    compare(Job)
