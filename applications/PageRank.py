"""Rank pages by their links, round after round, until a counter says that none moved."""

import sys
from collections.abc import Iterator, Sequence

from mapreduce import Mapper, MapReduce, Reducer

DAMPING = 0.85
Page = tuple[float, list[str]]  # its rank, where the average is 1, and its links


class PageRank(Mapper, Reducer):
    def map(self, key: str, value: str | Page) -> Iterator[tuple[str, Page | float]]:
        if isinstance(value, str):  # the first round reads lines: a page, then its links
            if not value.split():
                return
            key, *links = value.split()
            value = 1.0, links
        rank, links = value
        yield key, value
        for target in links or [key]:  # a page with no links keeps its rank
            yield target, rank / (len(links) or 1)

    def reduce(self, key: str, values: Sequence[Page | float]) -> Iterator[tuple[str, Page]]:
        old, links = next((value for value in values if isinstance(value, tuple)), (1.0, []))
        rank = 1 - DAMPING + DAMPING * sum(value for value in values if isinstance(value, float))
        if abs(rank - old) > float(self.params["tolerance"]):
            self.count("moved")
        yield key, (rank, links)


if __name__ == "__main__":
    config = sys.argv[1] if len(sys.argv) > 1 else "PageRank/config.properties"
    result = MapReduce.run(PageRank, config=config)
    while result.counters["moved"]:
        result = MapReduce.run(PageRank, config=config, input=result)
    for page, (rank, _) in sorted(result.pairs()):
        print(f"{page}\t{rank:.3f}")
