"""Lets the scripts in this folder run from a clone, with nothing installed.

This is not the toolkit: that is ../mapreduce.py, which takes this module's place.
"""

import os
import sys
from importlib import import_module

here = os.path.dirname(os.path.abspath(__file__))
clone = os.path.dirname(here)
usual_path = list(sys.path)

# Import this name again, with a path that leads to the toolkit and not to this file.
# Whoever is importing us gets what is in sys.modules afterwards, which is the toolkit.
sys.path[:] = [clone] + [folder for folder in usual_path if os.path.abspath(folder) != here]
del sys.modules[__name__]
import_module(__name__)
sys.path[:] = [*usual_path, clone]
