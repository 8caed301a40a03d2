"""What is measured: each contest is one input, and programs that must agree on the answer."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.inputs import Inputs


class Contest(NamedTuple):
    name: str
    source: Callable[[Inputs], Path]
    commands: dict[str, str]  # by label.  Ratios are to the first.
    ordered: bool = False  # the order of the lines is part of the answer
    watch_memory: bool = False
    repeats: float = 1  # times the usual number of runs


LIMIT = "map alone"  # which has no answer to compare
PEERS = {"dask.bag": "dask", "PySpark": "pyspark", "madoop": "madoop", "mrjob": "mrjob"}
# By a word of its label, the module that a contestant needs.
NEEDS = {**PEERS, "Python's": "numpy", "NumPy's": "numpy", "arrays": "numpy"}


def peers(workload: str, *labels: str) -> dict[str, str]:
    return {label: f"with_{PEERS[label]} {workload}" for label in labels}


def storages(workload: str) -> dict[str, str]:
    return {storage: f"ours {workload} storage={storage}" for storage in ("files", "store")}


COUNT = {"Pool": "by_hand count", LIMIT: "by_hand map_alone", "ours": "ours count"}


def twenty_lines(inputs: Inputs) -> Path:
    return inputs.head(20)


STARTING = [
    Contest(
        "count-20-lines",
        twenty_lines,
        {"Pool": "by_hand count", "ours": "ours count"} | peers("count", "madoop"),
        repeats=3,
    ),
    Contest("command-line", twenty_lines, {"ours": "command_line count"}, repeats=3),
    Contest("ten-small-jobs", twenty_lines, {"ours": "ours ten_alone"}),
    Contest("ten-chained-jobs", twenty_lines, {"ours": "ours ten_chained"}),
    Contest("hundred-tasks", twenty_lines, {"ours": "ours count map_tasks=100"}),
    Contest("check", twenty_lines, {"ours": "ours count_checked"}),
]

COSTLY = [
    Contest(
        "slow-to-load",
        lambda inputs: inputs.text(1),
        {
            "Pool with an initializer": "costly model_with_pool",
            "ours, reuse_workers": "costly model_with_ours",
        },
    ),
    Contest(
        "arrays",
        lambda inputs: inputs.head(3000),
        {"Pool, arrays": "costly arrays_with_pool", "ours, arrays": "costly arrays_with_ours"},
    ),
]

SPEED = [
    Contest("count-3MB", lambda inputs: inputs.text(1), COUNT | peers("count", *PEERS)),
    Contest(
        "count-33MB",
        lambda inputs: inputs.text(10),
        COUNT
        | {
            "ours, no combiner": "ours count_uncombined",
            "ours, store": "ours count storage=store",
            "ours, store, no combiner": "ours count_uncombined storage=store",
            "ours, watch": "ours count watch=true",
            "ours, plain functions": "ours count_functions",
        }
        | peers("count", *PEERS),
    ),
    Contest(
        "count-330MB",
        lambda inputs: inputs.text(100),
        COUNT | peers("count", "dask.bag", "PySpark"),
    ),
    Contest(
        "index-33MB",
        lambda inputs: inputs.library(10),
        {"Pool": "by_hand index", "ours": "ours index"}
        | peers("index", "dask.bag", "PySpark", "mrjob"),
    ),
    Contest(
        "sort-100MB",
        lambda inputs: inputs.records(10**6),
        {"ours": "ours sort", "sorted(), in memory": "by_hand sort"} | peers("sort", "PySpark"),
        ordered=True,
    ),
    Contest(
        "csv-group-by",
        lambda inputs: inputs.sales(10**6),
        {"DictReader loop": "by_hand sales", "ours": "ours sales input_format=csv"},
    ),
]

ORDINARY = [
    Contest(
        job,
        source,
        {
            "Pool": f"shuffle_by_hand {job} pool",
            "plain loop": f"shuffle_by_hand {job} loop",
            "ours": f"ours {job}",
        }
        | peers(job, "dask.bag", "PySpark"),
    )
    for job, source in {
        "sessions": Inputs.visits,
        "together": Inputs.baskets,
        "join": Inputs.tables,
        "rank": Inputs.links,
    }.items()
]

FEATURES = [
    Contest(
        "streaming",
        lambda inputs: inputs.text(10),
        {
            "ours": "streaming mapreduce",
            "ours, Hadoop's line": "streaming hadoop",
            "madoop": "streaming madoop",
            "map | sort | reduce": "streaming shell",
        },
    ),
    Contest(
        "numpy-keys", Inputs.baskets, {"Python's": "ours python_keys", "NumPy's": "ours numpy_keys"}
    ),
    Contest("distinct-keys", lambda inputs: inputs.records(10**6), storages("distinct")),
]

FAULTS = [
    Contest(
        "resume",
        lambda inputs: inputs.text(100),
        {
            "undisturbed": "ours count map_tasks=16",
            "killed at 75%, and resumed": "ours count_resumed map_tasks=16",
        },
    ),
    Contest(
        "one-kill",
        lambda inputs: inputs.text(10),
        {
            "no fault": "ours count",
            "a mapper killed": "ours count faults=kill:map:0",
            "a mapper killed while writing": "ours count faults=tear:map:0",
            "map_tasks=8": "ours count map_tasks=8",
            "map_tasks=8, a mapper killed": "ours count map_tasks=8 faults=kill:map:0",
            "a reducer killed": "ours count faults=kill:reduce:0",
        },
    ),
    Contest(
        "straggler",
        twenty_lines,
        {
            "no straggler": "ours steady N=4",
            "backups": "ours straggler N=4 backups=true",
            "no backups": "ours straggler N=4",
        },
    ),
]


def frugal(name: str, source: Callable[[Inputs], Path], workload: str, mb: int = 32) -> Contest:
    commands = {label: f"{command} memory_mb={mb}" for label, command in storages(workload).items()}
    return Contest(name, source, commands, watch_memory=True, repeats=0)


MEMORY = [
    frugal("distinct-100MB", lambda inputs: inputs.records(10**6), "distinct"),
    frugal("distinct-1GB", lambda inputs: inputs.records(10**7), "distinct"),
    frugal("one-key-100MB", lambda inputs: inputs.records(10**6), "one_key"),
    frugal("one-key-1GB", lambda inputs: inputs.records(10**7), "one_key"),
    frugal("one-key-dicts", lambda inputs: inputs.records(10**6), "dicts"),
    frugal("one-key-sets", lambda inputs: inputs.records(10**6), "sets", 256),
]

LARGE = [
    Contest(name, source, {"Pool": "by_hand count"} | storages("count"), False, True, repeats=0)
    for name, source in {
        "count-2.3GB": lambda inputs: inputs.text(700),
        "count-20000-files": lambda inputs: inputs.scraps(20_000),
    }.items()
]

SUITES = {
    "starting": STARTING,
    "costly": COSTLY,
    "speed": SPEED,
    "ordinary": ORDINARY,
    "features": FEATURES,
    "faults": FAULTS,
    "memory": MEMORY,
    "large": LARGE,
}
