"""Small applications, one for each property under test.  Workers import this, and not pytest."""

import os
import random
import signal
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from mapreduce import Mapper, Reducer


def first_time(name):
    """Return True to one caller only, among all the processes of a test."""
    try:
        Path(f"once-{name}").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


class Sum(Reducer):
    def reduce(self, key, values):
        yield key, sum(values)


class Collect(Reducer):
    def reduce(self, key, values):
        yield key, list(values)


class Count(Mapper, Sum):
    def map(self, key, value):
        self.count("lines")
        for word in value.split():
            yield word, 1


class CombinedCount(Count):
    combine = Sum.reduce


class Echo(Mapper):
    """Gives back the records."""

    def map(self, key, value):
        yield key, value


class Given(Mapper):
    """Record n yields pair n of params["pairs"]."""

    def map(self, key, value):
        yield self.params["pairs"][int(value)]


class Total(Mapper, Sum):
    """Adds the numbers on each line, and so fails in mid-record on `1 oops`."""

    def map(self, key, value):
        for field in value.split():
            yield "total", int(field)


class SumColumn(Mapper, Sum):
    def map(self, key, value):
        yield "n", int(value["n"])


class Double(Mapper, Sum):
    def map(self, key, value):
        if value < 8:
            self.count("small")
        yield key, 2 * value


class ReusedList(Mapper, Collect):
    def before_map(self):
        self.seen = []

    def map(self, key, value):
        self.seen.append(value)
        yield "seen", self.seen
        yield "nested", (self.seen,)


class Sequences(Mapper, Reducer):
    def map(self, key, value):
        yield "k", int(value)

    def reduce(self, key, values):
        yield "sum, len", (sum(values), len(values))
        yield "ends", (values[0], values[-1], values[1:3])
        yield "in order", list(values) == sorted(values)
        yield "type", type(values).__name__


class Hooks(Mapper, Reducer):
    def before_map(self):
        self.records = 0

    def map(self, key, value):
        self.records += 1

    def after_map(self):
        yield "records", self.records

    def before_reduce(self):
        self.keys = 0

    def reduce(self, key, values):
        self.keys += 1
        return [(key, list(values))]

    def after_reduce(self):
        yield "keys", self.keys


class ByLength(Count):
    def partition(self, key, regions):
        return len(key) % regions


class BigCounter(Mapper):
    def map(self, key, value):
        self.count("big", 2**31)
        yield value, None


@dataclass
class Point:
    x: int
    y: int


class Points(Mapper, Collect):
    def map(self, key, value):
        yield "points", Point(*map(int, value.split()))


class DiesHalfway(Count):
    def map(self, key, value):
        if value == "halfway" and first_time("die"):
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        yield from super().map(key, value)


class ExitsAtRandom(Count):
    """Exits, once, at each record and key that a seeded draw picks."""

    def _maybe_exit(self, where):
        if random.Random(where).random() < 0.02 and first_time(where.replace(" ", "-")):
            os._exit(random.Random(where).choice([0, 1]))

    def map(self, key, value):
        self._maybe_exit(f"map {value}")
        yield from super().map(key, value)

    def reduce(self, key, values):
        self._maybe_exit(f"reduce {key}")
        yield from super().reduce(key, values)


class StopsOnce(Count):
    def map(self, key, value):
        if first_time("stop"):
            os.kill(os.getpid(), signal.SIGSTOP)
        yield from super().map(key, value)


class Plods(Count):
    def map(self, key, value):
        time.sleep(0.1)
        yield from super().map(key, value)


class SlowToPickle:
    def __reduce__(self):
        time.sleep(0.01)
        return SlowToPickle, (), {"padding": os.urandom(5000)}


class WritesSlowly(Mapper, Reducer):
    def map(self, key, value):
        yield value, SlowToPickle()

    def reduce(self, key, values):
        yield key, len(values)


class StallsOnce(Count):
    def map(self, key, value):
        if value == "stall" and first_time("stall"):
            time.sleep(600)
        yield from super().map(key, value)


class Vandal(Count):
    """Before the reducer reads them, does params["damage"] to the shuffle's data, once."""

    def __init__(self):
        if sys.orig_argv[1].endswith("reducer_server.py") and first_time("damage"):
            self.params["damage"](next(Path().glob(".Output.work-*")))


class Draws(Mapper, Reducer):
    """No two attempts at a map task agree, so a mixture of them shows in the answer."""

    def map(self, key, value):
        draw = random.random()
        return [(number, draw) for number in range(8)]

    def __init__(self):
        if Path("reduced").exists() and first_time("vandal"):
            for path in Path().glob(".Output.work-*/intermediate_file*_1"):
                path.unlink()

    def reduce(self, key, values):
        yield key, values[0]

    def after_reduce(self):
        Path("reduced").touch()


class AlwaysLoses(Count):
    def __init__(self):
        for path in Path().glob(".Output.work-*/intermediate_file*"):
            path.unlink()


class Saves(Count):
    def after_reduce(self):
        Path("Output/notes.txt").write_text("mine")


class Threaded(Mapper):
    def map(self, key, value):
        def count():
            for _ in range(250_000):
                self.count("n")

        threads = [threading.Thread(target=count) for _ in range(4)]
        for each in threading.Thread.start, threading.Thread.join:
            list(map(each, threads))


class Identity(Mapper):
    """Each item is a pair."""

    def map(self, key, value):
        yield value


class Sorts(Mapper, Reducer):
    def map(self, key, value):
        yield "k", -value

    def reduce(self, key, values):
        values.sort()
        yield key, (values[0], values.pop(), len(values))


class FailsUntilMended(Reducer):
    def reduce(self, key, values):
        if not os.path.exists("mended"):
            raise ValueError
        yield key, sum(values)


class Scale(Mapper):
    def map(self, key, value):
        yield "total", self.params["times"](value)


class Opens(Mapper):
    """Looks for a file for each record."""

    def map(self, key, value):
        try:
            Path(f"cached-{value}").read_text()
        except OSError:
            yield "missing", 1
