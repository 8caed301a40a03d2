"""Starting the warm parent early, so that it does its imports while the master does its own.

This file imports almost nothing, so that it can come first.
"""

import os
import sys
from contextlib import suppress

HASH_SEED = "0"  # Every server has this one, so that each attempt orders its sets alike.

# The modules whose code runs between a script's `import mapreduce` and this file.
_BETWEEN = "mapreduce", "importlib", "_frozen_importlib"


def servers_variables(hash_seed: str) -> dict[str, str]:
    """Return what a server's environment has, beyond the master's."""
    return {"PYTHONHASHSEED": hash_seed, **interpreter_flags()}


def interpreter_flags() -> dict[str, str]:
    """Return this Python's flags, such as -O, as the variables that mean the same."""
    flags = {
        "PYTHONOPTIMIZE": sys.flags.optimize,
        "PYTHONUTF8": sys.flags.utf8_mode,
        "PYTHONDEVMODE": int(sys.flags.dev_mode),
        "PYTHONNOUSERSITE": sys.flags.no_user_site,
        "PYTHONDONTWRITEBYTECODE": sys.flags.dont_write_bytecode,
        "PYTHONWARNINGS": ",".join(sys.warnoptions),
    }
    return {name: str(value) for name, value in flags.items() if value}


def warm_up(hash_seed: str = HASH_SEED) -> None:
    """Do nothing where servers are plain subprocesses."""
    if sys.platform == "linux":
        from mrlib.cluster import warm

        if warm.is_wanted():
            with suppress(OSError):  # The first launch will meet the same error, and report it.
                warm.parent_for({**os.environ, **servers_variables(hash_seed)})


def warm_up_for_a_script() -> None:
    """Warm up if a script's own top level is importing us, since a job is then likely to follow.

    That takes a quarter off a small job.  A worker, a test runner or a notebook imports us from
    elsewhere, and starts no process by doing so.
    """
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_BETWEEN):
        frame = frame.f_back
    names = frame.f_globals
    is_at_the_top = frame.f_code.co_name == "<module>"
    if is_at_the_top and names.get("__name__") == "__main__" and "__file__" in names:
        warm_up()
