"""List the documents that hold each word.  The mapper and the reducer are two classes."""

import sys
from collections.abc import Iterator, Sequence

from mapreduce import Mapper, MapReduce, Reducer
from words import words


class WordsOfDocument(Mapper):
    def map(self, key: str, value: str) -> Iterator[tuple[str, str]]:
        for word in words(value.lower()):
            yield word, key

    def combine(self, key: str, values: Sequence[str]) -> Iterator[tuple[str, str]]:
        for document in set(values):
            yield key, document


class DocumentsOfWord(Reducer):
    def reduce(self, key: str, values: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
        yield key, sorted(set(values))


if __name__ == "__main__":
    MapReduce.main(["InvertedIndex/config.properties", *sys.argv[1:]])
