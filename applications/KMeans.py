"""Cluster points by k-means.  Every mapper reads the present centres from a side file."""

import math
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from mapreduce import Mapper, MapReduce, Reducer

Sums = tuple[float, float, int]  # of x, of y, and how many points


class KMeans(Mapper, Reducer):
    def before_map(self) -> None:
        lines = Path(self.params["centres"]).read_text(encoding="utf-8").splitlines()
        self.centres = [tuple(map(float, line.split())) for line in lines]

    def map(self, key: str, value: str) -> Iterator[tuple[int, Sums]]:
        x, y = map(float, value.split())
        distances = [math.dist((x, y), centre) for centre in self.centres]
        yield distances.index(min(distances)), (x, y, 1)

    def combine(self, key: int, values: Sequence[Sums]) -> Iterator[tuple[int, Sums]]:
        xs, ys, counts = zip(*values, strict=True)
        yield key, (sum(xs), sum(ys), sum(counts))

    def reduce(self, key: int, values: Sequence[Sums]) -> Iterator[tuple[int, str]]:
        [(_, (x, y, count))] = self.combine(key, values)
        yield key, f"{x / count:.4f} {y / count:.4f}"


if __name__ == "__main__":
    config = sys.argv[1] if len(sys.argv) > 1 else "KMeans/config.properties"
    result, centres = MapReduce.run(KMeans, config=config), ""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "centres.txt")
        while centres != (centres := "\n".join(centre for _, centre in sorted(result.pairs()))):
            file.write_text(centres, encoding="utf-8")
            result = MapReduce.run(KMeans, config=config, files={"centres": file})
    print(centres)
