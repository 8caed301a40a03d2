"""The program's locale holds."""

import contextlib
import locale

from harness import compare

from mapreduce import Mapper


class Job(Mapper):
    def map(self, key, value):
        yield key, locale.setlocale(locale.LC_NUMERIC)


if __name__ == "__main__":
    with contextlib.suppress(locale.Error):
        locale.setlocale(locale.LC_NUMERIC, "C.UTF-8")
    compare(Job)
