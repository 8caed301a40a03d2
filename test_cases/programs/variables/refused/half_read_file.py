"""FILE cannot be handed"""

from harness import compare

from mapreduce import Mapper

FILE = open(__file__)  # noqa: SIM115


class Job(Mapper):
    def map(self, key, value):
        yield key, FILE.tell()


if __name__ == "__main__":
    FILE.readline()
    compare(Job)
