"""Every task's hook draws the same salts, whichever server runs it."""

import random

import numpy

from mapreduce import Mapper, MapReduce

random.seed(1)
PYTHONS = random.Random(2)
OLDER = numpy.random.RandomState(3)
NEWER = numpy.random.default_rng(4)


class Job(Mapper):
    def before_map(self):
        self.salts = tuple(each.random() for each in (random, PYTHONS, OLDER, NEWER))

    def map(self, key, value):
        yield self.salts, None


if __name__ == "__main__":
    items = MapReduce.items(range(4))
    result = MapReduce.run(Job, input=items, N=1, map_tasks=4, reuse_workers=True)
    salts = list(result.pairs())
    assert len(salts) == 4 and len(set(salts)) == 1, salts
    print("They agree.")
