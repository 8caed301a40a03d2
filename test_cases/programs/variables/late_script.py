"""Only the class of its items needs this script, so a worker imports it in the middle of a task."""

import decimal
import logging
import os
import random
import sys
from pathlib import Path

from mapreduce import MapReduce, mapreduce

logging.basicConfig(format="%(message)s")
logging.warning("imported")
decimal.getcontext().prec = 3
os.environ["MODE"] = "default"
random.seed(1)
OWN = random.Random(1)
if "empties" in sys.argv:
    open("report.txt", "w").close()


class Item:
    def draw(self):
        return OWN.random()


def mapper(item, index):
    yield "settings", (os.environ["MODE"], str(decimal.Decimal(1) / 3))
    yield "hidden", random.random()
    yield "own", item.draw()


if __name__ == "__main__":
    decimal.getcontext().prec = 5
    os.environ["MODE"] = "chosen"
    Path("report.txt").write_text("precious")
    items = MapReduce.items([Item(), Item()])
    result = mapreduce(2, 1, storage="files").run(items, mapper, lambda values: sorted(set(values)))
    seen = dict(result.pairs())
    print(seen["settings"], len(seen["hidden"]), len(seen["own"]))
