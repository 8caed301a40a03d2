"""Estimate pi by throwing darts at a square.  The input is a range, and no file is needed."""

from collections.abc import Iterator, Sequence
from random import Random

from mapreduce import Mapper, MapReduce, Reducer

DARTS = 10_000  # for each item


class Pi(Mapper, Reducer):
    def map(self, key: int, value: int) -> Iterator[tuple[str, int]]:
        dice = Random(value)  # seeded by the item, so that any attempt throws the same darts
        yield "pi", sum(dice.random() ** 2 + dice.random() ** 2 < 1 for _ in range(DARTS))

    def reduce(self, key: str, values: Sequence[int]) -> Iterator[tuple[str, float]]:
        yield key, 4 * sum(values) / (DARTS * len(values))


if __name__ == "__main__":
    [(_, estimate)] = MapReduce.run(Pi, input=MapReduce.items(range(100)), N=2).pairs()
    print(estimate)
