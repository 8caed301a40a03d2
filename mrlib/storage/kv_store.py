"""The key-value store: it holds the shuffle in SQLite and serves it by key index.

    python -m mrlib.storage.kv_store ADDRESS FOLDER

Mappers put batches of sorted groups, each beside a list of its keys' sort keys.
Sealing merges the winners' lists, which numbers the distinct keys in order, and
notes the numbers in each batch.  A reducer then gets the batches that hold its
range.  The store never opens a batch, so it needs none of the user's classes,
and keys group and sort by the very code that does it for files.
"""

import sqlite3
import sys
import tempfile
import threading
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import IO

from mrlib.data import batches
from mrlib.data.merging import Merge, Source
from mrlib.errors import LostOutput
from mrlib.storage.services import TRANSFER, serve
from mrlib.storage.store import DATABASE, Row, Slice, Written

# The job's data does not outlive this process, so a journal would protect nothing.
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA user_version = 1;
CREATE TABLE batches (
    writer INTEGER, number INTEGER, run INTEGER, keys BLOB, groups BLOB,
    PRIMARY KEY (writer, number)
);
CREATE TABLE sealed (
    mapper INTEGER, number INTEGER, writer INTEGER, first INTEGER, last INTEGER, indexes BLOB,
    PRIMARY KEY (mapper, number)
);
"""

_SORT_KEYS = "sort keys"  # a shape: they are in order by `<` alone


class KeyValueStore:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._lock = threading.Lock()
        self._db = sqlite3.connect(folder / DATABASE, check_same_thread=False)
        self._db.executescript(_SCHEMA)

    def put(self, writer: int, rows: list[Row]) -> None:
        """Store some of an attempt's batches.  Doing it again changes nothing."""
        with self._lock, self._db:
            insert = "INSERT OR IGNORE INTO batches VALUES (?, ?, ?, ?, ?)"
            self._db.executemany(insert, [(writer, *row) for row in rows])

    def seal(self, winners: list[Written], memory: int) -> int:
        """Make these attempts' batches the store's whole contents, and count its keys."""
        with self._lock, self._db, tempfile.TemporaryFile(dir=self._folder) as scratch:
            self._db.execute("DELETE FROM sealed")
            sources = [
                source
                for mapper, winner in enumerate(winners)
                for source in self._key_runs(mapper, winner, scratch)
            ]
            unfinished: defaultdict[tuple[int, int, int], array[int]] = defaultdict(
                lambda: array("q")
            )
            count = 0
            for count, (_, places) in enumerate(Merge(sources, memory, lambda: scratch), 1):
                for place in places:
                    indexes = unfinished[place]
                    indexes.append(count - 1)
                    mapper, number, length = place
                    if len(indexes) == length:
                        del unfinished[place]
                        writer = winners[mapper].writer
                        row = mapper, number, writer, indexes[0], indexes[-1], indexes.tobytes()
                        self._db.execute("INSERT INTO sealed VALUES (?, ?, ?, ?, ?, ?)", row)
            return count

    def _key_runs(self, mapper: int, winner: Written, scratch: IO[bytes]) -> Iterator[Source]:
        """Copy out a mapper's sort keys as runs, in which a key's value is its batch's name."""

        def relabelled(numbers: range) -> Iterator[bytes]:
            for number in numbers:
                query = "SELECT keys FROM batches WHERE writer = ? AND number = ?"
                row = self._db.execute(query, (winner.writer, number)).fetchone()
                try:
                    keys = batches.decode(row[0] if row else b"")
                except batches.Damaged as error:
                    raise LostOutput([mapper], str(error)) from None
                place = [(mapper, number, len(keys))]
                yield batches.encode([(key, place) for key in keys])

        for _, numbers in winner.runs:
            run = batches.write_run(scratch, _SORT_KEYS, relabelled(numbers))
            yield Source(mapper, lambda: nullcontext(scratch), run)

    def get(self, keys: range, after: tuple[int, int]) -> list[Slice]:
        """Return the next batches that hold keys in a range, after one (mapper, number)."""
        query = """
            SELECT mapper, sealed.number, run, groups, indexes
            FROM sealed LEFT JOIN batches USING (writer, number)
            WHERE (mapper, sealed.number) > (?, ?) AND last >= ? AND first < ?
            ORDER BY mapper, sealed.number
        """
        slices: list[Slice] = []
        size = 0
        with self._lock:
            rows = self._db.execute(query, (*after, keys.start, keys.stop))
            for mapper, number, run, groups, blob in rows:
                if groups is None:
                    raise LostOutput([mapper], "it is missing")
                indexes = array("q", blob)
                start, stop = bisect_left(indexes, keys.start), bisect_left(indexes, keys.stop)
                part = None if stop - start == len(indexes) else slice(start, stop)
                slices.append(Slice(mapper, number, run, groups, part))
                if (size := size + len(groups)) >= TRANSFER:
                    break
            rows.close()
        return slices

    def drop_losers(self) -> None:
        """Leave only the sealed batches, for a copy that is to be kept."""
        with self._lock, self._db:
            self._db.execute("DELETE FROM batches WHERE writer NOT IN (SELECT writer FROM sealed)")


if __name__ == "__main__":
    store = KeyValueStore(Path(sys.argv[2]))
    serve("kv_store", sys.argv[1], store.put, store.seal, store.get, store.drop_losers)
