"""List the pages that link to each page.  A record is a whole file."""

import re
import sys
from collections.abc import Iterator, Sequence

from mapreduce import Mapper, MapReduce, Reducer


class ReverseLinks(Mapper, Reducer):
    def map(self, key: str, value: str) -> Iterator[tuple[str, str]]:
        for target in re.findall(r'href="([^"#]+)', value):
            yield target, key

    def reduce(self, key: str, values: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
        yield key, sorted(set(values))


if __name__ == "__main__":
    MapReduce.main(["ReverseLinks/config.properties", *sys.argv[1:]])
