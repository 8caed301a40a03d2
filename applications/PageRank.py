"""Rank pages by their links, round after round, until a counter says that none moved."""

import argparse
import sys
from collections.abc import Iterator, Sequence

from mapreduce import Mapper, MapReduce, MapReduceError, Reducer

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
        yield key, value  # so that the next round knows the page's links too
        targets = links or [key]  # a page with no links keeps its rank
        for target in targets:
            yield target, rank / len(targets)

    def reduce(self, key: str, values: Sequence[Page | float]) -> Iterator[tuple[str, Page]]:
        """The values are the page itself, and a share of rank from each page that links to it."""
        pages = [value for value in values if isinstance(value, tuple)]
        shares = [value for value in values if isinstance(value, float)]
        old, links = pages[0] if pages else (1.0, [])  # a page may have no line of its own
        rank = 1 - DAMPING + DAMPING * sum(shares)
        if abs(rank - old) > float(self.params["tolerance"]):
            self.count("moved")
        yield key, (rank, links)


def main(config: str) -> None:
    result = MapReduce.run(PageRank, config=config)
    while result.counters["moved"]:
        result = MapReduce.run(PageRank, config=config, input=result)
    for page, (rank, _) in sorted(result.pairs()):
        print(f"{page}\t{rank:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", nargs="?", default="PageRank/config.properties")
    try:
        main(parser.parse_args().config)
    except MapReduceError as error:
        sys.exit(str(error))
