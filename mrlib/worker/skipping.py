"""skip_bad_records, in a mapper: a wrapper that leaves out a record on which `map` raises.

The record must leave no trace, so its pairs are held back until `map` has got through it.
"""

import traceback
from typing import Any

from mrlib.application.methods import Methods, TaskContext
from mrlib.base.errors import MapReduceError, shorten
from mrlib.base.records import Pair
from mrlib.data.reader import over_limit
from mrlib.data.values import as_pair, capture
from mrlib.worker.blame import blame


def skipping_bad_records(methods: Methods, context: TaskContext) -> Methods:
    progress, reader = context.progress, context.reader

    def careful_map(key: Any, value: Any) -> list[Pair]:
        try:
            progress.pairs = methods.map(key, value)
            return [_copy_of(pair) for pair in progress.pairs]
        except MapReduceError:
            raise  # the application is wrong, not the record
        except Exception as error:
            record = progress.item
            cause = shorten(traceback.format_exception_only(error)[-1].strip())
            if reader.skip(record[0], reader.format.last_line(record), value, cause):
                return []
            text = blame(error, progress).faultString
            raise MapReduceError(f"{text}\n{over_limit(context.options)}") from error

    return methods._replace(map=careful_map)


def _copy_of(pair: Any) -> Pair:
    (key, value), _size = capture(as_pair(pair))
    return key, value
