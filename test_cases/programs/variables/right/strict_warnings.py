"""The program's filters of warnings hold."""

import warnings

from harness import compare

from mapreduce import Mapper


class Mine(UserWarning):
    pass


def raises(category):
    try:
        warnings.warn("!", category, stacklevel=1)
    except category:
        return True
    return False


class Job(Mapper):
    def map(self, key, value):
        yield key, (raises(Mine), raises(FutureWarning))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    warnings.filterwarnings("error", category=Mine, module="__main__")
    compare(Job)
