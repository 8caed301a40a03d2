"""Which of the user's files an application needs, for a machine that does not have them.

Start from some files, read their `import` statements without running them, and look for
each module in the user's folders.  Do the same for every file that is found.  A module
that is not found is taken to be installed, on the other machine too.
"""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from mrlib import TOOLKIT
from mrlib.base.owners import is_users
from mrlib.shipping.program import parse


def files_needed(
    files: Iterable[str], modules: Iterable[str] = (), search: Iterable[str] = ()
) -> dict[str, str]:
    """Return some files and modules, and the user's modules that those import.

    Modules are looked for beside the files, and then in the folders of `search`.  Each path
    is listed under its name below that folder, as in {"pkg/util.py": "/home/ann/pkg/util.py"}.
    """
    paths = [Path(file) for file in files]
    folders = [path.parent for path in paths] + list(map(Path, search))
    # An __init__.py comes with its package, among the modules.
    wanted = [(path, path.parent) for path in paths if path.name != "__init__.py"]
    for module in modules:
        wanted += _files_of(module, folders)
    needed: dict[str, str] = {}
    for path, folder in wanted:  # which grows meanwhile
        name = path.relative_to(folder).as_posix()
        if name not in needed:
            needed[name] = str(path)
            for module in _imported_by(path):
                wanted += _files_of(module, folders)
    return needed


def _files_of(module: str, folders: list[Path]) -> list[tuple[Path, Path]]:
    """A package goes whole, which takes care of its relative imports."""
    top, _, _ = module.partition(".")
    if top not in TOOLKIT and top not in sys.stdlib_module_names:
        for folder in folders:
            for pattern in f"{top}.py", f"{top}/**/*.py":
                if found := sorted(folder.glob(pattern)):
                    return [(path, folder) for path in found]
    return []


def _imported_by(path: Path) -> Iterator[str]:
    """Yield the modules that a file imports, inside its functions too, but not relatively."""
    source = path.read_bytes() if path.suffix == ".py" else b""
    for node in ast.walk(parse(source)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name
        elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
            yield node.module


def strings_in_file(path: str) -> set[str]:
    """Return the strings in a file of Python that has not been imported here."""
    strings = set()
    for node in ast.walk(parse(Path(path).read_bytes())):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            strings.add(node.value)
    return strings


def users_folders(path: Iterable[str]) -> list[str]:
    """Return those folders of a sys.path that hold neither Python's modules nor installed ones."""
    return [folder for folder in path if is_users(os.path.join(folder, "any.py"))]
