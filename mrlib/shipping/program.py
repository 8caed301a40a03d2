"""What the source of the user's program shows that it has done before a launch.

Some things cannot be seen in the values: that a number came from hash(), or that a connection
is not the first one of its name.  So the source is read, in two parts:

    the top level    what an import runs, which a worker therefore runs too
    the main block   what only the program runs: what is under `if __name__ == "__main__":`,
                     and the functions that are running at the launch, such as a test

Each part includes the functions that it calls.  Those are found by their bare names, so this
may take a little too much.  It is read only when somebody asks.
"""

import ast
import inspect
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeGuard

from mrlib.application.inspecting import file_of
from mrlib.application.methods import METHODS
from mrlib.base.kinds import Phase
from mrlib.base.owners import is_users
from mrlib.shipping.places import Variable

_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef

# A function that is passed to one of these is meant for the workers, and is not called here.
_LAUNCHES = "run", "check", "explain", "steps", "then", "partial"

# Nor are these.  And a __hash__ may use hash(), since each process makes its own sets again.
_NOT_CALLED = {*METHODS[Phase.MAP], *METHODS[Phase.REDUCE], "__hash__"}


@dataclass
class Part:
    """The names that some code uses."""

    mentioned: set[str] = field(default_factory=set)  # in any way, or as a string
    called: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    # What it gives a value to.  The functions that it calls are not in these two.
    variables: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)

    def note_assignments(self, nodes: list[ast.AST], is_in_a_function: bool) -> None:
        for node in nodes:
            match node:
                case ast.Name(name, ast.Store()) if not is_in_a_function:
                    self.variables.add(name)
                case ast.Attribute(owner, name, ast.Store()) if _last_name(owner) != "self":
                    self.attributes.add(name)
                case ast.Global(names):
                    self.variables.update(names)
                case ast.Subscript(ast.Name(name), _, ast.Store()):
                    self.variables.add(name)
                case ast.Subscript(ast.Attribute(_, name), _, ast.Store()):
                    self.attributes.add(name)

    def assigns(self, variable: Variable) -> bool:
        """Any variable but the script's own is assigned with a dot, as in `settings.DB = db`."""
        if variable.module == "__main__" and variable.name == variable.last_name:
            return variable.name in self.variables
        return variable.last_name in self.attributes


class Program:
    def __init__(self, modules: Iterable[str]) -> None:
        """Take the user's modules that matter to a job.  Call this at its launch."""
        self._files = {file_of(module) for module in [*modules, "__main__"]}
        self._running = set()
        frame = inspect.currentframe()
        while frame:
            if is_users(frame.f_code.co_filename):
                self._files.add(frame.f_code.co_filename)
                self._running.add(frame.f_code.co_name)
            frame = frame.f_back

    @cached_property
    def top_level(self) -> Part:
        return self._part(without_the_main_block(self._statements), functions=[])

    @cached_property
    def main_block(self) -> Part:
        statements = [each for each in self._statements if _is_the_main_guard(each)]
        functions: list[ast.AST] = []
        for name in self._running:
            functions += self._bodies.get(name, [])
        return self._part(statements, functions)

    def calls(self, name: str) -> bool:
        return name in self.top_level.called | self.main_block.called

    @cached_property
    def sets_a_seed(self) -> bool:
        called = self.top_level.called | self.main_block.called
        return any("seed" in name or name in ("setstate", "set_state") for name in called)

    @cached_property
    def _statements(self) -> list[ast.stmt]:
        sources: list[bytes | str] = []
        for file in self._files:
            if file and is_users(file) and Path(file).is_file():
                sources.append(Path(file).read_bytes())
        if not file_of("__main__"):
            sources += _sources_with_no_file()
        statements = []
        for source in sources:
            statements += parse(source).body
        return statements

    @cached_property
    def _bodies(self) -> dict[str, list[ast.AST]]:
        """Return what runs when each name is called."""
        bodies: dict[str, list[ast.AST]] = defaultdict(list)
        for statement in self._statements:
            for name, body in _definitions_in(statement):
                bodies[name] += body
        return bodies

    def _part(self, statements: Iterable[ast.AST], functions: list[ast.AST]) -> Part:
        """`functions` has the statements of functions, in which a plain name is a local one."""
        part = Part()
        nodes = list(_run_by(statements))
        part.note_assignments(nodes, is_in_a_function=False)
        running = list(_run_by(functions))
        part.note_assignments(running, is_in_a_function=True)

        nodes += running
        for node in nodes:  # which grows meanwhile
            match node:
                case ast.Name(name) | ast.Attribute(_, name):
                    part.mentioned.add(name)
                case ast.Constant(str(text)):
                    part.strings.add(text)
                    part.mentioned.add(text.rpartition(".")[2])  # as in mock.patch("app.TABLE")
                case ast.Call():
                    for name in _called_by(node) - part.called:
                        part.called.add(name)
                        nodes += _run_by(self._bodies.get(name, []))
                    nodes += _run_by(_lambdas_passed_to(node))
        return part


