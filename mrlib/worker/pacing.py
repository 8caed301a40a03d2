"""--pace: a wrapper that makes each record and each key take longer, so that a class can follow."""

import io
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mrlib.application.methods import Methods, TaskContext
from mrlib.base.records import Pair

STEP_SECONDS = 0.1


def paced(methods: Methods, context: TaskContext) -> Methods:
    def pause() -> None:
        """Wait, but let the master see that this is no hang."""
        deadline = time.monotonic() + context.options.pace
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, STEP_SECONDS))
            context.progress.advance()

    def line_by_line(blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            for line in io.BytesIO(block):
                pause()
                yield line

    def slow_map(key: Any, value: Any) -> Iterable[Pair]:
        if context.options.is_streaming:  # A command is given a whole piece at once.
            return methods.map(key, line_by_line(value))
        pause()
        return methods.map(key, value)

    def slow_reduce(key: Any, values: Sequence[Any]) -> Iterable[Pair]:
        pause()
        return methods.reduce(key, values)

    return methods._replace(map=slow_map, reduce=slow_reduce)
