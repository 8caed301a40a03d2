"""Join two CSV files on a column.  The document's name tells which table a row is from."""

import sys
from collections.abc import Iterator, Sequence

from mapreduce import Mapper, MapReduce, Reducer

Row = dict[str, str]


class Join(Mapper, Reducer):
    def map(self, key: str, value: Row) -> Iterator[tuple[int, tuple[str, Row]]]:
        yield int(value["customer_id"]), (key, value)

    def reduce(self, key: int, values: Sequence[tuple[str, Row]]) -> Iterator[tuple[int, Row]]:
        customers = [row for table, row in values if table == "customers.csv"]
        for table, order in values:
            if table == "orders.csv":
                for customer in customers:
                    yield key, customer | order


if __name__ == "__main__":
    MapReduce.main(["Join/config.properties", *sys.argv[1:]])
