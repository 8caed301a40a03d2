"""Python keeps private notes in these classes, and some change as the program runs."""

import abc
import enum
from typing import NamedTuple, Protocol

from harness import compare

from mapreduce import Mapper


class Right(enum.Flag):
    READ = 1
    WRITE = 2


class Sized(Protocol):
    def size(self): ...


class Shape(abc.ABC):
    @abc.abstractmethod
    def size(self): ...


class Square(NamedTuple):
    side: int = 2


Shape.register(Square)
GRANTED = Right.READ


class Job(Mapper):
    def map(self, key, value):
        is_both = GRANTED is Right(3) is Right["READ"] | Right.WRITE
        yield key, (is_both, isinstance(Square(), Shape), Square()._asdict(), Sized.__name__)


if __name__ == "__main__":
    GRANTED = Right.READ | Right.WRITE
    compare(Job)
