"""The ordinary jobs with no framework: a shuffle between two processes, or one plain loop."""

import gc
import os
import pickle
import sys
from collections import defaultdict
from multiprocessing import Pool
from typing import Any

from benchmarks.contestants.by_hand import Share, halves, lines
from benchmarks.contestants.ordinary import JOBS

Groups = dict[Any, list[Any]]


def grouped(job: str, share: Share) -> Groups:
    gc.disable()
    user_map, groups = JOBS[job][0], defaultdict(list)
    for line in lines(share):
        for key, value in user_map("input", line):
            groups[key].append(value)
    return groups


def write_part(job: str, groups: Groups, path: str) -> None:
    user_reduce = JOBS[job][1]
    with open(path, "w", encoding="utf-8", newline="\n") as part:
        for key in sorted(groups):
            for new_key, value in user_reduce(key, groups[key]):
                part.write(f"{new_key}\t{value}\n")


def map_half(job: str, share: Share, mapper: int) -> None:
    regions: list[Groups] = [{}, {}]
    for key, values in grouped(job, share).items():
        regions[hash(key) % 2][key] = values
    for region, groups in enumerate(regions):
        with open(f"shuffle-{mapper}-{region}", "wb") as file:
            pickle.dump(groups, file, pickle.HIGHEST_PROTOCOL)


def reduce_half(job: str, region: int, output: str) -> None:
    gc.disable()
    with open(f"shuffle-0-{region}", "rb") as first, open(f"shuffle-1-{region}", "rb") as second:
        groups: Groups = pickle.load(first)
        for key, values in pickle.load(second).items():
            groups.setdefault(key, []).extend(values)
    write_part(job, groups, f"{output}/part-0000{region}")


if __name__ == "__main__":
    job, source, output, how = sys.argv[1:]
    os.mkdir(output)
    if how == "loop":
        everything = [(source, 0, os.path.getsize(source))]
        write_part(job, grouped(job, everything), f"{output}/part-00000")
    else:
        os.environ["PYTHONHASHSEED"] = "0"  # for workers that are not forked
        with Pool(2) as pool:
            pool.starmap(map_half, [(job, share, n) for n, share in enumerate(halves(source))], 1)
            pool.starmap(reduce_half, [(job, region, output) for region in range(2)], 1)
