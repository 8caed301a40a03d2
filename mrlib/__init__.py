"""The machinery behind `mapreduce`.  Private: any name here may change.

Each folder imports only those below it:

    cli           the command line
    teaching      --check, --explain, grading, the lab
    job           a run as a whole: config, workspace, steps, result
    views         what shows a job: narration, the progress line, the report
    resume        the journal, and the rule for which finished work is kept
    events        the log of what happens in a job
    worker        a task as its server sees it
    storage       where data waits between the mappers and the reducers
    cluster       processes, XML-RPC plumbing, the scheduler, faults, Dask
    streaming     applications that are made of commands
    application   the user's code: loading it, and sending it to workers
    data          keys, formats, splits, grouping, merging, output
    base          errors, options, and the records that all the others share

This file is imported first, so it looks for the two things that would make the
other imports fail with a riddle.  Any Python 3 must be able to run it.
"""

import os
import sys

__version__ = "2.0.0"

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
