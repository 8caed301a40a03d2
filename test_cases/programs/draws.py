"""python draws.py SEED [FAULTS]: print what two mappers draw, in each of three jobs."""

import json
import random
import sys
from random import random as hidden

from mapreduce import Mapper, MapReduce, Reducer, mapreduce

try:
    import numpy
except ImportError:
    numpy = None

IMPORTED = random.Random(300)
REBOUND = random.Random(0)
SALTER = random.Random(2)
UNSEEDED = random.Random()
NUMPYS = numpy.random.default_rng(1) if numpy else None


def draws():
    drawn = {"hidden": hidden(), "imported": IMPORTED.random(), "rebound": REBOUND.random()}
    drawn |= {"late": LATE.random(), "unseeded": UNSEEDED.random()}
    if numpy:
        drawn |= {"numpy's hidden": numpy.random.rand(), "spawned": NUMPYS.spawn(1)[0].random()}
    return drawn


def mapper(item, _):
    yield item, draws()


class Job(Mapper, Reducer):
    def before_map(self):
        self.salt = SALTER.random()

    def map(self, key, value):
        yield key, {**draws(), "salt": self.salt}

    def reduce(self, key, values):
        yield key, {**values[0], "in reduce": IMPORTED.random()}


if __name__ == "__main__":
    seed = int(sys.argv[1])
    random.seed(seed)
    if numpy:
        numpy.random.seed(seed)
    REBOUND = random.Random(seed + 200)
    LATE = random.Random(seed + 100)
    items = MapReduce.items([0, 1])
    options = {"faults": sys.argv[2]} if sys.argv[2:] else {}
    results = [MapReduce.run(Job, input=items, N=2, reducers=1, **options) for _ in range(2)]
    results.append(mapreduce(2, 0, storage="files", **options).run(items, mapper, None))
    print(json.dumps([drawn for result in results for _, drawn in result.pairs()]))
