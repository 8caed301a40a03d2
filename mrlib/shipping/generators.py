"""Generators of random numbers, which must not give every task the same ones.

A generator that a worker's import makes stays the worker's own.  So do the hidden ones behind
random.random() and numpy.random.rand().  Any other is copied to the workers, with a number that
the master draws from it.  Each task seeds its copy from that number and from the task's name.
So tasks differ, and so do jobs.  But a retry repeats, and so does a program that sets a seed.
"""

import sys
from hashlib import blake2b
from typing import Any, NamedTuple

from mrlib.application.inspecting import look_up

_CLASSES = ("random", "Random"), ("numpy.random", "RandomState"), ("numpy.random", "Generator")

_HIDDEN = ("random", "_inst"), ("numpy.random.mtrand", "_rand")


class Copied(NamedTuple):
    generator: Any
    drawn: float  # by the master

    def seed_for(self, task: str) -> None:
        hashed = blake2b(f"{self.drawn} {task}".encode(), digest_size=4)
        seed = int.from_bytes(hashed.digest(), "big")
        if hasattr(self.generator, "seed"):
            self.generator.seed(seed)
        else:  # NumPy's newer kind
            bits = self.generator.bit_generator
            bits.state = type(bits)(seed).state


def is_generator(value: Any) -> bool:
    if isinstance(value, look_up("random", "SystemRandom") or ()):  # It has no state.
        return False
    classes = [look_up(module, name) for module, name in _CLASSES]  # None if it is not imported
    return isinstance(value, tuple(filter(None, classes)))


def home_of(value: Any) -> tuple[str, str] | None:
    """If a value is one of the hidden generators, return its module and its name there."""
    for module, name in _HIDDEN:
        if module in sys.modules and value is look_up(module, name):
            return module, name
    return None


def hidden_ones() -> list[Any]:
    return [look_up(module, name) for module, name in _HIDDEN]
