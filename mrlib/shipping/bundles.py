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


def _parse(source: bytes) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # Such a file does no harm unless it is imported.
        return ast.Module([], [])


def _imported_by(path: Path) -> Iterator[str]:
    """Yield the modules that a file imports, inside its functions too, but not relatively."""
    source = path.read_bytes() if path.suffix == ".py" else b""
    for node in ast.walk(_parse(source)):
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
