"""Whose a file is: the toolkit's, Python's own, an installed package's, or else the user's.

Its path tells which.  That decides which frames a traceback shows, which modules are sent to
the workers, and which files --resume compares.
"""

import os
from functools import cache

from mrlib import ROOT, TOOLKIT

_OUR_PACKAGE = os.path.join(ROOT, "mrlib", "")
_OUR_MODULES = {os.path.join(ROOT, f"{name}.py") for name in TOOLKIT}

_LIBRARY = os.path.dirname(os.__file__)
_WINDOWS_LIBRARY = os.path.join(os.path.dirname(_LIBRARY), "DLLs")


def is_ours(file: str) -> bool:
    if file.startswith("<frozen "):  # Python's importer, which we call to load the user's code
        return True
    path = os.path.abspath(file)
    return path.startswith(_OUR_PACKAGE) or path in _OUR_MODULES


def is_installed(path: str) -> bool:
    folders = path.split(os.sep)
    return "site-packages" in folders or "dist-packages" in folders


def is_standard(path: str) -> bool:
    """Tell whether a file or a folder is part of Python's own library."""
    libraries = _LIBRARY + os.sep, _WINDOWS_LIBRARY + os.sep
    return (path + os.sep).startswith(libraries) and not is_installed(path)


@cache  # A launch may ask about the file of every module that has been imported.
def is_users(file: str) -> bool:
    """Tell a user's own file from the toolkit's, Python's and those of installed packages."""
    return not (is_installed(file) or is_standard(file) or is_ours(file))
