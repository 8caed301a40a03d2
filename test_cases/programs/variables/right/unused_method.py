"""Only a method that the job never calls uses a changed resource."""

import hashlib

from harness import compare

from mapreduce import Mapper

HASHER = hashlib.md5()


class Tools:
    def seven(self):
        return 7

    def report(self):
        return HASHER.hexdigest()


class Job(Mapper):
    def map(self, key, value):
        yield key, Tools().seven()


if __name__ == "__main__":
    HASHER.update(b"salt")
    compare(Job)
