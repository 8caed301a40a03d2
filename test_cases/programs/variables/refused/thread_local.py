"""LOCAL cannot be handed"""

import threading

from harness import compare

from mapreduce import Mapper

LOCAL = threading.local()
LOCAL.limit = 1


class Job(Mapper):
    def map(self, key, value):
        yield key, LOCAL.limit


if __name__ == "__main__":
    vars(LOCAL).update(limit=5)
    compare(Job)
