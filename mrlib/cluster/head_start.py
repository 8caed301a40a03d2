"""Starting the warm parent early, so that it does its imports while the master does its own.

This file imports almost nothing, so that it can come first.
"""

import os
import sys

HASH_SEED = "0"  # Every server has this one, so that each attempt orders its sets alike.


def servers_variables(hash_seed: str) -> dict[str, str]:
    """Return what a server's environment has, beyond the master's."""
    return {"PYTHONHASHSEED": hash_seed}


def warm_up(hash_seed: str = HASH_SEED) -> None:
    """Do nothing where servers are plain subprocesses."""
    if sys.platform == "linux":
        from mrlib.cluster import warm

        if warm.is_wanted():
            warm.parent_for({**os.environ, **servers_variables(hash_seed)})
