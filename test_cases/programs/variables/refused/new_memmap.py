"""would then empty"""

import numpy
from harness import compare

from mapreduce import Mapper

OUT = numpy.memmap("out.bin", "uint8", "w+", shape=4)


class Job(Mapper):
    def map(self, key, value):
        yield key, int(OUT[0])


if __name__ == "__main__":
    OUT[0] = 5
    compare(Job)
