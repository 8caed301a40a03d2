"""mrjob's local runner, with a combiner.  It needs Python 3.12 or older."""

import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob
from mrjob.protocol import TextProtocol

WORD = re.compile(r"[^\W\d_]+")


class Count(MRJob):  # type: ignore[misc]
    OUTPUT_PROTOCOL = TextProtocol

    def mapper(self, key: None, line: str) -> Iterator[tuple[str, Any]]:
        for word in WORD.findall(line):
            yield word, 1

    def combiner(self, word: str, counts: Iterator[Any]) -> Iterator[tuple[str, Any]]:
        yield word, sum(counts)

    def reducer(self, word: str, counts: Iterator[Any]) -> Iterator[tuple[str, str]]:
        yield word, str(sum(counts))


class Index(Count):
    def mapper(self, key: None, line: str) -> Iterator[tuple[str, str]]:
        name = os.path.basename(jobconf_from_env("mapreduce.map.input.file"))
        for word in WORD.findall(line):
            yield word, name

    def combiner(self, word: str, names: Iterator[str]) -> Iterator[tuple[str, str]]:
        for name in set(names):
            yield word, name

    def reducer(self, word: str, names: Iterator[str]) -> Iterator[tuple[str, str]]:
        yield word, ",".join(sorted(set(names)))


if __name__ == "__main__":
    # The runner starts this file again for each step, with arguments of its own.
    if "WORKLOAD" not in os.environ:
        os.environ["WORKLOAD"], source, output = sys.argv[1:]
        sys.argv[1:] = "-r", "local", "--no-conf", "--num-cores=2", "--output-dir", output, source
    {"count": Count, "index": Index}[os.environ["WORKLOAD"]].run()
