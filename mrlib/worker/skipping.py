"""Bad records, in a mapper (the paper's section 4.6).  Each function here wraps its `map`.

If `map` raises, the mapper can skip the record by itself.  If `map` crashes or hangs, only the
master is left to act.  So after such a death, each retry tells the master which record it is on.
When two die on the same one, the master has the next attempt skip it.
"""

import traceback
from collections.abc import Iterator
from typing import Any

from mrlib.application.methods import Methods, TaskContext
from mrlib.base.errors import MapReduceError, shorten
from mrlib.base.records import DeadlyRecord, Pair, RecordName
from mrlib.cluster import lifeline
from mrlib.data.reader import over_limit
from mrlib.data.values import as_pair, capture
from mrlib.worker.blame import blame


def naming_each_record(methods: Methods, context: TaskContext) -> Methods:
    progress, reader = context.progress, context.reader

    def map_aloud(key: Any, value: Any) -> Iterator[Pair]:
        record = progress.item
        lifeline.say_record(RecordName(reader.identify(record), reader.describe(record)))
        yield from methods.map(key, value)
        lifeline.say_record(None)  # A death from now on is not this record's doing.

    return methods._replace(map=map_aloud)


def skipping_bad_records(
    methods: Methods, context: TaskContext, deadly: list[DeadlyRecord]
) -> Methods:
    """A skipped record must leave no trace, so its pairs are held back until `map` is through."""
    progress, reader = context.progress, context.reader
    known_causes = dict(deadly)

    def skip(value: Any, cause: str) -> bool:
        record = progress.item
        return reader.skip(record[0], reader.format.last_line(record), value, cause)

    def careful_map(key: Any, value: Any) -> list[Pair]:
        cause = known_causes.get(reader.identify(progress.item)) if known_causes else None
        if cause:
            if skip(value, cause):
                return []
            problem = f"map failed {progress.place()}\n{cause}"
            raise MapReduceError(f"{problem}\n{over_limit(context.options)}")
        try:
            progress.pairs = methods.map(key, value)
            return [_copy_of(pair) for pair in progress.pairs]
        except MapReduceError:
            raise  # the application is wrong, not the record
        except Exception as error:
            last_line = traceback.format_exception_only(error)[-1].strip()
            if skip(value, shorten(last_line)):
                lifeline.say_record(None)
                return []
            problem = blame(error, progress).faultString
            raise MapReduceError(f"{problem}\n{over_limit(context.options)}") from error

    return methods._replace(map=careful_map)


def _copy_of(pair: Any) -> Pair:
    (key, value), _size = capture(as_pair(pair))
    return key, value
