"""NumPy's arrays that share their memory, with a file or with each other.

Pickle would copy such an array apart, and what a task then wrote in it would be lost.  So it goes
as a *window* instead: the *whole* array that it was cut from, and its place and shape in that.
"""

import mmap
import os
from collections import defaultdict
from collections.abc import Iterable
from importlib import import_module
from typing import Any, NamedTuple


def is_an_array(value: Any) -> bool:
    kind = type(value)
    return kind.__module__ == "numpy" and kind.__name__ in ("memmap", "ndarray")


def whole_of(array: Any) -> Any:
    """A slice has the array that it was cut from as its base."""
    while hasattr(array.base, "base"):
        array = array.base
    return array


def recipe_for_a_mapped_array(array: Any) -> tuple[Any, ...] | None:
    """One that is backed by a file goes as that file."""
    whole = whole_of(array)
    if not isinstance(whole.base, mmap.mmap) or not hasattr(whole, "filename"):
        return None
    if whole.mode == "c":  # Its changes are only in memory, so it is data like any other.
        return None
    if not whole.filename or not os.path.isfile(whole.filename):
        raise TypeError("it is mapped from a file that has no name")
    mode = "r" if whole.mode == "r" else "r+"  # "w+" would empty the file
    stretch = _Stretch(os.fspath(whole.filename), mode, whole.offset, whole.nbytes)
    return _map_again, (stretch, _window_of(array))


def windows_among(values: Iterable[Any]) -> set[int]:
    """Return the ids of the arrays to send as windows, given the values of a job's variables.

    A few rows of an array that the job does not use are copied, and do not bring the rest along.
    """
    families: dict[int, dict[int, Any]] = defaultdict(dict)  # by the id of their whole
    for array in filter(is_an_array, values):
        if array.size > 0 and _is_plain_memory(whole_of(array)):
            families[id(whole_of(array))][id(array)] = array

    windows: set[int] = set()
    for whole_id, family in families.items():
        is_used_whole = any(array.nbytes == whole_of(array).nbytes for array in family.values())
        if is_used_whole and len(family) > 1:
            windows |= family.keys() - {whole_id}
    return windows


def _is_plain_memory(whole: Any) -> bool:
    """Tell whether a copy by pickle has the same bytes, in the same order."""
    is_contiguous = is_an_array(whole) and whole.flags.forc  # in Fortran's order or C's
    return is_contiguous and whole.dtype.isnative and not whole.dtype.hasobject


def recipe_for_a_window(array: Any) -> tuple[Any, ...]:
    return _look_through, (whole_of(array), _window_of(array))


class _Window(NamedTuple):
    kind: type
    shape: tuple[int, ...]
    dtype: Any
    start: int  # in bytes
    strides: tuple[int, ...]


def _window_of(array: Any) -> _Window:
    start = array.ctypes.data - whole_of(array).ctypes.data
    return _Window(type(array), array.shape, array.dtype, start, array.strides)


class _Stretch(NamedTuple):
    """The bytes of a file that are mapped."""

    path: str
    mode: str
    offset: int
    size: int


# Pickle calls these in a worker.


def _look_through(whole: Any, window: _Window) -> Any:
    numpy = import_module("numpy")
    kind, shape, dtype, start, strides = window
    array = numpy.ndarray.__new__(kind, shape, dtype, whole, start, strides)
    if kind is numpy.memmap:
        array.__array_finalize__(whole)  # which gives it its file's name and its mode
    return array


def _map_again(stretch: _Stretch, window: _Window) -> Any:
    numpy = import_module("numpy")
    whole = numpy.memmap(stretch.path, "uint8", stretch.mode, stretch.offset, stretch.size)
    return _look_through(whole, window)
