"""Count the requests for each URL in a web server's log, and count the odd lines."""

import re
import sys
from collections.abc import Iterator, Sequence

from mapreduce import Mapper, MapReduce, Reducer

REQUEST = re.compile(r'"[A-Z]+ ([^ ?]+)')


class UrlFrequency(Mapper, Reducer):
    def map(self, key: str, value: str) -> Iterator[tuple[str, int]]:
        if request := REQUEST.search(value):
            yield request[1], 1
        else:
            self.count("lines without a request")

    def reduce(self, key: str, values: Sequence[int]) -> Iterator[tuple[str, int]]:
        yield key, sum(values)

    combine = reduce  # a sum of sums is the same sum


if __name__ == "__main__":
    MapReduce.main(["UrlFrequency/config.properties", *sys.argv[1:]])
