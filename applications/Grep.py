"""Find the lines that match a pattern.  A Mapper alone: its pairs come out sorted."""

import re
import sys
from collections.abc import Iterator

from mapreduce import Mapper, MapReduce


class Grep(Mapper):
    def before_map(self) -> None:
        self.pattern = re.compile(self.params["pattern"])

    def map(self, key: str, value: str) -> Iterator[tuple[str, str]]:
        if self.pattern.search(value):
            yield key, value


if __name__ == "__main__":
    MapReduce.main(["Grep/config.properties", *sys.argv[1:]])
