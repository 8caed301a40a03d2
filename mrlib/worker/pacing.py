"""--pace: a wrapper that makes each record and each key take longer, so that a class can follow.

The pause comes after the call, so that the live page has its pairs to show meanwhile.
"""

import io
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mrlib.application.methods import Methods, TaskContext
from mrlib.base.records import Pair
from mrlib.base.wording import brief

STEP_SECONDS = 0.1


def paced(methods: Methods, context: TaskContext) -> Methods:
    progress = context.progress
    bytes_given = 0  # to a command

    def pause() -> None:
        """Wait, but let the master see that this is no hang."""
        deadline = time.monotonic() + context.options.pace
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, STEP_SECONDS))
            progress.advance()

    def line_by_line(blocks: Iterable[bytes]) -> Iterator[bytes]:
        nonlocal bytes_given
        for block in blocks:
            for line in io.BytesIO(block):
                if progress.call:
                    progress.call.given = brief(line.decode("utf-8", "replace").rstrip("\r\n"))
                yield line
                pause()
                bytes_given += len(line)
        if progress.call:  # Its pairs come now, and they are not the last line's.
            progress.call.given = ""

    def slow_map(key: Any, value: Any) -> Iterator[Pair]:
        if context.options.is_streaming:  # A command is given a whole piece in one call.
            progress.bytes_done = lambda: bytes_given
            value = line_by_line(value)
        yield from methods.map(key, value)
        pause()

    def slow_reduce(key: Any, values: Sequence[Any]) -> Iterator[Pair]:
        yield from methods.reduce(key, values)
        pause()

    return methods._replace(map=slow_map, reduce=slow_reduce)
