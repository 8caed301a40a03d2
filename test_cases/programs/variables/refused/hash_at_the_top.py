"""zlib.crc32"""

from harness import compare

from mapreduce import Mapper

SEEN = {hash(word) for word in ["fig"]}


class Job(Mapper):
    def map(self, key, value):
        yield key, hash("fig") in SEEN


if __name__ == "__main__":
    compare(Job)
