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
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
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


class Seeds:
    """In the master: one launch's seeds."""

    def __init__(self) -> None:
        # By id.  Each generator is kept beside its seed, so that no other can get that id.
        self._seeds: dict[int, tuple[str, Any]] = {}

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

    def bookmark(self) -> Callable[[], None]:
        """Return a function that takes the generator back to where it is now."""
        owner = getattr(self.generator, "bit_generator", self.generator)  # of the state
        state = pickle.dumps(owner.__getstate__())
        return lambda: owner.__setstate__(pickle.loads(state))


class Streams:
    """In a worker: all the generators that it has met so far."""

    def __init__(self, hidden_seeds: dict[tuple[str, str], str]) -> None:
        self._streams: list[Stream] = []
        self._hidden_seeds = dict(hidden_seeds)  # of those whose modules are not imported yet
        self._bookmarks: list[Callable[[], None]] | None = None  # from before the first task
        self._task = ""  # the one that is running, once its hook is over

    def add(self, streams: Iterable[Stream]) -> None:
        for stream in streams:
            self._streams.append(stream)
            if self._task:  # It has come with a late import.
                stream.begin(self._task)

    def add_the_hidden(self) -> None:
        for module, name in list(self._hidden_seeds):
            if module in sys.modules:
                seed = self._hidden_seeds.pop((module, name))
                self.add([Stream(look_up(module, name), seed)])

    def before_the_hook(self, task: str) -> Callable[[], None]:
        """Get ready for a task's before_ hook.  Return what must be called after it."""
        self._task = ""
        if self._bookmarks is None:
            self._bookmarks = [stream.bookmark() for stream in self._streams]
        else:  # With reuse_workers, each task's hook must draw what the first one did.
            for go_back in self._bookmarks:
                go_back()

        states = []
        for stream in self._streams:
            # A copy has the same state in every task.  If the hook seeded another generator
            # from it, as in Random(RNG.random()), then all the tasks would get the same numbers.
            if stream.is_a_copy:
                stream.begin(f"the hook of {task}")
            states.append((stream.generator, state_of(stream.generator)))

        def after_the_hook() -> None:
            used = {id(generator) for generator, state in states if state_of(generator) != state}
            for stream in self._streams:
                if id(stream.generator) not in used:
                    stream.begin(task)
            self._task = task

        return after_the_hook

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        """Undo what the block does to the hidden generators, such as `random.seed(1)`."""
        bookmarks = [stream.bookmark() for stream in self._streams if home_of(stream.generator)]
        yield
        for go_back in bookmarks:
            go_back()
