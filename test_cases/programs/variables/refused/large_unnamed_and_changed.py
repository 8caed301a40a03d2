"""Write helper.TABLE in the code"""

import helper
from harness import compare

from mapreduce import Mapper


class Job(Mapper):
    def map(self, key, value):
        yield key, getattr(helper, "table".upper())[7]


if __name__ == "__main__":
    helper.TABLE[7] = "seven"
    compare(Job)
