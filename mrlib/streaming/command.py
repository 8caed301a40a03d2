"""One command, as the master reads it: its words, its folder, and the files that it names.

There is no shell.  A command is a program and its arguments, and whatever would keep it from
running is refused here, before any worker is launched.
"""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from mrlib.base.errors import ApplicationError
from mrlib.input.documents import checksum_of
from mrlib.shipping.bundles import files_needed

PYTHONS = "python", "python3"  # Where there is no such program, the word means our own Python.

_SCRIPT_SUFFIXES = ".py", ".awk", ".sh", ".bash", ".sed", ".pl", ".pm", ".rb", ".js", ".R", ".php"
_OPERATORS = {"|", "||", "&&", "<", ">", ">>"}
_WORD = re.compile(r"[^\s|;&<>()'\"=`]+")

_AFTER_A_FLAG = re.compile(r"(?<!\S)-[A-Za-z](\S+)")  # as in awk -fm.awk


class Command(NamedTuple):
    role: str  # "mapper", "reducer", "combiner" or "partitioner"
    words: tuple[str, ...]
    folder: str  # where it was named, and so where it runs
    checksums: tuple[tuple[str, int], ...]  # of the files that it names, and that those import
    python: str  # the interpreter for a .py file or the word `python`, if it is not the usual one

    def __str__(self) -> str:
        return shlex.join(self.words)

    @classmethod
    def of(
        cls,
        role: str,
        words: list[str],
        folder: str,
        side_files: Mapping[str, str],
        python: str = "",
    ) -> "Command":
        """`side_files` will be in its working folder, under these names."""
        if not words:
            raise ApplicationError(f"The {role} command is empty.")
        if os.path.normpath(words[0]) not in side_files:
            _check_program(role, words[0], folder)
        if len(words) > 1 and words[0].startswith("python") and words[1].endswith(".py"):
            is_there = os.path.isfile(os.path.join(folder, words[1]))
            if not is_there and os.path.normpath(words[1]) not in side_files:
                raise ApplicationError(f"The {role} script {words[1]} is not in {folder}.")

        checksums = _checksums(words, folder, side_files)
        python = _interpreter(words, folder, side_files, python)
        return cls(role, tuple(words), folder, checksums, python)


def _checksums(
    words: list[str], folder: str, side_files: Mapping[str, str]
) -> tuple[tuple[str, int], ...]:
    named = []
    for name in names_in(words):
        path = os.path.join(folder, name)
        if os.path.isfile(path) and name not in side_files and path != sys.executable:
            named.append(path)
    return tuple((file, checksum_of(file)) for file in files_needed(named).values())


def _interpreter(words: list[str], folder: str, side_files: Mapping[str, str], chosen: str) -> str:
    """A command that says which Python it wants, as `python3 map.py` does, is left alone."""
    if words[0] != "python" and not words[0].endswith(".py"):
        return ""
    if chosen:
        return find_python(chosen, folder)
    scripts = [os.path.normpath(word) for word in words if word.endswith(".py")]
    if not scripts:
        return ""
    return _python_2_of(side_files.get(scripts[0], os.path.join(folder, scripts[0])))


def find_python(name: str, folder: str) -> str:
    is_a_path = os.path.dirname(name)
    found = shutil.which(os.path.join(folder, name) if is_a_path else name)
    if not found:
        raise ApplicationError(f"The option python names {name}, and there is no such program.")
    return os.path.abspath(found)


def _python_2_of(script: str) -> str:
    """Return the Python 2 that a script's #! line names, if any.  Python 3 would divide wrongly."""
    if not os.path.isfile(script):
        return ""
    with open(script, encoding="utf-8-sig", errors="replace") as file:
        named = re.match(r"#!(?:.*\s)?(\S*\bpython2[\d.]*)\s", file.readline(200))
    if not named:
        return ""
    found = shutil.which(named[1]) or shutil.which(os.path.basename(named[1]))
    if not found:
        raise ApplicationError(
            f"The #! line of {script} names {named[1]}, and there is no such program. Install it, "
            "or choose the interpreter with --python. With python3, 3 / 2 is 1.5 and not 1."
        )
    return found


def split_as_a_shell(role: str, text: str, folder: str) -> list[str]:
    if os.path.isfile(os.path.join(folder, text)):  # perhaps with spaces in its name
        return [text]
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if os.sep == "\\":  # On Windows a backslash is part of a path, and escapes nothing.
        lexer.escape = ""
    try:
        words = list(lexer)
    except ValueError as error:
        raise ApplicationError(f"Cannot read the {role} command {text}: {error}.") from None
    unquoted = set(words) & set(text.split())
    if unquoted & _OPERATORS:
        raise ApplicationError(
            f"The {role} is one program with its arguments, and {text!r} is not. For a shell's "
            f"pipes and redirections, write bash -o pipefail -c {shlex.quote(text)}. "
            "(With sh -c, a failure before the last program of a pipe would go unseen.)"
        )
    return words


def _check_program(role: str, word: str, folder: str) -> None:
    path = os.path.join(folder, word)
    if not os.path.isfile(path):
        if not shutil.which(word) and word not in PYTHONS:
            raise ApplicationError(
                f"The {role} command {word} is not a file in {folder}, nor a program on PATH."
            )
    elif not can_be_run(path):
        raise ApplicationError(
            f"The {role} {path} cannot be run. Give it a #! line and `chmod +x` it, or "
            "put the program that runs it first, as in `awk -f FILE`."
        )


def can_be_run(path: str) -> bool:
    return path.endswith(".py") or bool(shutil.which(path))


def names_in(texts: list[str] | tuple[str, ...]) -> Iterator[str]:
    """Yield every file that some words may name: also inside `sh -c '...'`, or as a module."""
    for text in texts:
        for word in text, *_WORD.findall(text), *_AFTER_A_FLAG.findall(text):
            as_a_module = word.replace(".", os.sep).lstrip(os.sep)
            yield os.path.normpath(word)
            yield as_a_module + ".py"
            yield os.path.join(as_a_module, "__main__.py")


def is_script(path: str) -> bool:
    if path.endswith(_SCRIPT_SUFFIXES):
        return True
    with open(path, "rb") as file:
        return file.read(2) == b"#!"
