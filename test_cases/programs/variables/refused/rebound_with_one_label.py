"""LOG cannot be handed"""

import threading

from harness import compare

from mapreduce import Mapper


def local(name):
    storage = threading.local()
    storage._name = name
    return storage


LOG = local("first")


class Job(Mapper):
    def map(self, key, value):
        yield key, LOG._name


if __name__ == "__main__":
    LOG = local("second")
    compare(Job)
