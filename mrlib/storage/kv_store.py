"""The key-value store: it holds the shuffle in SQLite, and deals its keys out evenly.

With storage=store, it runs as a process of its own, and its public methods are called by XML-RPC:

    put()     A mapper stores batches of sorted groups, each beside a batch of its keys alone.
    seal()    The master names the winners.  The store merges their keys, counts the distinct
              ones, and cuts them into equal ranges: one region for each reducer.
    get()     A reducer gets the batches that hold its range.

The table `batches` has what every attempt put, under that attempt's random name (its *writer*).
The table `sealed` says which groups of the winners' batches are in which region.

The store never opens a batch of values, and a key that is not plain comes as its rank (see
mrlib/shuffle/keys.py).  So it needs none of the user's classes.  Every call is safe to repeat.
"""

import sqlite3
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import groupby, islice
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from mrlib.base.errors import LostOutput
from mrlib.base.records import Group, Location, Struct
from mrlib.shuffle import batches
from mrlib.shuffle.disk_values import DiskValues
from mrlib.shuffle.keys import key_of, rank_of
from mrlib.shuffle.merging import Merge, Source
from mrlib.shuffle.ranks import Rank, sort_key
from mrlib.shuffle.scratch import Scratch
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

_TO_THE_END = -1  # as a `stop` in the table `sealed`
_BLOCK = 4096  # how many merged keys are written to the scratch file at a time


class _KeyBatch(NamedTuple):
    """The keys of one stored batch, as groups whose values mean nothing."""

    number: int  # among its writer's batches
    run: int
    batch: bytes


class KeyValueStore:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._lock = threading.Lock()  # each call has a thread, and they share one connection
        if not _is_sound(folder / DATABASE):
            for file in folder.iterdir():
                file.unlink()
        self._db = sqlite3.connect(folder / DATABASE, check_same_thread=False)
        self._db.executescript(_SCHEMA)
        self._lost: set[str] = set()

    def put(self, writer: str, rows: list[Struct]) -> bool:
        """Store some of an attempt's batches."""
        insert = """
            INSERT OR IGNORE INTO batches
            VALUES (:writer, :number, :run, :is_ranked, :keys, :groups)
        """
        named_rows = [{**row, "writer": writer} for row in rows]
        with self._lock, self._db:  # `with` a connection is one transaction
            self._db.executemany(insert, named_rows)
        return True

    def verify(self, location: Location) -> bool:
        """Tell whether all of an attempt's batches are here, with the right checksums."""
        query = "SELECT keys, groups FROM batches WHERE writer = ?"
        size = 0
        try:
            with self._lock:
                for keys, groups in self._db.execute(query, [location["file"]]):
                    batches.verify(keys)
                    batches.verify(groups)
                    size += len(groups)
            return size == int(location["size"])
        except (batches.Damaged, sqlite3.DatabaseError, TypeError):  # a field may not be bytes
            return False

    def lose(self, writer: str) -> bool:
        """Lose an attempt's batches on purpose, for the injected fault."""
        with self._lock, self._db:
            self._db.execute("DELETE FROM batches WHERE writer = ?", [writer])
            self._lost.add(writer)  # which could not be told otherwise, if it had none
        return True

    def seal(self, winners: list[Location], regions: int, memory_mb: float) -> int:
        """Make these attempts' batches the store's whole contents, and count its keys."""
        # If any keys came as ranks, all must be compared in that form.
        ranked = not all(winner["plain_keys"] for winner in winners)
        with self._lock, self._db, Scratch(str(self._folder)) as scratch:
            keys = self._distinct_keys(winners, ranked, int(memory_mb * 2**20), scratch)
            # A region's *border* is its first key.  To find those, all must first be counted.
            on_disk = DiskValues(scratch.shared_file())
            while block := list(islice(keys, _BLOCK)):
                on_disk.store(block)
            count = len(on_disk)
            borders = [on_disk[count * region // regions] for region in range(1, regions) if count]
            if not ranked:  # plain keys may be of several types, which only ranks can order
                borders = [sort_key(key) for key in borders]
            self._db.execute("DELETE FROM sealed")
            for mapper, winner in enumerate(winners):
                self._deal_out(mapper, winner, borders, ranked)
            self._db.execute("DELETE FROM batches WHERE writer NOT IN (SELECT writer FROM sealed)")
            return count

    def _distinct_keys(
        self, winners: list[Location], ranked: bool, memory: int, scratch: Scratch
    ) -> Iterator[Any]:
        """Merge the winners' keys, as a reducer merges their groups."""
        sources = []
        for winner in winners:
            for _run, rows in groupby(self._key_batches(winner, ranked), attrgetter("run")):
                run = (row.batch for row in rows)
                sources.append(Source.written_to(scratch.shared_file(), run, None))
        merge = Merge(sources, plain_keys=True, memory=memory, scratch=scratch.shared_file)
        return map(key_of, merge)

    def _deal_out(self, mapper: int, winner: Location, borders: list[Rank], ranked: bool) -> None:
        """Note which groups of each of a winner's batches go to which region."""
        insert = "INSERT INTO sealed VALUES (?, ?, ?, ?, ?, ?)"
        rank: Callable[[Group], Rank] = key_of if ranked else rank_of
        for row in self._key_batches(winner, ranked):
            groups = batches.decode(row.batch)
            start = 0
            while start < len(groups):
                region = bisect_right(borders, rank(groups[start]))
                if region < len(borders):
                    stop = bisect_left(groups, borders[region], key=rank)
                else:  # the last region has no upper border
                    stop = len(groups)
                stored_stop = _TO_THE_END if stop == len(groups) else stop
                share = region, mapper, row.number, winner["file"], start, stored_stop
                self._db.execute(insert, share)
                start = stop

    def _key_batches(self, winner: Location, ranked: bool) -> Iterator[_KeyBatch]:
        """Yield the keys of each of an attempt's batches.  Raise LostOutput if any are damaged."""
        query = """
            SELECT number, run, is_ranked, keys, length(groups) FROM batches
            WHERE writer = ? ORDER BY number
        """
        total = 0
        try:
            for number, run, is_ranked, batch, size in self._db.execute(query, [winner["file"]]):
                batches.verify(batch)
                if ranked and not is_ranked:
                    groups = batches.decode(batch)
                    batch = batches.encode([(sort_key(key), values) for key, values in groups])
                total += size
                yield _KeyBatch(number, run, batch)
            if total != int(winner["size"]) or winner["file"] in self._lost:
                raise batches.Damaged("some of it is missing")
        except batches.Damaged as error:
            raise LostOutput([winner["file"]], str(error)) from None

    def get(self, region: int, after: list[int]) -> list[Struct]:
        """Return a region's next batches, after one [mapper, number].  At the end, return []."""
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
                row = {"mapper": mapper, "number": number, "run": run, "groups": groups}
                if (start, stop) != (0, _TO_THE_END):  # only these of its groups are in the region
                    row.update(start=start, stop=stop)
                rows.append(row)
                size += len(groups)
                if size >= TRANSFER:
                    break
        return rows


def _is_sound(path: Path) -> bool:
    """Tell whether an earlier run's database can be used."""
    try:
        with closing(sqlite3.connect(path)) as database:
            (verdict,) = database.execute("PRAGMA quick_check").fetchone()
    except sqlite3.DatabaseError:
        return False
    return bool(verdict == "ok")


if __name__ == "__main__":
    serve(KeyValueStore)
