"""This toolkit.  The arguments are options, as NAME=VALUE."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import combinations
from pathlib import Path
from typing import Any

from mapreduce import Mapper, MapReduce, Reducer, mapreduce

WORD = re.compile(r"[^\W\d_]+")


class Uncombined(Mapper, Reducer):
    def map(self, key: str, value: str) -> Iterator[tuple[str, int]]:
        for word in WORD.findall(value):
            yield word, 1

    def reduce(self, key: str, values: Sequence[int]) -> Iterator[tuple[str, int]]:
        yield key, sum(values)


class Count(Uncombined):
    combine = Uncombined.reduce


class Index(Mapper, Reducer):
    def map(self, key: str, value: str) -> Iterator[tuple[str, str]]:
        for word in WORD.findall(value):
            yield word, key

    def combine(self, key: str, values: Sequence[str]) -> list[tuple[str, str]]:
        return [(key, document) for document in set(values)]

    def reduce(self, key: str, values: Sequence[str]) -> Iterator[tuple[str, str]]:
        yield key, ",".join(sorted(set(values)))


class Distinct(Mapper):
    def map(self, key: str, value: str) -> Iterator[tuple[str, str]]:
        yield value[:10], value[11:]


class Sort(Distinct):
    def partition(self, key: str, regions: int) -> int:
        return int(key[0], 16) * regions // 16


class OneKey(Mapper, Reducer):
    def map(self, key: str, value: str) -> Iterator[tuple[str, str]]:
        yield "all", value

    def reduce(self, key: str, values: Sequence[str]) -> Iterator[tuple[str, Any]]:
        yield key, (len(values), min(values), max(values), values[len(values) // 2])


class Sales(Count):
    def map(self, key: str, value: Any) -> Iterator[tuple[str, int]]:
        yield value["shop"], int(value["cents"])


class Again(Count):
    def map(self, key: str, value: Any) -> Iterator[tuple[str, int]]:
        yield key, value


class Steady(Count):
    def before_map(self) -> None:
        time.sleep(0.3)


class Straggler(Steady):
    def before_map(self) -> None:
        with suppress(FileExistsError):
            Path("stalled").touch(exist_ok=False)  # only one attempt in the job gets past this
            time.sleep(25)
        super().before_map()


class Sets(OneKey):
    def map(self, key: str, value: str) -> Iterator[tuple[str, Any]]:
        for number in range(int(value[:4], 16), int(value[:4], 16) + 3):
            yield "all", {number}

    def reduce(self, key: str, values: Sequence[Any]) -> Iterator[tuple[str, Any]]:
        yield key, sum(map(sum, values))


class Dicts(Sets):
    def map(self, key: str, value: str) -> Iterator[tuple[str, Any]]:
        yield "all", {1: 1}


class Ordinary(Mapper, Reducer):
    def __init__(self) -> None:
        ordinary = import_module("ordinary")  # from beside this file, whichever toolkit runs it
        vars(self)["map"], vars(self)["reduce"] = ordinary.JOBS[self.params["job"]]

    def map(self, key: str, value: str) -> None:
        """__init__ replaces this, so that nothing stands between the toolkit and the job."""

    def reduce(self, key: Any, values: Any) -> None:
        """And this."""


class PythonKeys(Uncombined):
    def map(self, key: str, value: str) -> Iterator[tuple[Any, int]]:
        import numpy

        items = numpy.array([int(item[1:]) for item in value.split()])
        for pair in combinations(self.scalars(items), 2):
            yield pair, 1

    def scalars(self, items: Any) -> Any:
        return items.tolist()


class NumpyKeys(PythonKeys):
    def scalars(self, items: Any) -> Any:
        return list(items)


def run_until_killed(arguments: list[str], winners: int) -> None:
    """Run this program again, and kill it when its journal has so many winners."""
    with subprocess.Popen([sys.executable, __file__, *arguments]) as master:
        while master.poll() is None:
            journals = Path().glob(".output.work-*/journal.jsonl")
            with suppress(FileNotFoundError):
                if any(journal.read_bytes().count(b"\n") > winners for journal in journals):
                    master.kill()
            time.sleep(0.05)


def count_words(text: str, doc_id: str) -> list[tuple[str, int]]:
    return [(word, 1) for word in WORD.findall(text)]


APPLICATIONS: dict[str, type[Mapper]] = {
    "count": Count,
    "count_uncombined": Uncombined,
    "index": Index,
    "sort": Sort,
    "distinct": Distinct,
    "one_key": OneKey,
    "sales": Sales,
    "steady": Steady,
    "straggler": Straggler,
    "sets": Sets,
    "dicts": Dicts,
    "python_keys": PythonKeys,
    "numpy_keys": NumpyKeys,
}

if __name__ == "__main__":
    workload, source, output, *settings = sys.argv[1:]
    options: dict[str, Any] = {"input": source, "output": output, "N": 2}
    options.update(setting.partition("=")[::2] for setting in settings)
    if workload == "count_functions":
        mapreduce(2, 2).run(source, count_words, sum, output)
    elif workload == "count_resumed":
        run_until_killed(["count", *sys.argv[2:]], int(options["map_tasks"]) * 3 // 4)
        MapReduce.run(Count, **options, resume=True)
    elif workload in ("sessions", "together", "join", "rank"):
        MapReduce.run(Ordinary, **options, params={"job": workload})
    elif workload == "count_checked":
        verdict = MapReduce.check(Count, input=source, N=2)
        Path(output).mkdir()
        Path(output, "part-00000").write_text(f"{verdict.passed}\n")
    elif workload == "ten_alone":
        for _ in range(10):
            MapReduce.run(Count, **options)
    elif workload == "ten_chained":
        result = MapReduce.run(Count, **options)
        for _ in range(9):
            result = MapReduce.run(Again, **{**options, "input": result})
    else:
        MapReduce.run(APPLICATIONS[workload], **options)
