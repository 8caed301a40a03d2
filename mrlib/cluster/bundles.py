"""Taking an application's files to a machine that does not have them."""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mrlib import ROOT, TOOLKIT
from mrlib.cluster.shipping import Shipment, is_users


@dataclass(frozen=True)
class Bundle:
    """A shipment, with its files and the modules beside them that they import."""

    shipment: Shipment
    files: dict[str, bytes]  # by their paths below the folder that they are imported from

    @classmethod
    def of(cls, shipment: Shipment) -> "Bundle":
        starts = [Path(file) for file in (shipment.script, *shipment.modules.values()) if file]
        starts = [path for path in starts if is_users(str(path))]
        folders = list(dict.fromkeys([*(path.parent for path in starts), Path.cwd()]))
        folders += [Path(folder) for folder in shipment.path if is_users(os.path.join(folder, "x"))]
        files: dict[str, bytes] = {}

        def add(path: Path, folder: Path) -> None:
            name = path.relative_to(folder).as_posix()
            if name not in files:
                files[name] = path.read_bytes()
                for module in _imported_by(files[name]):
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
        for module in shipment.imports:
            add_module(module)
        return cls(shipment, files)

    def unpack(self, folder: str) -> Shipment:
        """Write the files, and return a shipment that looks for them there and nowhere else."""
        for name, source in self.files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
        script = self.shipment.script and os.path.join(
            folder, os.path.basename(self.shipment.script)
        )
        modules = {
            name: os.path.join(folder, os.path.basename(file))
            for name, file in self.shipment.modules.items()
            if os.path.basename(file) != "__init__.py"
        }
        return replace(self.shipment, script=script, modules=modules, path=[folder, ROOT])


def _imported_by(source: bytes) -> Iterator[str]:
    """Yield the modules that some source imports, inside its functions too."""
    with suppress(SyntaxError, ValueError):  # such a file fails only if it is ever imported
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module
