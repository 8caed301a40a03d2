"""The job changes a copy of a dict, and looks at it through its views."""

from types import MappingProxyType

from harness import compare

from mapreduce import Mapper

PRICES = {}
KNOWN = PRICES.keys()
READ_ONLY = MappingProxyType(PRICES)


class Job(Mapper):
    def map(self, key, value):
        PRICES[value] = 0
        yield key, (value in KNOWN, value in READ_ONLY, "fig" in KNOWN)


if __name__ == "__main__":
    PRICES["fig"] = 2
    compare(Job)
