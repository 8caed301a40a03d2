"""Estimate pi by throwing darts at a square.  The input is a range, and no file is needed."""

import argparse
from collections.abc import Iterator, Sequence
from random import Random

from mapreduce import Mapper, MapReduce, Reducer

DARTS = 10_000  # for each item


class Pi(Mapper, Reducer):
    def map(self, key: int, value: int) -> Iterator[tuple[str, int]]:
        dice = Random(value)  # seeded by the item, so that any attempt throws the same darts
        hits = 0
        for _ in range(DARTS):
            x, y = dice.random(), dice.random()
            if x**2 + y**2 < 1:  # inside a quarter of a circle, whose area is pi / 4
                hits += 1
        yield "pi", hits

    def reduce(self, key: str, values: Sequence[int]) -> Iterator[tuple[str, float]]:
        yield key, 4 * sum(values) / (DARTS * len(values))


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()  # it takes no flags, and says so
    result = MapReduce.run(Pi, input=MapReduce.items(range(100)), N=2)
    print(dict(result.pairs())["pi"])
