"""fetch, which mapper uses,"""

from unittest import mock

from harness import compare

fetch = mock.MagicMock(return_value=7)


def mapper(value, key):
    yield key, fetch()


if __name__ == "__main__":
    compare(mapper)
