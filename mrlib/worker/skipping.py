"""Bad records, in a mapper (the paper's section 4.6).  Each function here wraps its `map`.

If `map` raises, the mapper can skip the record by itself.  If `map` crashes or hangs, only the
master is left to act.  So after such a death, each retry tells the master which record it is on.
When two die on the same one, the master has the next attempt skip it.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from mrlib.application.methods import Methods, TaskContext
from mrlib.base.errors import MapReduceError
from mrlib.base.records import Pair, RecordName
from mrlib.base.tracebacks import last_line_of
from mrlib.input.reader import over_limit
from mrlib.rpc import lifeline
from mrlib.shuffle.disk_values import DiskValues
from mrlib.shuffle.values import as_pair, capture
from mrlib.worker.blame import blame


def naming_each_record(methods: Methods, context: TaskContext) -> Methods:
    progress, reader = context.progress, context.reader

    def map_aloud(key: Any, value: Any) -> Iterator[Pair]:
        record = progress.item
        lifeline.say_record(RecordName(reader.identify(record), reader.describe(record)))
        yield from methods.map(key, value)
        lifeline.say_record(None)  # A death from now on is not this record's doing.

    return methods._replace(map=map_aloud)


def skipping_bad_records(methods: Methods, context: TaskContext, deadly: dict[str, str]) -> Methods:
    """A skipped record must leave no trace, so its pairs are held back until `map` is through."""
    progress, reader = context.progress, context.reader

    def skip(value: Any, cause: str) -> bool:
        record = progress.item
        return reader.skip(record[0], reader.format.last_line(record), value, cause)

    def careful_map(key: Any, value: Any) -> Iterable[Pair]:
        cause = deadly.get(reader.identify(progress.item)) if deadly else None
        if cause:
            if skip(value, cause):
                return []
            problem = f"map failed {progress.place()}\n{cause}"
            raise MapReduceError(f"{problem}\n{over_limit(context.options)}")
        counted = dict(context.counters.totals)
        try:
            progress.pairs = methods.map(key, value)
            return _held_back(progress.pairs, context)
        except (MapReduceError, MemoryError, _CannotHold):
            raise  # The record is not to blame.
        except Exception as error:
            context.counters.totals = counted
            if skip(value, last_line_of(error)):
                lifeline.say_record(None)
                return []
            problem = blame(error, progress).faultString
            raise MapReduceError(f"{problem}\n{over_limit(context.options)}") from error

    return methods._replace(map=careful_map)


class _CannotHold(OSError):
    """Our own file has failed, and not the user's `map`."""


def _held_back(pairs: Iterable[Pair], context: TaskContext) -> Iterable[Pair]:
    """Take all of one call's pairs.  Those that do not fit in memory wait in a file."""
    held: list[Pair] = []
    room = limit = context.options.memory // 8
    on_disk = None
    for pair in pairs:
        copy, size = capture(as_pair(pair))
        held.append(copy)
        room -= size
        if room < 0:
            try:
                on_disk = on_disk or DiskValues(context.scratch.shared_file())
                on_disk.store(held)
            except OSError as error:
                raise _CannotHold(*error.args) from None
            held, room = [], limit
    return chain(on_disk, held) if on_disk else held
