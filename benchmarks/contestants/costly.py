"""Costly work, with a Pool and with this toolkit: a model that is slow to load, and arrays."""

import functools
import pickle
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

LOADING_SECONDS = 2
TASKS = 32
DIMENSIONS = 768  # so that 3,000 lines make 18 MB

Answer = Iterable[tuple[Any, Any]]


@functools.cache
def model() -> Callable[[str], int]:
    time.sleep(LOADING_SECONDS)
    return lambda line: len(line.split())


def classify(line: str, doc_id: object = None) -> list[tuple[int, int]]:
    return [(model()(line), 1)]


def load_the_model() -> None:
    model()


def read_lines(source: str) -> list[str]:
    with open(source, encoding="utf-8-sig") as file:
        return [line.removesuffix("\n") for line in file]


def model_with_pool(source: str) -> Answer:
    from multiprocessing import Pool

    lines = read_lines(source)
    with Pool(2, initializer=load_the_model) as pool:
        results = pool.map(classify, lines, chunksize=len(lines) // TASKS + 1)
    return Counter(label for [(label, _)] in results).items()


def model_with_ours(source: str) -> Answer:
    from mapreduce import mapreduce

    master = mapreduce(
        2, 2, storage="files", input_format="lines", map_tasks=TASKS, reuse_workers=True
    )
    return master.run(source, classify, sum).pairs()


def embed(line: str, doc_id: object = None) -> list[tuple[str, Any]]:
    import numpy

    return [(line, numpy.random.default_rng(len(line)).random(DIMENSIONS))]


def totals(pairs: Answer) -> Answer:
    """Stand for a later use of the arrays, and make a small answer to compare."""
    return [(len(line), f"{array.sum():.6f}") for line, array in pairs]


def arrays_with_pool(source: str) -> Answer:
    from multiprocessing import Pool

    with Pool(2) as pool:
        pairs = [pair for [pair] in pool.map(embed, read_lines(source))]
    Path("stored").write_bytes(pickle.dumps(pairs))
    return totals(pickle.loads(Path("stored").read_bytes()))


def arrays_with_ours(source: str) -> Answer:
    from mapreduce import mapreduce

    master = mapreduce(2, 0, storage="files", input_format="lines", output_format="pairs")
    return totals(master.run(source, embed, None).pairs())


if __name__ == "__main__":
    workload, source, output = sys.argv[1:]
    answer: Answer = globals()[workload](source)
    Path(output).mkdir()
    Path(output, "part-00000").write_text("".join(f"{key}\t{value}\n" for key, value in answer))
