"""The machinery behind `mapreduce`.  Private: any name here may change.

docs/architecture.md lists its folders, and docs/tour.md says which files to read.

This file is imported first, so it looks for the two things that would make the
other imports fail with a riddle.  Any Python 3 must be able to run it.
"""

import os
import sys

__version__ = "5.0.0"

# The folder that holds this package and the three top-level files.
ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
TOOLKIT = {"mrlib", "mapreduce", "mapper_server", "reducer_server"}

# Modules of Python's own that no job can do without.
_NEEDED = (
    "ast base64 bisect copy dataclasses datetime decimal dis email enum glob heapq html http "
    "inspect json pathlib pickle queue random select selectors shutil signal socket string "
    "struct subprocess threading token tokenize traceback typing xml xmlrpc"
)


def _is_hidden(name: str, folder: str) -> bool:
    """Tell whether a file in the script's folder is imported in place of Python's module."""
    file_name = name + ".py"
    path = os.path.join(folder, file_name)
    if name in sys.builtin_module_names or not os.path.isfile(path):
        return False
    if path.startswith(os.path.dirname(os.__file__)):  # It is Python's own.
        return False
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None) == path
    # On a disk that ignores case, isfile() takes Select.py for select.py.  An import does not.
    return file_name in os.listdir(folder)


def _check_python() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("Python 3.10 or later is needed, and this is {}.{}.".format(*sys.version_info))
    folder = os.path.abspath(sys.path[0])
    for name in _NEEDED.split():
        if _is_hidden(name, folder):
            path = os.path.join(folder, name + ".py")
            sys.exit(path + " hides Python's own module of that name, which jobs need. Rename it.")


_check_python()
