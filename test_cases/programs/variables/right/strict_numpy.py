"""What numpy.seterr() has set holds."""

import numpy
from harness import compare


def mapper(value, key):
    yield key, numpy.geterr()


if __name__ == "__main__":
    numpy.seterr(all="raise")
    compare(mapper)
