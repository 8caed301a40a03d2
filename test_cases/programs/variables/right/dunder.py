"""A global has a special name."""

from harness import compare

from mapreduce import Mapper

__version__ = 1


class Job(Mapper):
    def map(self, key, value):
        yield key, __version__


if __name__ == "__main__":
    __version__ = 2
    compare(Job)
