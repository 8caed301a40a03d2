"""STARTED, which mapper uses,"""

import datetime

from harness import compare
from helper import Wrapper

STARTED = Wrapper(datetime.datetime.now())


def mapper(value, key):
    yield key, STARTED.year


if __name__ == "__main__":
    compare(mapper)
