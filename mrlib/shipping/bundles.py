"""Which of the user's files an application needs, for a machine that does not have them.

Start from some files, read their `import` statements without running them, and look for
each module in the user's folders.  Do the same for every file that is found.  A module
that is not found is taken to be installed, on the other machine too.
"""

import ast
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from mrlib import TOOLKIT


def files_needed(
    files: Iterable[str], modules: Iterable[str] = (), search: Iterable[str] = ()
) -> dict[str, str]:
    """Return some files and modules, and the user's modules that those import.

    Modules are looked for beside the files, and then in the folders of `search`.  Each path
    is listed under its name below that folder, as in {"pkg/util.py": "/home/ann/pkg/util.py"}.
    """
    paths = [Path(file) for file in files]
    folders = [path.parent for path in paths] + [Path(folder) for folder in search]
    bundle = _Bundle(folders)
    for path in paths:
        if path.name != "__init__.py":  # which comes with its package, among the modules
            bundle.add_file(path, path.parent)
    for module in modules:
        bundle.add_module(module)
    return bundle.files


class _Bundle:
    def __init__(self, folders: list[Path]) -> None:
        self.files: dict[str, str] = {}
        self._folders = list(dict.fromkeys(folders))  # each once, in order

    def add_file(self, path: Path, folder: Path) -> None:
        name = path.relative_to(folder).as_posix()
        if name in self.files:
            return
        self.files[name] = str(path)
        if path.suffix == ".py":
            for module in _imported_by(path):
                self.add_module(module)

    def add_module(self, module: str) -> None:
        top, _, _ = module.partition(".")
        if top in TOOLKIT or top in sys.stdlib_module_names:
            return
        for folder in self._folders:
            found = list(folder.glob(f"{top}.py"))
            if not found:  # A package goes whole, which takes care of its relative imports.
                found = sorted(folder.glob(f"{top}/**/*.py"))
            for path in found:
                self.add_file(path, folder)
            if found:
                return


def _parse(source: bytes) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # Such a file does no harm unless it is imported.
        return ast.Module([], [])


def _imported_by(path: Path) -> Iterator[str]:
    """Yield the modules that a file imports, inside its functions too, but not relatively."""
    for node in ast.walk(_parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name
        elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
            yield node.module


def names_at_the_top(source: bytes) -> set[str]:
    """Return the strings and the names that a file uses as it is imported."""
    names = set()
    for statement in _parse(source).body:
        if isinstance(statement, ast.FunctionDef) or is_main_block(statement):
            continue
        for node in ast.walk(statement):
            match node:
                case ast.Name(name) | ast.Attribute(_, name) | ast.Constant(str(name)):
                    names.add(name)
    return names


def is_main_block(node: ast.stmt) -> bool:
    if not isinstance(node, ast.If) or node.orelse:
        return False
    return ast.unparse(node.test) == "__name__ == '__main__'"


def unpack(files: dict[str, bytes], folder: str) -> None:
    """On the other machine, write each file under its name."""
    for name, data in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        path.chmod(0o700)  # it may be a command
