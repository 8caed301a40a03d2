"""python sees.py FORM: print what a job sees of the variables that its main block has changed."""

import dataclasses
import decimal
import functools
import json
import logging
import os
import re
import sys
import threading
from collections import defaultdict
from dataclasses import MISSING as LIBRARYS_OWN

import settings
from settings import MISSING

from mapreduce import Mapper, MapReduce, mapreduce

STOP = set()
INDEX = defaultdict(list)
ORDER = [3, 1, 2]
TABLE = {}
lookup = TABLE.get
KEYS = TABLE.keys()
SALT = os.urandom(8).hex()
FAST, SLOW = object(), object()
MODE = FAST
LOCK = threading.Lock()
GUARDED = {"lock": threading.Lock(), "n": 1}
LOG = logging.getLogger(__name__)
VOWELS = re.compile("|".join(set("aeiou")))
ALL, BY_NAME = [], {}
decimal.getcontext().prec = 3


class Node:
    pass


def with_a_default(table=TABLE):
    return table.get("fig")


def closing_over(table):
    return lambda: table.get("fig")


closure = closing_over(TABLE)


@functools.cache
def model():
    return "loaded"


def look(limit):
    with LOCK, GUARDED["lock"]:
        LOG.debug(VOWELS.findall("fig"))
    return {
        "rebound": sorted(STOP),
        "filled": INDEX["fig"],
        "sorted": ORDER,
        "made in the main block": LATE,
        "a helper's": settings.WEIGHT,
        "a helper's function": settings.score(),
        "a class's": limit,
        "aliases": [lookup("fig"), with_a_default(), closure(), list(KEYS)],
        "sentinels": [settings.find(TABLE, "kiwi") is MISSING, MODE is SLOW, MODE is not FAST],
        "one object in two variables": BY_NAME["root"] in ALL,
        "beside a lock": GUARDED["n"],
        "a connection": settings.DB.execute("SELECT 7").fetchone()[0],
        "a cache": model(),
        "drawn by the import": SALT,
        "decimal": str(decimal.Decimal(1) / 3),
        "recursion": sys.getrecursionlimit(),
        "assert": __debug__,
    }


class Job(Mapper):
    limit = 1

    def map(self, key, value):
        assert LIBRARYS_OWN is dataclasses.MISSING
        yield key, look(self.limit)


if __name__ == "__main__":
    STOP = {"the"}
    INDEX["fig"].append(1)
    ORDER.sort()
    LATE = "late"
    TABLE["fig"] = 5
    MODE = SLOW
    GUARDED["n"] = 2
    BY_NAME["root"] = Node() if sys.argv[1] != "function" else object()
    ALL.append(BY_NAME["root"])
    Job.limit = 4
    settings.WEIGHT = 2
    settings.score = lambda: "patched"
    sys.setrecursionlimit(1234)
    model()

    items = MapReduce.items([0, 1])
    if sys.argv[1] == "function":
        result = mapreduce(2, 0).run(items, lambda item, _: [(item, look(4))], None)
    elif sys.argv[1] == "check":
        sys.exit(not MapReduce.check(Job, input=items, N=1, reducers=0))
    else:
        result = MapReduce.run(Job, input=items, N=2, reducers=0, engine=sys.argv[1])
    print(json.dumps([look(4), *(found for _, found in result.pairs())]))
