"""For --resume: which edits to the user's files make finished work stale.

The pins are the files as the earlier run had them.  Comments and layout do not
count, nor does the main block, nor an added resume=True.  Nor does the body
of a method that runs only after the work in question,
unless its name is used elsewhere, as in `combine = reduce`.
"""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mrlib.application.methods import Application
from mrlib.application.pins import pinned
from mrlib.base.options import PHASES


class Edits:
    def __init__(self, pins: Path) -> None:
        self._pins = pinned(pins)
        self._before = {path: pin.read_bytes() for path, pin in self._pins.items()}
        self._now = {path: path.read_bytes() if path.is_file() else None for path in self._pins}

    def spoiling(self, applications: list[Application], step: int, phase: str) -> Path | None:
        """Return a file whose edit may change what a step's phase gives."""
        phases = [each.code(name) for each in applications for name in PHASES]
        done = 2 * step + PHASES.index(phase) + 1
        later = set(_qualified_names(phases[done:])) - set(_qualified_names(phases[:done]))
        for path, source in self._now.items():
            if source != self._before[path]:
                before = _essence(self._before, later).get(path)
                if before is None or before != _essence(self._now, later).get(path):
                    return path
        return None

    def accept(self) -> None:
        """Pin the files as they were just seen, so that the rest of the job runs those."""
        for path, pin in self._pins.items():
            if (source := self._now[path]) not in (None, self._before[path]):
                pin.with_name("new").write_bytes(source or b"")
                pin.with_name("new").replace(pin)


def _qualified_names(phases: Iterable[Iterable[Any]]) -> Iterator[str]:
    for code in phases:
        for item in code:
            match item:
                case (type() as cls, str(method)):
                    yield from (f"{base.__qualname__}.{method}" for base in cls.__mro__)
                case _ if hasattr(item, "__qualname__"):
                    yield item.__qualname__


def _essence(sources: dict[Path, Any], later: set[str]) -> dict[Path, str]:
    """Return each file's syntax tree as text, without the functions that cannot matter."""
    try:
        trees = {path: ast.parse(source) for path, source in sources.items() if source is not None}
    except (SyntaxError, ValueError):
        return {}
    for tree in trees.values():
        tree.body = [node for node in tree.body if not _is_main_block(node)]
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            call.keywords = [keyword for keyword in call.keywords if keyword.arg != "resume"]
    removed = [
        (body, node)
        for tree in trees.values()
        for body, node, name in _functions(tree.body, "")
        if name in later
    ]
    while True:
        # What is used outside the removed functions stays, and so does what that uses.
        inside = {
            id(inner) for _, node in removed for part in node.body for inner in ast.walk(part)
        }
        nodes = (node for tree in trees.values() for node in ast.walk(tree))
        used = {_name_used(node) for node in nodes if id(node) not in inside}
        if not any(node.name in used for _, node in removed):
            break
        removed = [(body, node) for body, node in removed if node.name not in used]
    for body, node in removed:
        if node.decorator_list or node.args.defaults or any(node.args.kw_defaults):
            node.body = []  # the rest of it runs at import
        else:
            body.remove(node)
    return {path: ast.dump(tree) for path, tree in trees.items()}


def _is_main_block(node: ast.stmt) -> bool:
    """No worker runs it, and what it passes to the job is compared on its own."""
    is_if = isinstance(node, ast.If) and not node.orelse
    return is_if and ast.unparse(node).startswith("if __name__ == '__main__':")


def _functions(
    body: list[ast.stmt], prefix: str
) -> Iterator[tuple[list[ast.stmt], ast.FunctionDef, str]]:
    for node in body:
        if isinstance(node, ast.FunctionDef):
            yield body, node, prefix + node.name
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node.body, f"{prefix}{node.name}.")


def _name_used(node: ast.AST) -> object:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name
    return None
