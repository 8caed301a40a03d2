"""Sort lines.  Each region is a range of keys, so the parts, in turn, are in total order."""

import sys
from bisect import bisect
from collections.abc import Iterator

from mapreduce import Mapper, MapReduce


class Sort(Mapper):
    def before_map(self) -> None:
        # For even parts, take these from a sample of the input.
        self.borders = sorted(self.params["borders"].split())

    def map(self, key: str, value: str) -> Iterator[tuple[str, None]]:
        yield value, None

    def partition(self, key: str, regions: int) -> int:
        ranges = len(self.borders) + 1
        number = bisect(self.borders, key)  # of the range that holds this key
        return number * regions // ranges  # neighbouring ranges may share a region


if __name__ == "__main__":
    MapReduce.main(["Sort/config.properties", *sys.argv[1:]])
