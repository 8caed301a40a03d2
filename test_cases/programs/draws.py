"""python draws.py [FAULTS]: print the numbers that two mappers draw, in each of two jobs."""

import json
import random
import sys
from random import random as hidden

from mapreduce import Mapper, MapReduce, mapreduce

try:
    from numpy.random import default_rng
except ImportError:
    default_rng = random.Random

SEEDED = random.Random(1)
NUMPYS = default_rng(1)
UNSEEDED = random.Random()


def mapper(item, _):
    yield item, {"hidden": hidden(), "seeded": SEEDED.random(), "numpy": NUMPYS.random()}


class Job(Mapper):
    def before_map(self):
        self.own = random.Random(2)

    def map(self, key, value):
        found = {"imported": SEEDED, "unseeded": UNSEEDED, "before_map": self.own, "late": LATE}
        yield key, {name: generator.random() for name, generator in found.items()}


if __name__ == "__main__":
    LATE = random.Random(3)
    items = MapReduce.items([0, 1])
    options = {"faults": sys.argv[1]} if sys.argv[1:] else {}
    master = mapreduce(2, 0, storage="files", **options)
    results = [master.run(items, mapper, None, output) for output in ("A", "B")]
    results.append(MapReduce.run(Job, input=items, N=2, reducers=0, **options))
    print(json.dumps([[drawn for _, drawn in result.pairs()] for result in results]))
