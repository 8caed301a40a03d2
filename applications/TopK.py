"""Find the k most frequent words.  One reducer sees every total, and keeps only k."""

import sys
from bisect import insort
from collections.abc import Iterator, Sequence

from mapreduce import Mapper, MapReduce, Reducer
from words import words


class TopK(Mapper, Reducer):
    def map(self, key: str, value: str) -> Iterator[tuple[str, int]]:
        for word in words(value.lower()):
            yield word, 1

    def combine(self, key: str, values: Sequence[int]) -> Iterator[tuple[str, int]]:
        yield key, sum(values)

    def before_reduce(self) -> None:
        self.best: list[tuple[int, str]] = []

    def reduce(self, key: str, values: Sequence[int]) -> None:
        insort(self.best, (-sum(values), key))  # negated, so that the largest total sorts first
        del self.best[int(self.params["k"]) :]

    def after_reduce(self) -> Iterator[tuple[int, tuple[str, int]]]:
        for rank, (negated, word) in enumerate(self.best, 1):
            yield rank, (word, -negated)


if __name__ == "__main__":
    MapReduce.main(["TopK/config.properties", *sys.argv[1:]])
