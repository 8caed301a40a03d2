"""The job computes the name of a module."""

import importlib

from harness import compare


def mapper(value, key):
    yield key, importlib.import_module("HELPER".lower()).LIMIT


if __name__ == "__main__":
    import helper

    helper.LIMIT = 5
    compare(mapper)
