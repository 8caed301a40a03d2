"""Each task writes to arrays that are backed by a file.  Print what reaches that file."""

import numpy

from mapreduce import Mapper, MapReduce, mapreduce

OUT = numpy.memmap("out.bin", "uint8", "r+")


class Job(Mapper):
    def map(self, key, value):
        OUT[value] = 1
        VIEW[value] = 2
        PRIVATE[value] = 9
        yield key, int(PRIVATE[-1])


def mapper(value, key):
    LATE[1, value] = 3


if __name__ == "__main__":
    items = MapReduce.items(range(4))
    VIEW = numpy.asarray(OUT)[4::2]
    PRIVATE = numpy.memmap("out.bin", "uint8", "c")
    PRIVATE[-1] = 7
    assert dict(MapReduce.run(Job, input=items, N=4, reducers=0).pairs())[0] == 7
    LATE = numpy.memmap("out.bin", "uint8", "r+", offset=8, shape=(2, 4))
    mapreduce(4, 0, storage="files").run(items, mapper, None)
    print(*numpy.fromfile("out.bin", "uint8"), sep="")
