"""python unnamed.py RATE: a job that reaches a helper without naming it.  The rate `old` fails."""

import sys

import helper

from mapreduce import Mapper, MapReduce, Reducer


class Job(Mapper, Reducer):
    def map(self, key, value):
        yield vars(sys.modules["HELPER".lower()])["rate".upper()], 1

    def reduce(self, key, values):
        assert key != "old"
        yield key, sum(values)


if __name__ == "__main__":
    helper.RATE = sys.argv[1]
    options = {"output": "Output", "N": 1, "resume": True}
    MapReduce.run(Job, input=MapReduce.items([0]), **options)
