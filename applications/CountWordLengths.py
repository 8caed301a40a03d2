"""Count the words of each length.  The keys are numbers, so 9 sorts before 10."""

import sys
from collections.abc import Iterator, Sequence

from mapreduce import Mapper, MapReduce, Reducer
from words import words


class CountWordLengths(Mapper, Reducer):
    def map(self, key: str, value: str) -> Iterator[tuple[int, int]]:
        for word in words(value):
            yield len(word), 1

    def reduce(self, key: int, values: Sequence[int]) -> Iterator[tuple[int, int]]:
        yield key, sum(values)

    combine = reduce  # a sum of sums is the same sum


if __name__ == "__main__":
    MapReduce.main(["CountWordLengths/config.properties", *sys.argv[1:]])
