"""Its mapper imports a module by a computed name, and so in the middle of a task."""

import decimal
import importlib
import os
import random
import sys
from pathlib import Path

from mapreduce import MapReduce, mapreduce


def mapper(name, index):
    module = importlib.import_module(name)
    yield "settings", (os.environ["MODE"], str(decimal.Decimal(1) / 3))
    yield "hidden", random.random()
    yield "own", module.OWN.random()


if __name__ == "__main__":
    if "only in the job" not in sys.argv:
        importlib.import_module("sets_things")
    decimal.getcontext().prec = 5
    os.environ["MODE"] = "chosen"
    Path("report.txt").write_text("precious")
    items = MapReduce.items(["sets_things"] * 2)
    result = mapreduce(2, 1, storage="files").run(items, mapper, lambda values: sorted(set(values)))
    seen = dict(result.pairs())
    print(seen["settings"], len(seen["hidden"]), len(seen["own"]))
