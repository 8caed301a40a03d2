"""Noticing a variable that has another value in the workers than in the master.

A worker gets its classes and modules by importing them.  So it never sees what the
master's process did after that import, as under `if __name__ == "__main__":`, and
its answer may be wrong.  The master sends a digest of each variable that the job
names, each worker notes those that differ, and the master warns of them.

But an import may itself give another value each time, as `BEGAN = time.time()` does.  That
is no mistake.  So there is no warning if the workers differ among themselves, or if nothing
but the import can have set the variable.
"""

import ast
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

from mrlib.application.digests import rough_digest
from mrlib.application.inspecting import file_of, is_library, look_up
from mrlib.application.reach import Variable
from mrlib.base.notes import Drifted, Notes
from mrlib.base.tracebacks import is_users

_CHANGED_BY_THE_TASK = ""  # in place of a digest


@contextmanager
def watching(in_master: dict[Variable, str], notes: Notes) -> Iterator[None]:
    """Around a server's first task, note each variable that was not as the master has it."""
    at_start = {variable: _digest_here(variable) for variable in in_master}
    yield
    for variable, before in at_start.items():
        if before == in_master[variable]:
            continue
        after = _digest_here(variable)
        if before is None:  # Its module had not been imported yet, and perhaps never was.
            if after is not None and after != in_master[variable]:
                notes.variables.append(Drifted(*variable, after))
        elif after == before:
            notes.variables.append(Drifted(*variable, before))
        else:  # It is the job's own state, such as a cache.
            notes.variables.append(Drifted(*variable, _CHANGED_BY_THE_TASK))


def _digest_here(variable: Variable) -> str | None:
    """Return a variable's digest, or None if its module is not loaded."""
    owner: Any = sys.modules.get(variable.module)
    for part in variable.name.split("."):
        # A module with __getattr__ stands in for the script, until that is needed.
        if owner is None or "__getattr__" in vars(owner):
            return None
        if part not in vars(owner):
            return "missing"
        owner = vars(owner)[part]
    return rough_digest(owner)


def drifted(winners: list[Notes]) -> list[Variable]:
    """Return the variables that the master's process seems to have changed since their import."""
    seen: dict[Variable, list[str]] = {}
    for notes in winners:
        for module, name, digest in notes.variables:
            seen.setdefault(Variable(module, name), []).append(digest)
    variables = []
    for variable, digests in seen.items():
        do_agree = len(set(digests)) == 1 and len(digests) >= min(2, len(winners))
        if do_agree and digests[0] != _CHANGED_BY_THE_TASK and not _is_set_once(variable):
            variables.append(variable)
    return variables


def _is_set_once(variable: Variable) -> bool:
    """Tell whether its value cannot change, and one line at the top of its file gives it."""
    if not isinstance(look_up(*variable), int | float | str | bytes | date):
        return False
    script, home = file_of("__main__"), file_of(variable.module)
    if not script or not home or not is_users(script):  # A notebook's cells cannot be read.
        return False
    assignments: Counter[str] = Counter()
    for module in list(sys.modules):
        if not is_library(module) and (file := file_of(module)):
            assignments.update(_names_set(_syntax_tree(file)))
    if assignments[variable.name] != 1 or assignments["any name"]:
        return False
    for statement in _syntax_tree(home).body:
        is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign)
        if is_assignment and variable.name in _names_set(statement):
            return True
    return False


def _syntax_tree(file: str) -> ast.Module:
    try:
        return ast.parse(Path(file).read_bytes())
    except (SyntaxError, ValueError):  # It is being edited.
        return ast.Module([], [])


def _names_set(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.Attribute(_, name, ast.Store()):
                yield name
            case ast.Name("setattr" | "globals" | "vars" | "exec"):
                yield "any name"


def warning(variable: Variable) -> str:
    return (
        f"{variable} has another value here than in the workers, so the answer may be wrong. "
        "A worker imports your files afresh, and does not see what was done afterwards, "
        f'as under `if __name__ == "__main__":`. Set {variable} at the top level of its file, '
        "or pass it in params."
    )
