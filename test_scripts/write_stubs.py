"""Write mapreduce-stubs/__init__.pyi, which is what editors and type checkers read.

They ignore py.typed for a top-level module, and cannot see into **options.  So the
stub is derived from mapreduce.py and the table of options.  A test sees that it is current.
"""

import ast
import dataclasses
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STUB = ROOT / "mapreduce-stubs" / "__init__.pyi"

# What a keyword accepts, where that is not the type of the parsed option.
ACCEPTS = {
    "input": "_Input | Sequence[_Input]",
    "output": "StrPath",
    "faults": "str | Sequence[str]",
    "columns": "str | Sequence[str]",
    "scheduler": "object",
}
WHOLE_CALL = {"mapper", "reducer"}  # which MapReduce.run() takes as arguments of their own

HEAD = """\
# Written by test_scripts/write_stubs.py.  Do not edit it.
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from typing_extensions import TypedDict, Unpack

from mrlib.application.pipelines import Pipeline as _Pipeline
from mrlib.base.api import Mapper, Reducer
from mrlib.base.errors import MapReduceError
from mrlib.job.job import Items
from mrlib.job.result import JobResult
from mrlib.tools.check.verdicts import Verdict

_Input = str | os.PathLike[str] | JobResult | Items

class Pipeline(_Pipeline):
    def then(  # type: ignore[override]
        self, *classes: type[Mapper] | type[Reducer], **options: Unpack[_Options]
    ) -> Pipeline: ...

class _Options(TypedDict, total=False):
    config: StrPath | None
    params: Mapping[str, Any] | None
    files: Mapping[str, StrPath] | None
"""


def stub() -> str:
    from mrlib.base.kinds import Word
    from mrlib.base.options import TABLE, Options

    lines = [HEAD.rstrip()]
    for option in dataclasses.fields(Options):
        if option.name not in WHOLE_CALL:
            kind = option.type.__name__ if isinstance(option.type, type) else str(option.type)
            if isinstance(TABLE[option.name].default, Word):
                kind = "str"
            kind = ACCEPTS.get(option.name, kind.removesuffix(" | None"))
            lines += [f"    {option.name}: {kind} | None", f'    """{TABLE[option.name].help}"""']
    for node in ast.parse((ROOT / "mapreduce.py").read_bytes()).body:
        match node:
            case ast.Assign([ast.Name("__all__" | "StrPath" | "Function" | "Application")]):
                lines += ["", ast.unparse(node)]
            case ast.ClassDef("MapReduce" | "mapreduce"):
                lines += ["", f"class {node.name}:", *_docstring(node, "    ")]
                for method in node.body:
                    if isinstance(method, ast.FunctionDef) and method.name != "_job":
                        lines += _signature(method)
    return "\n".join(lines) + "\n"


def _signature(method: ast.FunctionDef) -> list[str]:
    arguments = ast.unparse(method.args).replace("**options: Any", "**options: Unpack[_Options]")
    returns = ast.unparse(method.returns or ast.Constant(None)).strip("'")
    decorators = [f"    @{ast.unparse(decorator)}" for decorator in method.decorator_list]
    body = _docstring(method, " " * 8) or [" " * 8 + "..."]
    return [*decorators, f"    def {method.name}({arguments}) -> {returns}:", *body]


def _docstring(node: ast.ClassDef | ast.FunctionDef, indent: str) -> list[str]:
    text = ast.get_docstring(node)
    return [(indent + line).rstrip() for line in f'"""{text}"""'.split("\n")] if text else []


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    STUB.write_text(stub(), encoding="utf-8", newline="\n")
