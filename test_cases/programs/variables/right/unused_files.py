"""The job uses eval and getattr, and not the files that the main block has opened."""

import contextlib

from harness import compare

from mapreduce import Mapper

LIMIT = 1


class Job(Mapper):
    def map(self, key, value):
        yield key, (eval("limit".upper()), getattr(value, "REAL".lower()))


if __name__ == "__main__":
    LIMIT = 7
    with contextlib.ExitStack() as stack:
        outs = {name: stack.enter_context(open(name, "w")) for name in "ab"}
        compare(Job)
