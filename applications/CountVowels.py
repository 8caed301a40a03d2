"""Count the words that have each number of vowels: a, e, i, o and u, accented or not."""

import sys
from collections.abc import Iterator, Sequence
from unicodedata import normalize

from mapreduce import Mapper, MapReduce, Reducer
from words import words


class CountVowels(Mapper, Reducer):
    def map(self, key: str, value: str) -> Iterator[tuple[int, int]]:
        for word in words(value):
            letters = normalize("NFD", word.lower())  # which takes é apart, into e and its accent
            yield sum(map(letters.count, "aeiou")), 1

    def reduce(self, key: int, values: Sequence[int]) -> Iterator[tuple[int, int]]:
        yield key, sum(values)

    combine = reduce  # a sum of sums is the same sum


if __name__ == "__main__":
    MapReduce.main(["CountVowels/config.properties", *sys.argv[1:]])
