"""Finding the modules whose classes are in a job's input, when that is items or earlier pairs.

A worker imports those before its task, as it does the job's own.  If it waited until it unpickled
the first such object, their top level would run after the variables had been handed over.

To unpickle the input here would take as long as the job.  But a pickle names a class in one way,
which is quick to search for:

    SHORT_BINUNICODE length "module" MEMOIZE SHORT_BINUNICODE length "Class" MEMOIZE STACK_GLOBAL

If the pickle has held the class's name already, a BINGET of that takes its place.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pickle import BINGET, LONG_BINGET, MEMOIZE, SHORT_BINUNICODE, STACK_GLOBAL

from mrlib.base.names import as_in_the_master
from mrlib.shuffle.batches import Damaged, read_batch

_NAME = SHORT_BINUNICODE + rb".((?:[\w.]|[\xc2-\xf4][\x80-\xbf]{1,3}?)+?)" + MEMOIZE  # in UTF-8
_BINGET = BINGET + b"."
_LONG_BINGET = LONG_BINGET + b"..\0\0"
_CLASS_NAME = b"(?:%s|%s|%s)" % (_NAME, _BINGET, _LONG_BINGET)
_CLASS = re.compile(_NAME + _CLASS_NAME + STACK_GLOBAL, re.DOTALL)

# A search is quick only if its pattern begins with a fixed byte.  So this one looks back from that.
_LOOKING_BACK = b"(?:(?<=%s.)|(?<=%s.)|(?<=%s.))" % (MEMOIZE, _BINGET, _LONG_BINGET)
_END_OF_A_CLASS = re.compile(STACK_GLOBAL + _LOOKING_BACK, re.DOTALL)
_LONGEST = 520  # bytes, of such a mention


def modules_named_in(paths: Iterable[str]) -> set[str]:
    names: set[bytes] = set()
    for batch in _batches_in(paths):
        for end in _END_OF_A_CLASS.finditer(batch):
            start = max(end.start() - _LONGEST, 0)
            for module, _class_name in _CLASS.findall(batch, start, end.end()):
                names.add(module)
    modules = [name.decode("utf-8", "replace") for name in names]
    return set(map(as_in_the_master, modules))


def _batches_in(paths: Iterable[str]) -> Iterator[bytes]:
    for path in paths:
        # The mapper that reads a damaged file will say so.
        with suppress(Damaged, OSError), open(path, "rb") as file:
            size = os.path.getsize(path)
            while file.tell() < size:
                yield read_batch(file, size)
