"""would then remove"""

import os
import shutil
from pathlib import Path

from harness import compare

from mapreduce import Mapper

shutil.rmtree("plots", ignore_errors=True)
os.mkdir("plots")


class Job(Mapper):
    def map(self, key, value):
        yield key, 7


if __name__ == "__main__":
    Path("plots/mine").touch()
    try:
        compare(Job)
    finally:
        assert os.listdir("plots") == ["mine"]
