"""A worker's import sets both variables again."""

import os

from harness import compare

from mapreduce import Mapper

os.environ["MODE"] = "default"
os.environ["DEBUGGING"] = "yes"


class Job(Mapper):
    def map(self, key, value):
        yield os.environ["MODE"], os.environ.get("DEBUGGING")


if __name__ == "__main__":
    os.environ["MODE"] = "chosen"
    del os.environ["DEBUGGING"]
    compare(Job)
