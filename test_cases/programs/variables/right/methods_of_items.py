"""Only an item's method reads the variable."""

import harness

TAX = 1


class Order:
    def price(self):
        return 10 * TAX


def mapper(order, key):
    yield 0, order.price()


if __name__ == "__main__":
    TAX = 2
    harness.ITEMS = [Order(), Order()]
    harness.compare(mapper)
