"""STARTED cannot be handed"""

import datetime

from harness import compare

from mapreduce import Mapper


class Wrapper:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


STARTED = Wrapper(datetime.datetime.now())


class Job(Mapper):
    def map(self, key, value):
        yield key, STARTED.year


if __name__ == "__main__":
    compare(Job)
