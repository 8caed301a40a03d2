"""Which edits to the user's source files make finished work stale.

The pins are copies of the files that the earlier run's workers imported.  Each is compared
with the file that the same import would find now.  They are compared as syntax trees, so
comments and layout do not count.  These are taken out of both trees first:

- docstrings, unless the code reads __doc__;
- the main block, which no worker runs;
- the keywords resume= and trust_edits=, which were added in order to resume;
- the functions that run only after the phase in question, such as `reduce` for a map task.
  But one stays if its name is used elsewhere, as in `combine = reduce`.

A file that cannot be found or parsed has changed.
"""

import ast
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mrlib.application.bundles import is_main_block
from mrlib.application.inspecting import locate
from mrlib.application.methods import Application
from mrlib.application.pins import Pins
from mrlib.base.kinds import Phase
from mrlib.base.names import SCRIPT

_RESUMING_KEYWORDS = "resume", "trust_edits"


class _File(NamedTuple):
    module: str
    path: str  # where it is now, or else where it was
    before: bytes
    now: bytes | None  # None if it cannot be found


class Sources:
    """A job's source files, as they were and as they are."""

    def __init__(self, pins_folder: Path) -> None:
        self._folder = pins_folder
        self._files = []
        for pin in Pins(str(pins_folder)).all():
            if path := locate(pin.module):
                self._files.append(_File(pin.module, path, pin.source, Path(path).read_bytes()))
            else:
                self._files.append(_File(pin.module, pin.path, pin.source, None))

    def edits(self, applications: list[Application], step: int, phase: Phase) -> list[str]:
        """Name the edits that may change what a phase of a step gives.  Steps count from 0."""
        if all(file.now == file.before for file in self._files):
            return []
        later = _run_only_later(applications, step, phase)
        before = _essences(self._files, [file.before for file in self._files], later)
        now = _essences(self._files, [file.now for file in self._files], later)
        edits = []
        for file, old, new in zip(self._files, before, now, strict=True):
            name = Path(file.path).name
            if file.now is None:
                edits.append(f"{name} cannot be found")
            elif file.now != file.before and (new is None or new != old):
                edits.append(f"{name} was edited")
        return edits

    def pin_anew(self) -> None:
        """Pin the files as they were just seen, so that the rest of the job runs those."""
        if all(file.now == file.before for file in self._files) and self._are_in_place():
            return
        # Without pins no work is kept, so it is safe to be killed between these steps.
        draft = self._folder.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        for file in self._files:
            if file.now is not None:
                Pins(str(draft)).add(file.module, file.path, file.now)
        old = self._folder.with_suffix(".old")
        shutil.rmtree(old, ignore_errors=True)
        self._folder.rename(old)
        draft.rename(self._folder)

    def _are_in_place(self) -> bool:
        pinned = [pin.path for pin in Pins(str(self._folder)).all()]
        return pinned == [file.path for file in self._files]


def _run_only_later(applications: list[Application], step: int, phase: Phase) -> set[str]:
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


class _Function(NamedTuple):
    node: ast.FunctionDef
    qualname: str
    siblings: list[ast.stmt]  # the body that it stands in


def _essences(files: list[_File], sources: list[bytes | None], later: set[str]) -> list[str | None]:
    """Return each file's syntax tree as text, without what cannot matter, or else None."""
    parsed = list(map(_parse, sources))
    trees = [tree for tree in parsed if tree]
    for tree in trees:
        tree.body = [node for node in tree.body if not is_main_block(node)]
    for file, its_tree in zip(files, parsed, strict=True):
        # In a module that the master has loaded, any such keyword that matters is in a digest.
        if its_tree and (file.module == SCRIPT or file.module in sys.modules):
            _drop_resuming_keywords(its_tree)
    if not _names_used(trees, outside=[]) & {"__doc__", "getdoc"}:
        for tree in trees:
            _drop_docstrings(tree)
    for function in _unused_functions(trees, later):
        _drop(function)
    return [ast.dump(tree) if tree else None for tree in parsed]


def _parse(source: bytes | None) -> ast.Module | None:
    try:
        return None if source is None else ast.parse(source)
    except (SyntaxError, ValueError):
        return None


def _drop_resuming_keywords(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            node.keywords = [each for each in node.keywords if each.arg not in _RESUMING_KEYWORDS]


def _drop_docstrings(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        may_have_one = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if may_have_one and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]


def _unused_functions(trees: list[ast.Module], later: set[str]) -> list[_Function]:
    """Return those of the later phases' functions that no other code names."""
    unused = []
    for tree in trees:
        unused += [each for each in _functions(tree.body, prefix="") if each.qualname in later]
    while True:  # One that is used stays, and then so does any that it uses.
        used = _names_used(trees, outside=unused)
        still_unused = [each for each in unused if each.node.name not in used]
        if len(still_unused) == len(unused):
            return unused
        unused = still_unused


def _functions(body: list[ast.stmt], prefix: str) -> Iterator[_Function]:
    for node in body:
        if isinstance(node, ast.FunctionDef):
            yield _Function(node, prefix + node.name, body)
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node.body, f"{prefix}{node.name}.")


def _names_used(trees: list[ast.Module], outside: list[_Function]) -> set[str]:
    """Return every name and string in some files, but not in the bodies of some functions."""
    passed_over: set[ast.AST] = set()
    for function in outside:
        for statement in function.node.body:
            passed_over.update(ast.walk(statement))
    names = set()
    for tree in trees:
        for node in set(ast.walk(tree)) - passed_over:
            match node:
                case ast.Name(name) | ast.Attribute(_, name) | ast.Constant(str(name)):
                    names.add(name)
    return names


def _drop(function: _Function) -> None:
    node = function.node
    if node.decorator_list or node.args.defaults or any(node.args.kw_defaults):
        node.body = []  # Only its body, since the rest runs when the file is imported.
    else:
        function.siblings.remove(node)
