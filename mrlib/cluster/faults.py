"""Faults on purpose: which attempts suffer them, and how a worker inflicts them on itself."""

import threading
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random
from typing import IO, Any

from mrlib.cluster.children import die
from mrlib.context import Context
from mrlib.data.merging import Source
from mrlib.data.output import Block
from mrlib.data.text import Piece
from mrlib.errors import ConfigError, plural
from mrlib.options import FAULT_KINDS, PHASES, Options
from mrlib.storage import SortedRun, TaskStorage

SLOW_SECONDS = 5


class FaultPlan:
    """A function of the options alone, so no timing can change which fault strikes where."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._first: dict[tuple[str, int], str] = {}
        if options.engine == "inline" and repeat_flags(options):
            raise ConfigError(
                "kill_random, faults and chaos need workers that are processes of their own, "
                "so they cannot work with engine=inline."
            )
        for fault in options.faults:
            kind, phase, task = fault.split(":")
            if int(task) >= options.tasks(phase):
                tasks = plural(options.tasks(phase), f"{phase} task")
                raise ConfigError(f"faults names {fault}, but the job has {tasks}, from 0.")
            if self._first.setdefault((phase, int(task)), kind) != kind:
                raise ConfigError(f"faults names {phase} task {task} twice. It can suffer one.")
            if kind == "hang" and not options.task_timeout and not options.backups:
                raise ConfigError(f"With task_timeout=0, the job would wait for {fault} for ever.")
        for phase in PHASES if options.kill_random else ():
            spared = [
                task for task in range(options.tasks(phase)) if (phase, task) not in self._first
            ]
            if not spared:
                raise ConfigError(f"faults leaves no {phase} task for kill_random to kill.")
            self._first[phase, Random(f"{options.seed} {phase}").choice(spared)] = "kill"

    def fault(self, phase: str, task: int, number: int) -> str | None:
        """Return the fault that an attempt will suffer, if any."""
        options = self._options
        if number == 1 and (phase, task) in self._first:
            return self._first[phase, task]
        dice = Random(f"{options.seed} {phase} {task} {number}")
        if number < options.max_attempts and dice.random() < options.chaos:
            return dice.choice(
                [kind for kind in FAULT_KINDS if options.task_timeout or kind != "hang"]
            )
        return None


def repeat_flags(options: Options) -> list[str]:
    """Return the flags that inject this run's faults again."""
    flags = ["--faults", ",".join(options.faults)] if options.faults else []
    flags += ["--kill-random"] if options.kill_random else []
    flags += ["--chaos", str(options.chaos)] if options.chaos else []
    return [*flags, "--seed", str(options.seed)] if flags else []


class Faulty:
    """A task's storage, made to strike once the task has produced its first output.

    A task with no output is struck at its end, so a fault never misses.
    """

    def __init__(self, storage: TaskStorage, kind: str, context: Context) -> None:
        self._storage = storage
        self._kind = kind
        self._context = context
        self.regions = storage.regions

    def read_input(self, context: Context) -> Iterator[tuple[Piece, IO[bytes]]]:
        return self._storage.read_input(context)

    def read_groups(self, context: Context) -> list[Source]:
        return self._storage.read_groups(context)

    def write_groups(self, runs: Iterable[SortedRun]) -> Any:
        if self._kind == "tear":
            halves = (run._replace(groups=_half(list(run.groups))) for run in islice(runs, 1))
            self._storage.write_groups(halves)
            die()
        return self._storage.write_groups(self._striking(runs))

    def write_output(self, blocks: Iterable[Block], context: Context) -> Any:
        if self._kind == "tear":
            halves = (Block(_half(text), _half(typed), 0) for text, typed, _ in islice(blocks, 1))
            self._storage.write_output(halves, context)
            die()
        return self._storage.write_output(self._striking(blocks), context)

    def _striking(self, items: Iterable[Any]) -> Iterator[Any]:
        items = iter(items)
        first = list(islice(items, 1))
        if self._kind == "kill":
            die()
        with self._context.aside():
            self._context.step = f"the injected {self._kind}"
            if self._kind == "hang":
                threading.Event().wait()
            deadline = time.monotonic() + SLOW_SECONDS
            while time.monotonic() < deadline:
                time.sleep(0.05)
                self._context.advance()  # a straggler is slow, not stuck
        yield from first
        yield from items


def _half(items: Any) -> Any:
    return items[: (len(items) + 1) // 2]
