"""Cluster points by k-means.  Every mapper reads the present centres from a side file."""

import argparse
import math
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from mapreduce import Mapper, MapReduce, MapReduceError, Reducer

Sums = tuple[float, float, int]  # of x, of y, and how many points


def add_up(values: Sequence[Sums]) -> Sums:
    xs, ys, counts = zip(*values, strict=True)
    return sum(xs), sum(ys), sum(counts)


class KMeans(Mapper, Reducer):
    def before_map(self) -> None:
        lines = Path(self.params["centres"]).read_text(encoding="utf-8").splitlines()
        self.centres = [tuple(map(float, line.split())) for line in lines]

    def map(self, key: str, value: str) -> Iterator[tuple[int, Sums]]:
        x, y = map(float, value.split())
        distances = [math.dist((x, y), centre) for centre in self.centres]
        nearest = distances.index(min(distances))
        yield nearest, (x, y, 1)

    def combine(self, key: int, values: Sequence[Sums]) -> Iterator[tuple[int, Sums]]:
        yield key, add_up(values)  # not their mean, since a mean of means is not the mean

    def reduce(self, key: int, values: Sequence[Sums]) -> Iterator[tuple[int, str]]:
        x, y, count = add_up(values)
        yield key, f"{x / count:.4f} {y / count:.4f}"


def main(config: str) -> None:
    """Run round after round, until one gives the same centres as the round before."""
    result = MapReduce.run(KMeans, config=config)
    previous = None
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "centres.txt")
        while True:
            centres = "\n".join(centre for _, centre in sorted(result.pairs()))
            if centres == previous:
                break
            previous = centres
            file.write_text(centres, encoding="utf-8")
            result = MapReduce.run(KMeans, config=config, files={"centres": file})
    print(centres)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", nargs="?", default="KMeans/config.properties")
    try:
        main(parser.parse_args().config)
    except MapReduceError as error:
        sys.exit(str(error))
