"""Find the words that best mark each document, by tf-idf: a pipeline of three steps."""

import math
import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from mapreduce import Mapper, MapReduce, Reducer
from words import words

Scored = tuple[str, float]


class TermFrequency(Mapper):
    """Each word's share of a document.  The counter reaches later steps as a parameter."""

    def map(self, key: str, value: str) -> Iterator[tuple[str, Scored]]:
        self.count("documents")
        counts = Counter(words(value.lower()))
        for word, count in counts.items():
            yield word, (key, count / counts.total())


class Weigh(Reducer):
    """A word that few documents hold weighs more.  With no map, the pairs pass straight on."""

    def reduce(self, key: str, values: Sequence[Scored]) -> Iterator[tuple[str, Scored]]:
        rarity = math.log(self.params["documents"] / len(values))
        for document, share in values:
            yield document, (key, round(share * rarity, 4))


class Best(Reducer):
    def reduce(self, key: str, values: Sequence[Scored]) -> Iterator[tuple[str, list[Scored]]]:
        ranked = sorted(values, key=lambda scored: (-scored[1], scored[0]))
        yield key, ranked[: int(self.params["words"])]


TfIdf = MapReduce.steps(TermFrequency, reducers=0).then(Weigh).then(Best, reducers=1)

if __name__ == "__main__":
    MapReduce.main(["TfIdf/config.properties", *sys.argv[1:]])
