"""Noticing a variable that has another value in the workers than in the master.

A worker gets its classes and modules by importing them.  So it never sees what the
master's process did after that import, as under `if __name__ == "__main__":`, and
its answer may be wrong.  The master sends a digest of each variable that the job
can reach, each worker notes those that differ, and the master warns of them.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mrlib.application.digests import rough_digest
from mrlib.base.notes import Drifted, Notes

Variable = tuple[str, str]  # its module, and its name there


@contextmanager
def watching(in_master: dict[Variable, str], notes: Notes) -> Iterator[None]:
    """Around a worker's task, note each variable that was not as the master has it."""
    at_start = {variable: _digest_here(*variable) for variable in in_master}
    yield
    for variable, before in at_start.items():
        if before != in_master[variable]:
            after = _digest_here(*variable)
            if before or after not in (None, in_master[variable]):
                # One that the task changes is the job's own state, such as a cache.
                seen = after if before in (None, after) else ""
                notes.variables.append(Drifted(*variable, seen or ""))


def _digest_here(module: str, name: str) -> str | None:
    """Return an imported variable's digest, or None if it is not loaded."""
    owner: Any = sys.modules.get(module)
    for part in name.split("."):
        if owner is None or "__getattr__" in vars(owner):
            return None
        if part not in vars(owner):
            return "missing"
        owner = vars(owner)[part]
    return rough_digest(owner)


def drifted(notes: list[Notes]) -> list[Variable]:
    """Return the variables on which the winners agree against the master.

    If they differ among themselves, it is something like the time or the pid.
    """
    seen: dict[Variable, list[str]] = {}
    for module, name, digest in (note for each in notes for note in each.variables):
        seen.setdefault((module, name), []).append(digest)
    return [
        variable
        for variable, digests in seen.items()
        if len(set(digests)) == 1 and digests[0] and len(digests) >= min(2, len(notes))
    ]


def warning(module: str, name: str) -> str:
    name = name if module == "__main__" else f"{module}.{name}"
    return (
        f"{name} has another value here than in the workers, so the answer may be wrong. "
        "A worker imports your files afresh, and does not see what was done afterwards, "
        f'as under `if __name__ == "__main__":`. Set {name} at the top level of its file, '
        "or pass it in params."
    )
