"""The job changes copies of arrays, and looks at them through their slices."""

import numpy
from harness import compare

from mapreduce import Mapper

GRID = numpy.zeros(400 * 400).reshape(400, 400)  # It is copied for its size.
INNER = GRID[1:-1, 1:-1]
COLUMNS = numpy.zeros((2, 3), order="F")
BACKWARDS = COLUMNS[::-1, ::-1].T
ZEROS = numpy.zeros((2, 1))
ROW = ZEROS[0]
DAYS = numpy.zeros(3, "datetime64[D]")
LAST_DAY = DAYS[2:]
NAMES = numpy.array(["a", "b"], dtype=object)  # Its slices are copied apart.
LAST_NAME = NAMES[1:]
NO_ROWS = numpy.zeros(0, [("age", "i2"), ("height", "f8")])
HEIGHTS = NO_ROWS["height"]


def look(key, value):
    GRID[:] = value + 1
    COLUMNS[0, 1] = value + 1
    DAYS[2] = value + 1
    ROW[0] = value + 1
    assert ZEROS.tolist() == [[0], [value + 1]]
    assert len(NO_ROWS) == len(HEIGHTS) == 0
    yield key, (INNER.mean(), BACKWARDS.tolist(), LAST_DAY.tolist(), [*NAMES, *LAST_NAME])


class Job(Mapper):
    def map(self, key, value):
        yield from look(key, value)


if __name__ == "__main__":
    COLUMNS[1, 0] = DAYS[0] = 9
    ROW = ZEROS[1]  # which equals the one that a worker's import makes
    NAMES[1] = "c"
    NO_ROWS = NO_ROWS.reshape(0, 1)
    compare(Job)
