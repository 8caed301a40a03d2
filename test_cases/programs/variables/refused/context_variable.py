"""USER cannot be handed"""

import contextvars

from harness import compare

from mapreduce import Mapper

USER = contextvars.ContextVar("user", default="nobody")


class Job(Mapper):
    def map(self, key, value):
        yield key, USER.get()


if __name__ == "__main__":
    USER.set("ann")
    compare(Job)
