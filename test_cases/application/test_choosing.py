"""Which Reducer goes with the Mapper that a config names."""

from types import ModuleType

import pytest

from mapreduce import Mapper, Reducer
from mrlib.application.choosing import application_in
from mrlib.base.errors import ApplicationError

import jobs
from support import run


class Tokens(Mapper):
    def map(self, key, value):
        yield value, 1


class Words(Tokens):
    pass


class Unreduced(Tokens):
    reduce = None


class Sum(Reducer):
    def reduce(self, key, values):
        yield key, sum(values)


class Summed(Tokens, Sum):
    pass


class Imported(Sum):
    __module__ = "common"


def reducer_of(mapper, *others):
    module = ModuleType(__name__)
    vars(module).update({cls.__name__: cls for cls in (Mapper, Reducer, mapper, *others)})
    classes = application_in(module, mapper.__name__, any_name=True)
    return classes.reducer if classes.defines("reduce") else None


def test_a_base_class_is_no_rival_mapper():
    assert reducer_of(Words, Tokens, Sum) is Sum


def test_a_reducer_that_another_class_has_taken_is_not_spare():
    assert reducer_of(Words, Summed, Sum) is None


@pytest.mark.parametrize("others", [[Imported], [Unreduced, Sum]])
def test_a_reducer_is_never_dropped_in_silence(others):
    with pytest.raises(ApplicationError, match="may or may not be Words's reducer"):
        reducer_of(Words, *others)
    assert reducer_of(Summed, *others) is Summed  # These are the two ways out that it names.
    assert reducer_of(Unreduced, Words, others[-1]) is None


class CountsKeys(jobs.Count):
    def after_reduce(self):
        yield "keys", 0


def test_the_hooks_of_a_reduce_that_is_replaced_go_with_it():
    assert list(run(CountsKeys, "a a", reducer=Sum, engine="inline").pairs()) == [("a", 2)]
