"""Count each word.  A word is a run of letters, and its case is kept."""

import sys
from collections.abc import Iterator, Sequence

from mapreduce import Mapper, MapReduce, Reducer
from words import words


class WordCount(Mapper, Reducer):
    def map(self, key: str, value: str) -> Iterator[tuple[str, int]]:
        for word in words(value):
            yield word, 1

    def reduce(self, key: str, values: Sequence[int]) -> Iterator[tuple[str, int]]:
        yield key, sum(values)

    combine = reduce  # a sum of sums is the same sum


if __name__ == "__main__":
    MapReduce.main(["WordCount/config.properties", *sys.argv[1:]])
