"""Find each host's most frequent words.  Records are JSON, and values are Counters."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from mapreduce import Mapper, MapReduce, Reducer
from words import words


class TermVector(Mapper, Reducer):
    def map(self, key: str, value: dict[str, str]) -> Iterator[tuple[str, Counter[str]]]:
        yield urlsplit(value["url"]).netloc, Counter(words(value["text"].lower()))

    def reduce(
        self, key: str, values: Sequence[Counter[str]]
    ) -> Iterator[tuple[str, dict[str, int]]]:
        total: Counter[str] = Counter()
        for vector in values:
            total.update(vector)
        ranked = sorted(total.items(), key=lambda item: (-item[1], item[0]))
        yield key, dict(ranked[: int(self.params["terms"])])


if __name__ == "__main__":
    MapReduce.main(["TermVector/config.properties", *sys.argv[1:]])
