"""Lets the scripts in this folder run from a clone, with nothing installed.

This is not the toolkit: that is ../mapreduce.py, which takes this module's place.
"""

import os
import sys
from importlib import import_module

here = os.path.dirname(os.path.abspath(__file__))
path = sys.path[:]
sys.path[:] = [os.path.dirname(here), *(item for item in path if os.path.abspath(item) != here)]
del sys.modules[__name__]
import_module(__name__)
sys.path[:] = [*path, os.path.dirname(here)]
