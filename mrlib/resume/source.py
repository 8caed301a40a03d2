"""Which edits to the user's source files make finished work stale.

The pins are copies of the files that the earlier run's workers imported.  Each is compared
with the file that the same import would find now.  They are compared as syntax trees, so
comments and layout do not count.  In a file that the master has loaded too, neither do these:

- docstrings;
- the main block, which no worker runs;
- the keywords resume= and trust_edits=, which were added in order to resume;
- the functions of later phases, such as `reduce` for a map task.

If any of them does matter, as in `combine = reduce`, then the digests of reach.py show that.
"""

import ast
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mrlib.application.inspecting import locate
from mrlib.application.methods import Application
from mrlib.base.kinds import Phase
from mrlib.base.names import SCRIPT
from mrlib.shipping.program import without_the_main_block

_RESUMING_KEYWORDS = "resume", "trust_edits"


class Edit(NamedTuple):
    """A file that is not as its pin."""

    pin: Path
    name: str
    before: bytes | None  # None if it cannot be found
    now: bytes | None

    def matters(self, later: set[str]) -> bool:
        """`later` has the qualified names of the functions that only later phases call."""
        if self.before is None or self.now is None:
            return True
        try:
            trees = ast.parse(self.before), ast.parse(self.now)
        except (SyntaxError, ValueError):
            return True
        if self.pin.name == SCRIPT or self.pin.name in sys.modules:
            for tree in trees:
                _prune(tree, later)
        return ast.dump(trees[0]) != ast.dump(trees[1])

    def __str__(self) -> str:
        if self.before is None:
            return "the copy of its source is missing"
        return f"{self.name} {'cannot be found' if self.now is None else 'was edited'}"

    def pin_anew(self) -> None:
        """Pin the file as it was just seen, so that the rest of the job runs that."""
        if self.now is None:
            shutil.rmtree(self.pin)
        else:
            (self.pin / "new").write_bytes(self.now)
            (self.pin / "new").replace(self.pin / "source")


def edits_since(pins: Path) -> list[Edit]:
    edits = []
    for pin in sorted(pins.glob("[!.]*")):  # not the drafts
        path = locate(pin.name)
        before = (pin / "source").read_bytes() if (pin / "source").exists() else None
        now = Path(path).read_bytes() if path else None
        if now is None or now != before:
            edits.append(Edit(pin, Path(path or f"{pin.name}.py").name, before, now))
    return edits


def run_only_later(applications: list[Application], step: int, phase: Phase) -> set[str]:
    """Return the qualified names of the functions that only later phases call."""
    so_far: set[str] = set()
    later: set[str] = set()
    names = so_far
    for number, application in enumerate(applications):
        for each in Phase:
            names.update(_qualified_names(application.code(each)))
            if (number, each) == (step, phase):
                names = later
    return later - so_far


def _qualified_names(code: Iterable[Any]) -> Iterator[str]:
    for item in code:
        match item:
            case (type() as cls, str(method)):
                yield from (f"{base.__qualname__}.{method}" for base in cls.__mro__)
            case _ if hasattr(item, "__qualname__"):
                yield item.__qualname__


def _prune(tree: ast.Module, later: set[str]) -> None:
    tree.body = without_the_main_block(tree.body)
    _drop_functions(tree.body, later, prefix="")
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            node.keywords = [each for each in node.keywords if each.arg not in _RESUMING_KEYWORDS]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[1:] if ast.get_docstring(node) is not None else node.body


def _drop_functions(body: list[ast.stmt], names: set[str], prefix: str) -> None:
    for node in list(body):
        if isinstance(node, ast.ClassDef):
            _drop_functions(node.body, names, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef) and prefix + node.name in names:
            if node.decorator_list or node.args.defaults or any(node.args.kw_defaults):
                node.body = []  # Only its body, since the rest runs when the file is imported.
            else:
                body.remove(node)
