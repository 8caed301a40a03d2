"""Only the class of its items needs this script, whose top level changes another module."""

import harness
import helper

helper.LIMIT = 2
UNKNOWN = object()


class Sale:
    def city(self):
        return UNKNOWN


def mapper(sale, key):
    yield helper.LIMIT, sale.city() is UNKNOWN


if __name__ == "__main__":
    helper.LIMIT = 10
    harness.ITEMS = [Sale(), Sale()]
    harness.compare(mapper)
