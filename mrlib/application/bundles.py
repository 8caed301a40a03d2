"""Which of the user's files an application needs, for a machine that does not have them."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from mrlib import TOOLKIT


def files_needed(
    files: Iterable[str], modules: Iterable[str] = (), search: Iterable[str] = ()
) -> dict[str, str]:
    """Return some files and modules, and the modules beside them that those import.

    Each file's path is listed under its name below the folder that it is imported from.
    """
    starts = list(map(Path, files))
    folders = list(dict.fromkeys([*(path.parent for path in starts), *map(Path, search)]))
    needed: dict[str, str] = {}

    def add(path: Path, folder: Path) -> None:
        name = path.relative_to(folder).as_posix()
        if name not in needed:
            needed[name] = str(path)
            for module in _imported_by(path) if path.suffix == ".py" else ():
                add_module(module)

    def add_module(module: str) -> None:
        top = module.partition(".")[0]
        if top in TOOLKIT or top in sys.stdlib_module_names:
            return
        for folder in folders:
            # A package goes whole, which takes care of its relative imports.
            found = [*folder.glob(f"{top}.py")] or sorted(folder.glob(f"{top}/**/*.py"))
            for path in found:
                add(path, folder)
            if found:
                return

    for path in starts:
        if path.name != "__init__.py":
            add(path, path.parent)
    for module in modules:
        add_module(module)
    return needed


def unpack(files: dict[str, bytes], folder: str) -> None:
    for name, data in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        path.chmod(0o700)  # it may be a command


def _imported_by(path: Path) -> Iterator[str]:
    """Yield the modules that a file imports, inside its functions too."""
    with suppress(SyntaxError, ValueError):  # such a file fails only if it is ever imported
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module
