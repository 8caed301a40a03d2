"""dask.bag, on its default scheduler for bags: a pool of processes."""

import os
import re
import sys
from operator import itemgetter
from typing import Any

import dask.bag

from benchmarks.contestants.ordinary import JOBS

WORD = re.compile(r"[^\W\d_]+")


def gather(values: list[Any] | None, pair: tuple[Any, Any]) -> list[Any]:
    return join(values, [pair[1]])


def join(values: list[Any] | None, more: list[Any]) -> list[Any]:
    if values is None:
        return more
    values += more
    return values


if __name__ == "__main__":
    workload, source, output = sys.argv[1:]
    if workload == "count":
        blocksize = min(os.path.getsize(source) // 2 + 1, 2**25)
        words = dask.bag.read_text(source, blocksize=blocksize).map(WORD.findall).flatten()
        answer = words.frequencies()
    elif workload in JOBS:
        user_map, user_reduce = JOBS[workload]
        lines = dask.bag.read_text(source, blocksize=os.path.getsize(source) // 2 + 1)
        pairs = lines.map(lambda line: list(user_map("input", line.rstrip("\n")))).flatten()
        # foldby is several times as fast here as groupby, which shuffles through the disk.
        groups = pairs.foldby(itemgetter(0), gather, None, join, None)
        answer = groups.starmap(lambda key, values: list(user_reduce(key, values))).flatten()
    else:
        lines = dask.bag.read_text(f"{source}/*", include_path=True)
        pairs = lines.starmap(lambda line, path: [(word, path) for word in WORD.findall(line)])
        # The documentation prefers foldby to groupby, which would shuffle every pair.
        paths = pairs.flatten().foldby(
            lambda pair: pair[0],
            lambda seen, pair: seen | {pair[1]},
            frozenset(),
            frozenset.union,
            frozenset(),
        )
        answer = paths.starmap(
            lambda word, seen: (word, ",".join(sorted(map(os.path.basename, seen))))
        )
    os.mkdir(output)
    with open(os.path.join(output, "part-00000"), "w", encoding="utf-8", newline="\n") as part:
        part.writelines(f"{key}\t{value}\n" for key, value in answer.compute(num_workers=2))
