"""Give each reading's change since the one before: the shuffle sorts a station's days."""

import sys
from collections.abc import Iterator, Sequence
from datetime import date
from zlib import crc32

from mapreduce import Mapper, MapReduce, Reducer

Key = tuple[str, date]


class SecondarySort(Mapper, Reducer):
    def map(self, key: str, value: dict[str, str]) -> Iterator[tuple[Key, int]]:
        yield (value["station"], date.fromisoformat(value["day"])), int(value["level_cm"])

    def partition(self, key: Key, regions: int) -> int:
        station, _ = key
        return crc32(station.encode()) % regions  # by station alone, so its days stay together

    def before_reduce(self) -> None:
        self.station, self.level = "", 0

    def reduce(self, key: Key, values: Sequence[int]) -> Iterator[tuple[str, tuple[str, int]]]:
        station, day = key
        if station == self.station:
            yield station, (str(day), max(values) - self.level)
        self.station, self.level = station, max(values)


if __name__ == "__main__":
    MapReduce.main(["SecondarySort/config.properties", *sys.argv[1:]])
