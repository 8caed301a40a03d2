"""Generators of random numbers, which must not give every task the same ones.

For each generator that a job reaches, the master makes a *seed* from its own state at the
launch.  Each task seeds its generator from that and from the task's name.  So tasks differ,
and so do jobs.  But a retry repeats, and so does a program that sets a seed of its own.

A task does that only after its before_ hook, since a hook may draw salts that every task must
agree on.  A generator that the hook has used is left as it is.

The *hidden* generators are the two behind random.random() and numpy.random.rand().
"""

import pickle
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Any, NamedTuple

from mrlib.application.inspecting import look_up

HIDDEN = ("random", "_inst"), ("numpy.random.mtrand", "_rand")

_CLASSES = ("random", "Random"), ("numpy.random", "RandomState"), ("numpy.random", "Generator")

_times_seen: Counter[bytes] = Counter()  # each state that has been made into a seed with no draw


def is_generator(value: Any) -> bool:
    kind = type(value)
    if issubclass(kind, look_up("random", "SystemRandom") or ()):  # It has no state.
        return False
    classes = [look_up(module, name) for module, name in _CLASSES]  # None if it is not imported
    return issubclass(kind, tuple(filter(None, classes)))


def home_of(value: Any) -> tuple[str, str] | None:
    """If a value is one of the hidden generators, return its module and its name there."""
    for module, name in HIDDEN:
        if module in sys.modules and value is look_up(module, name):
            return module, name
    return None


def state_of(generator: Any) -> bytes:
    return blake2b(pickle.dumps(generator), digest_size=16).digest()


def has_a_seed(hidden: Any, seems_to: bool) -> bool:
    """NumPy's forgets where its own seed came from when it is given one.  Python's cannot tell."""
    if hasattr(hidden, "_bit_generator"):
        return hidden._bit_generator._seed_seq is None
    return seems_to


class Seeds:
    """In the master: one launch's seeds."""

    def __init__(self) -> None:
        self._seeds: dict[int, tuple[str, Any]] = {}  # by id, and beside what keeps that id

    def of(self, generator: Any, is_named: bool) -> str:
        """A generator that the job may never use is not drawn from, since the program would see."""
        if id(generator) not in self._seeds:
            seed = repr(generator.random()) if is_named else _seed_with_no_draw(generator)
            self._seeds[id(generator)] = seed, generator
        return self._seeds[id(generator)][0]


def _seed_with_no_draw(generator: Any) -> str:
    state = state_of(generator)
    _times_seen[state] += 1  # so that the next job differs
    return f"{state.hex()} {_times_seen[state]}"


class Stream(NamedTuple):
    """In a worker: a generator, and the master's seed for it."""

    generator: Any
    seed: str
    is_a_copy: bool = False  # of the master's, and not made by the worker's own import

    def begin(self, task: str) -> None:
        hashed = blake2b(f"{self.seed} {task}".encode(), digest_size=16).digest()
        number = int.from_bytes(hashed, "big")
        if hasattr(self.generator, "bit_generator"):  # NumPy's newer kind
            self.generator.bit_generator.__init__(number)  # which renews what spawn() uses too
        elif isinstance(self.generator, look_up("random", "Random") or ()):
            self.generator.seed(number)
        else:  # NumPy's older kind takes 32 bits at a time.
            self.generator.seed(list(hashed))


def before_the_hook(streams: Iterable[Stream], task: str) -> Callable[[], None]:
    """Get ready for a task's before_ hook.  Return what must be called after it."""
    states = []
    for stream in streams:
        if stream.is_a_copy:  # A hook that made a generator from it would make one for all tasks.
            stream.begin(f"the hook of {task}")
        states.append((stream, state_of(stream.generator)))

    def after_the_hook() -> None:
        unused = [stream for stream, state in states if state_of(stream.generator) == state]
        for stream in unused:
            stream.begin(task)

    return after_the_hook
