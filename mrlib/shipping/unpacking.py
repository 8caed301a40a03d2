"""Loading the pickles that packing.py has written, in a worker."""

import pickle
import sys
from typing import Any

from mrlib.application import loading
from mrlib.application.methods import AtHand
from mrlib.base.errors import ApplicationError, MapReduceError, last_line_of
from mrlib.shipping import packing
from mrlib.shipping.generators import Stream
from mrlib.shipping.places import Variable, value_of


class Unpacker:
    def __init__(self, path: str) -> None:
        self._path = path
        self.streams: list[Stream] = []  # of the generators that have been met so far

    def plain(self, offset: int) -> Any:
        with open(self._path, "rb") as file:
            file.seek(offset)
            return pickle.load(file)

    def values(self, offset: int, are_for_the_job: bool = True) -> Any:
        with open(self._path, "rb") as file, loading.importing():
            file.seek(offset)
            unpickler = _Unpickler(file)
            values = unpickler.load()
            extras: packing.Extras = unpickler.load()
        self.streams += extras.streams
        for item in extras.cleaners:
            _keep_for_ever(item)
        if are_for_the_job:
            # These came by value.  From here they go by name: in a pair, or to a Pool.
            for name, item in extras.by_value.items():
                setattr(sys.modules["__main__"], name, item)
        return values

    def application(self, offset: int) -> AtHand:
        try:
            at_hand: AtHand = self.values(offset)
        except MapReduceError:
            raise
        except Exception as error:
            raise ApplicationError(
                f"{packing.being_loaded} cannot travel to a worker: a copy of it cannot be loaded "
                f"({last_line_of(error)}). {packing.MAKE_IT_THERE}"
            ) from None
        return at_hand


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: tuple[str, str]) -> Any:
        return value_of(Variable(*name))


def _keep_for_ever(copy: Any) -> None:
    """Its __del__ must never run here, since it would clean up what is the master's."""
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(copy))
