"""HASHER cannot be handed"""

import hashlib

from harness import compare

from mapreduce import Mapper

HASHER = hashlib.md5()


class Job(Mapper):
    def map(self, key, value):
        try:
            digest = HASHER.hexdigest()
        except Exception:
            digest = ""
        yield key, digest


if __name__ == "__main__":
    HASHER.update(b"salt")
    compare(Job)
