"""What one would write with no framework: nothing survives a fault or outgrows memory."""

import csv
import os
import re
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from multiprocessing import Pool
from typing import Any

WORD = re.compile(r"[^\W\d_]+")

Share = list[tuple[str, int, int]]  # stretches of files


def halves(source: str) -> list[Share]:
    if os.path.isdir(source):
        files = [(entry.path, 0, entry.stat().st_size) for entry in os.scandir(source)]
        files.sort(key=lambda file: file[2])
        return [files[0::2], files[1::2]]
    size = os.path.getsize(source)
    with open(source, "rb") as file:
        middle = file.seek(size // 2) + len(file.readline())
    return [[(source, 0, middle)], [(source, middle, size)]]


def lines(share: Share) -> Iterator[str]:
    for path, start, end in share:
        with open(path, "rb") as file:
            file.seek(start)
            while start < end:
                block = file.read(min(end - start, 2**16) - 1) + file.readline()
                start += len(block)
                yield from block.decode().splitlines()


def count_share(share: Share) -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in lines(share):
        counts.update(WORD.findall(line))
    return counts


def count(source: str) -> Iterable[tuple[str, int]]:
    with Pool(2) as pool:
        first, second = pool.map(count_share, halves(source))
    first.update(second)
    return sorted(first.items())


def user_map(line: str) -> Iterator[tuple[str, int]]:
    for word in WORD.findall(line):
        yield word, 1


def map_share(share: Share) -> None:
    deque(chain.from_iterable(map(user_map, lines(share))), maxlen=0)


def map_alone(source: str) -> Iterable[tuple[str, int]]:
    """The limit for any framework: call the user's map, and throw its pairs away."""
    with Pool(2) as pool:
        pool.map(map_share, halves(source))
    return []


def index_share(share: Share) -> dict[str, set[str]]:
    documents = defaultdict(set)
    for stretch in share:
        name = os.path.basename(stretch[0])
        for line in lines([stretch]):
            for word in WORD.findall(line):
                documents[word].add(name)
    return documents


def index(source: str) -> Iterable[tuple[str, str]]:
    with Pool(2) as pool:
        first, second = pool.map(index_share, halves(source))
    for word, names in second.items():
        first[word] |= names
    return [(word, ",".join(sorted(first[word]))) for word in sorted(first)]


def sort(source: str) -> Iterable[tuple[str, str]]:
    with open(source, encoding="utf-8") as file:
        return ((line[:10], line[11:-1]) for line in sorted(file))


def sales(source: str) -> Iterable[tuple[str, int]]:
    totals: defaultdict[str, int] = defaultdict(int)
    with open(source, encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            totals[row["shop"]] += int(row["cents"])
    return sorted(totals.items())


if __name__ == "__main__":
    workload, source, output = sys.argv[1:]
    solve: Callable[[str], Iterable[tuple[str, Any]]] = globals()[workload]
    os.mkdir(output)
    with open(os.path.join(output, "part-00000"), "w", encoding="utf-8", newline="\n") as part:
        part.writelines(f"{key}\t{value}\n" for key, value in solve(source))
