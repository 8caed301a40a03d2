"""The same, where the script is not imported."""

import pandas
from harness import compare

LIMIT = 0


def mapper(value, key):
    yield key, len(pandas.DataFrame({"n": range(9)}).query("n > @LIMIT"))


if __name__ == "__main__":
    LIMIT = 5
    compare(mapper)
