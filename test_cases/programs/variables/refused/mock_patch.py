"""helper.fetch cannot be handed"""

from unittest import mock

import helper
from harness import compare

from mapreduce import Mapper


class Job(Mapper):
    def map(self, key, value):
        yield key, helper.fetch()


if __name__ == "__main__":
    with mock.patch("helper.fetch", return_value=7):
        compare(Job)
