"""LOCAL cannot be handed"""

import threading

from harness import compare

from mapreduce import Mapper

LOCAL = threading.local()
LOCAL.skipped = set()


class Job(Mapper):
    def map(self, key, value):
        yield key, value in LOCAL.skipped


if __name__ == "__main__":
    LOCAL.skipped.add(1)
    compare(Job)
