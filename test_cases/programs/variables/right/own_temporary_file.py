"""A worker's import may empty and remove what it has made itself."""

import os
import tempfile
from pathlib import Path

from harness import compare

from mapreduce import Mapper

handle, PATH = tempfile.mkstemp()
os.close(handle)
Path(PATH).write_text("1")
os.remove(PATH)


class Job(Mapper):
    def map(self, key, value):
        yield key, 7


if __name__ == "__main__":
    compare(Job)
