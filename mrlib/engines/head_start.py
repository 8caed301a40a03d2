"""Starting the warm parent early, so that it does its imports while the master does its own.

This file imports almost nothing, so that it can come first.
"""

import os
import sys
from contextlib import suppress

HASH_SEED = "0"  # Every server has this one, so that each attempt orders its sets alike.


def servers_variables(hash_seed: str) -> dict[str, str]:
    """Return what a server's environment has beyond the master's: flags such as -O, and a seed."""
    flags = {
        "PYTHONHASHSEED": hash_seed,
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
        from mrlib.engines import warm

        if warm.is_wanted():
            with suppress(OSError):  # The first launch will meet the same error, and report it.
                warm.parent_for({**os.environ, **servers_variables(hash_seed)})