def _sources_with_no_file() -> list[str]:
    """Return a notebook's cells, or what follows `python -c`."""
    cells = vars(sys.modules["__main__"]).get("In")
    if isinstance(cells, list):
        return cells
    if "-c" in sys.orig_argv[:-1]:
        return [sys.orig_argv[sys.orig_argv.index("-c") + 1]]
    return []


@lru_cache(maxsize=64)
def parse(source: bytes | str) -> ast.Module:
    """The tree is shared, so do not change it."""
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # Such a file does no harm unless it is imported.
        return ast.Module([], [])


def without_the_main_block(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Return what an import runs of a file's statements."""
    top_level = []
    for statement in statements:
        if _is_the_main_guard(statement):
            top_level += statement.orelse
        else:
            top_level.append(statement)
    return top_level


def _is_the_main_guard(statement: ast.stmt) -> TypeGuard[ast.If]:
    match statement:
        case ast.If(ast.BoolOp(ast.And(), [test, *_]), orelse=[]) | ast.If(test):
            return ast.unparse(test) in ("__name__ == '__main__'", "'__main__' == __name__")
    return False


def _run_by(statements: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield the nodes of some code, but not the insides of the functions that it defines."""
    waiting = list(statements)
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, _DEFINITIONS):
            waiting += [*node.decorator_list, node.args]
        elif not isinstance(node, ast.Lambda):
            waiting += ast.iter_child_nodes(node)


def _definitions_in(node: ast.AST) -> Iterator[tuple[str, list[ast.AST]]]:
    """Yield each name that can be called, with code that the call would run."""
    if isinstance(node, _DEFINITIONS) and node.name not in _NOT_CALLED:
        yield node.name, list(node.body)
    elif isinstance(node, ast.ClassDef):
        for method in node.body:  # Python calls __init__, __contains__ and their like unasked.
            if not isinstance(method, _DEFINITIONS) or method.name in _NOT_CALLED:
                continue
            if method.name.startswith("__"):
                yield node.name, list(method.body)
    elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda):
        yield _last_name(node.targets[0]), [node.value.body]
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _definitions_in(child)


def _passed_to(call: ast.Call) -> list[ast.expr]:
    if _last_name(call.func) in _LAUNCHES:
        return []
    return call.args + [keyword.value for keyword in call.keywords]


def _called_by(call: ast.Call) -> set[str]:
    """A function that is passed on is called too, as in map(hash, words)."""
    names = {_last_name(call.func)}
    for argument in _passed_to(call):
        if isinstance(argument, ast.Name):
            names.add(argument.id)
    return names


def _lambdas_passed_to(call: ast.Call) -> list[ast.expr]:
    return [each.body for each in _passed_to(call) if isinstance(each, ast.Lambda)]


def _last_name(node: ast.expr) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(_, name):
            return name
    return ""
