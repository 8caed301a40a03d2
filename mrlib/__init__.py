"""The machinery behind `mapreduce`.  Private: any name here may change.

Each folder imports only those below it:

    teaching      the command line, narration, --check, --explain, grading, the lab
    job           a run as a whole: config, workspace, journal, result, report
    storage       where data waits between the mappers and the reducers
    cluster       processes, XML-RPC plumbing, the scheduler, faults, Dask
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


def _check_python() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("Python 3.10 or later is needed, and this is {}.{}.".format(*sys.version_info))
    for name in _NEEDED.split():
        path = os.path.abspath(os.path.join(sys.path[0], name + ".py"))
        loaded = getattr(sys.modules.get(name), "__file__", None) if name in sys.modules else path
        is_hidden = loaded == path and name not in sys.builtin_module_names
        if is_hidden and os.path.isfile(path) and not path.startswith(os.path.dirname(os.__file__)):
            sys.exit(path + " hides Python's own module of that name, which jobs need. Rename it.")


_check_python()
