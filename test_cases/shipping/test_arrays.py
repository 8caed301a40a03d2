"""Slices that travel beside their array, for many shapes, orders and types."""

import io
import pickle
import random

import pytest

from mrlib.shipping.arrays import recipe_for_a_window, windows_among

numpy = pytest.importorskip("numpy")

SHARING = ["f8", "i1", "M8[s]", "U3", [("age", "i2"), ("height", "f8")]]
COPIED_APART = [">M8[s]", "O"]  # Pickle does not give the same bytes for these.


def copy_together(arrays):
    windows = windows_among(arrays)

    class Pickler(pickle.Pickler):
        def reducer_override(self, item):
            return recipe_for_a_window(item) if id(item) in windows else NotImplemented

    file = io.BytesIO()
    Pickler(file, protocol=5).dump(arrays)
    return pickle.loads(file.getvalue())


def any_slice(dice):
    return slice(dice.choice([None, 1, 9]), dice.choice([None, -1]), dice.choice([1, 2, -1]))


@pytest.mark.parametrize("dtype", SHARING + COPIED_APART, ids=str)
def test_a_slice_has_its_values_and_shares_its_arrays_memory(dtype):
    dice = random.Random(1)
    for _ in range(100):
        shape = [dice.randint(1, 4) for _ in range(3)]
        numbers = numpy.arange(numpy.prod(shape)).reshape(shape)
        axes = dice.sample(range(3), 3)
        array = numbers.transpose(axes).astype(dtype)  # which keeps the order of its memory
        view = array[any_slice(dice), any_slice(dice)].T

        array_there, view_there = copy_together([array, view])
        assert (array_there.tolist(), view_there.tolist()) == (array.tolist(), view.tolist())
        should_share = dtype in SHARING and array.flags.forc and view.size > 0
        assert numpy.shares_memory(array_there, view_there) == should_share
