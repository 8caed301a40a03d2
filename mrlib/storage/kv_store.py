"""The key-value store: it holds the shuffle in SQLite, and deals its keys out evenly.

Mappers put batches of sorted groups, each beside a batch of its keys alone.
Sealing merges the winners' keys, which counts the distinct ones and finds the
key at which each reducer's range starts.  A reducer then gets the batches that
hold its range.  The store never opens a batch of values, so it needs none of the
user's classes.  Every call is safe to repeat.
"""

import sqlite3
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import groupby, islice
from pathlib import Path
from typing import IO, Any

from mrlib.base.errors import LostOutput
from mrlib.base.records import Location, Struct
from mrlib.data import batches
from mrlib.data.keys import key_of, sort_key
from mrlib.data.merging import Merge, Source
from mrlib.data.scratch import Scratch
from mrlib.storage.services import TRANSFER, serve
from mrlib.storage.store import DATABASE

# SQLite's journal lets the data outlive a killed store.  Only checksums guard against a power cut.
_SCHEMA = """
PRAGMA page_size = 8192;
PRAGMA journal_mode = TRUNCATE;
PRAGMA synchronous = OFF;
PRAGMA user_version = 2;
CREATE TABLE IF NOT EXISTS batches (
    writer TEXT, number INTEGER, run INTEGER, is_ranked INTEGER, keys BLOB, groups BLOB,
    PRIMARY KEY (writer, number)
);
CREATE TABLE IF NOT EXISTS sealed (
    region INTEGER, mapper INTEGER, number INTEGER, writer TEXT, start INTEGER, stop INTEGER,
    PRIMARY KEY (region, mapper, number)
);
"""

_BLOCK = 4096  # keys


class KeyValueStore:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._lock = threading.Lock()
        if not _is_sound(folder / DATABASE):
            for file in folder.iterdir():
                file.unlink()
        self._db = sqlite3.connect(folder / DATABASE, check_same_thread=False)
        self._db.executescript(_SCHEMA)

    def put(self, writer: str, rows: list[Struct]) -> bool:
        """Store some of an attempt's batches."""
        insert = """
            INSERT OR IGNORE INTO batches
            VALUES (:writer, :number, :run, :is_ranked, :keys, :groups)
        """
        with self._lock, self._db:
            self._db.executemany(insert, [{**row, "writer": writer} for row in rows])
        return True

    def verify(self, location: Location) -> bool:
        """Tell whether all of an attempt's batches are here, with the right checksums."""
        query = "SELECT keys, groups FROM batches WHERE writer = ?"
        size = 0
        with self._lock, suppress(batches.Damaged, sqlite3.DatabaseError, TypeError):
            for keys, groups in self._db.execute(query, [location["file"]]):
                batches.verify(keys)
                batches.verify(groups)
                size += len(groups)
            return size == int(location["size"])
        return False

    def seal(self, winners: list[Location], regions: int, memory_mb: float) -> int:
        """Make these attempts' batches the store's whole contents, and count its keys."""
        with self._lock, self._db, Scratch(str(self._folder)) as scratch:
            file, sources = scratch.shared_file(), []
            # If any keys came as sort keys, all must be compared in that form.
            ranked = not all(winner["plain_keys"] for winner in winners)
            for winner in winners:
                for _, run in groupby(self._keys(winner, ranked), lambda row: row[1]):
                    sources.append(Source.written_to(file, (row[2] for row in run), None))
            merge = Merge(sources, True, int(memory_mb * 2**20), scratch.shared_file)
            count, borders = _borders(map(key_of, merge), regions, file)

            def rank(group: Any) -> Any:
                return group[0] if ranked else sort_key(group[0])

            starts = [rank([key]) for key in borders]  # of every region but the first
            self._db.execute("DELETE FROM sealed")
            for mapper, winner in enumerate(winners):
                for number, _, batch in self._keys(winner, ranked):
                    keys, start = batches.decode(batch), 0
                    while start < len(keys):
                        region, stop = bisect_right(starts, rank(keys[start])), len(keys)
                        if region < len(starts):
                            stop = bisect_left(keys, starts[region], key=rank)
                        end = -1 if stop == len(keys) else stop
                        row = region, mapper, number, winner["file"], start, end
                        self._db.execute("INSERT INTO sealed VALUES (?, ?, ?, ?, ?, ?)", row)
                        start = stop
            return count

    def _keys(self, winner: Location, ranked: bool) -> Iterator[tuple[int, int, bytes]]:
        """Yield the number, the run and the keys of each of an attempt's batches."""
        query = """
            SELECT number, run, is_ranked, keys, length(groups) FROM batches
            WHERE writer = ? ORDER BY number
        """
        total = 0
        try:
            for number, run, is_ranked, batch, size in self._db.execute(query, [winner["file"]]):
                batches.verify(batch)
                if ranked and not is_ranked:
                    batch = batches.encode([(sort_key(k), v) for k, v in batches.decode(batch)])
                total += size
                yield number, run, batch
            if total != int(winner["size"]):
                raise batches.Damaged("some of it is missing")
        except batches.Damaged as error:
            raise LostOutput([winner["file"]], str(error)) from None

    def get(self, region: int, after: list[int]) -> list[Struct]:
        """Return a region's next batches, after one [mapper, number].  None are left at the end."""
        query = """
            SELECT mapper, number, writer, start, stop, run, groups
            FROM sealed LEFT JOIN batches USING (writer, number)
            WHERE region = ? AND (mapper, number) > (?, ?) ORDER BY mapper, number
        """
        rows: list[Struct] = []
        size = 0
        with self._lock, closing(self._db.execute(query, (region, *after))) as found:
            for mapper, number, writer, start, stop, run, groups in found:
                if groups is None:
                    raise LostOutput([writer], "it is missing")
                rows.append({"mapper": mapper, "number": number, "run": run, "groups": groups})
                if (start, stop) != (0, -1):  # only these of its groups are in the region
                    rows[-1].update(start=start, stop=stop)
                if (size := size + len(groups)) >= TRANSFER:
                    break
        return rows

    def drop_losers(self) -> bool:
        """Leave only the sealed batches, for a copy that is to be kept."""
        with self._lock, self._db:
            self._db.execute("DELETE FROM batches WHERE writer NOT IN (SELECT writer FROM sealed)")
        return True


def _borders(keys: Iterator[Any], regions: int, file: IO[bytes]) -> tuple[int, list[Any]]:
    """Count some sorted keys, and pick those that cut them into equal ranges."""
    blocks, count = [], 0
    while block := list(islice(keys, _BLOCK)):
        blocks.append(Source.written_to(file, [batches.encode(block)], None))
        count += len(block)
    borders = []
    for region in range(1, regions) if count else ():
        number, index = divmod(count * region // regions, _BLOCK)
        (batch,) = batches.read_run(blocks[number].opener, blocks[number].run)
        borders.append(batches.decode(batch)[index])
    return count, borders


def _is_sound(path: Path) -> bool:
    """Tell whether an earlier run's database can be used."""
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as database:
        return bool(database.execute("PRAGMA quick_check").fetchone() == ("ok",))
    return False


if __name__ == "__main__":
    serve(KeyValueStore)
