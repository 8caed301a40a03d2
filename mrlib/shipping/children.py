"""Giving the user's code to the processes that it starts: a Pool's, or joblib's.

Unless it was forked, such a child is a new Python.  It is sent functions by name, as
`__mapreduce_main__.square`, and no file has that module's name.  But a child is also sent its
parent's sys.path.  So a worker adds a folder there, with two files:

    shipment.pickle          the application, as the worker received it
    __mapreduce_main__.py    a few lines that load it, as the worker did

multiprocessing runs the second as the child's main module.  joblib's children import it.
"""

import os
import pickle
import sys

from mrlib.base.names import SCRIPT

_LOADER = """\
import functools, os, pickle, sys

with open(os.path.join(os.path.dirname(__file__), "shipment.pickle"), "rb") as file:
    pickle.load(file).load()

# multiprocessing is about to replace `__main__` with this module, so pass its look-ups on.
__getattr__ = functools.partial(getattr, sys.modules["__main__"])
del functools, os, pickle, sys, file
"""


def provide(shipment: object, folder: str) -> None:
    """Write the two files in an empty folder, and put it where a child will look."""
    with open(os.path.join(folder, "shipment.pickle"), "wb") as file:
        pickle.dump(shipment, file)
    with open(os.path.join(folder, f"{SCRIPT}.py"), "w", encoding="utf-8") as loader:
        loader.write(_LOADER)
    sys.path.append(folder)
