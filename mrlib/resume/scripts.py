"""The files that a phase's commands depend on.

Nobody can tell what a program will open, so the net is cast wide:

- the program that the command's first word leads to;
- every file that its words name, and every script that one of those scripts names;
- every script in and below the folder of its own script;
- every side file that is a script;
- any other file, folder or environment variable that those words and scripts name.

Two are left out, unless a command names them: the program that runs the job, and the other
phase's script.  So a fix to the reducer costs no map task.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from mrlib.application.inspecting import file_of
from mrlib.application.methods import Application
from mrlib.base.kinds import Phase
from mrlib.base.owners import is_installed
from mrlib.input.documents import checksum_of
from mrlib.resume import outside
from mrlib.resume.grounds import Digests, Grounds
from mrlib.shipping.bundles import files_needed
from mrlib.shipping.digests import digest
from mrlib.streaming.command import Command, is_script, names_in
from mrlib.streaming.commands import Commands

_COMMENT = re.compile(r'^\s*(#[^\n]*|""".*?""")', re.MULTILINE | re.DOTALL)
MOST_FILES = 5000  # in and below a script's folder.  More cannot be compared.


def add_commands(
    grounds: Grounds,
    commands: Application,
    phase: Phase,
    side_files: Mapping[str, str],
    output: str,
) -> None:
    """Add to a phase's grounds what its commands depend on.  `side_files` are the originals."""
    assert isinstance(commands, Commands)
    habits = commands.habits
    grounds.job["the way of giving commands"] = str(habits.properties is None)
    for name, value in (habits.properties or {}).items():
        grounds.job[f"the property {name}"] = digest(value)
    for name, value in habits.variables.items():
        grounds.job[f"the variable {name}"] = digest(value)

    placed = {os.path.normpath(unquote(name)): path for name, path in side_files.items()}
    spared = {os.path.realpath(file_of("__main__") or "")}
    for other in commands.code(Phase.REDUCE if phase is Phase.MAP else Phase.MAP):
        spared.update(map(os.path.realpath, _named_by(other, placed)))

    shipped_scripts = []
    for name, path in side_files.items():
        if is_script(path):  # It is compared as code, and only if it is this phase's.
            grounds.job.pop(f"the side file {name}", None)
            shipped_scripts.append(path)
    for command in commands.code(phase):
        grounds.code[f"the {command.role} command"] = f"{command.python} {command}"
        try:
            grounds.code |= _digests(command, placed, shipped_scripts, spared)
            _add_what_it_names(grounds, command, placed, {output, *spared})
        except (OSError, _TooMany):
            grounds.code[f"the folder of the {command.role}'s script"] = None


def _add_what_it_names(
    grounds: Grounds, command: Command, placed: Mapping[str, str], left_out: set[str]
) -> None:
    """Look up each word of a command and of its scripts, as each string of Python code is."""
    texts = list(command.words)
    for script in _mentioned_by(_named_by(command, placed), command.folder, placed):
        texts += _texts_in(script)
    names = {name: f"the file or folder {name}" for name in names_in(texts)}
    grounds.code |= outside.environment_digests(re.findall(r"\w+", " ".join(texts)))
    grounds.paths |= outside.look_up_paths(names, [command.folder], left_out)


class _TooMany(Exception):
    pass


def _digests(
    command: Command, placed: Mapping[str, str], shipped_scripts: list[str], spared: set[str]
) -> Digests:
    named = _named_by(command, placed)
    nearby = list(shipped_scripts)
    folders = {os.path.dirname(os.path.realpath(path)) for path in named if is_script(path)}
    if "-m" in " ".join(command.words).split():  # A module's imports start at the working folder.
        folders.add(command.folder)
    for folder in folders:
        nearby += _scripts_below(folder)
    files = named + [path for path in nearby if os.path.realpath(path) not in spared]
    files += _mentioned_by(named, command.folder, placed)
    files += files_needed(named).values()  # which follows imports through packages too

    home = os.path.join(command.folder, "")  # Names start there, so a project may be moved.
    digests: Digests = {path.removeprefix(home): str(checksum_of(path)) for path in set(files)}
    for name, path in placed.items():  # Two side files may have swapped their names.
        if path in files:
            digests[f"the side file {name}"] = str(checksum_of(path))
    return dict(sorted(digests.items()))


def _named_by(command: Command, placed: Mapping[str, str]) -> list[str]:
    """Return the files that a command's words name: in its folder, or as programs on PATH."""
    files = []
    for name in names_in(command.words):
        path = placed.get(name, os.path.join(command.folder, name))
        if os.path.isfile(path):
            files.append(path)
        elif program := shutil.which(name):
            files.append(program)
    return files


def _scripts_below(folder: str) -> Iterator[str]:
    seen = 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not _holds_no_script_of_the_job(parent, name)]
        seen += len(folders) + len(names)
        if seen > MOST_FILES:
            raise _TooMany
        for name in names:
            path = os.path.join(parent, name)
            if os.path.isfile(path) and is_script(path):
                yield path


def _holds_no_script_of_the_job(parent: str, name: str) -> bool:
    """Such are a job's own folders, .git, and a virtual environment with its packages."""
    if name.startswith(".") or name in ("_job", "__pycache__", "node_modules"):
        return True
    return is_installed(name) or os.path.exists(os.path.join(parent, name, "pyvenv.cfg"))


def _mentioned_by(files: list[str], working_folder: str, placed: Mapping[str, str]) -> list[str]:
    """Return the scripts that some scripts name or import, and those that these do."""
    found = [path for path in files if is_script(path)]
    for script in found:  # which grows meanwhile
        names = set(names_in(_texts_in(script)))
        suffix = Path(script).suffix
        if suffix != ".py":  # as in JavaScript's require("./reduce")
            names |= {name + suffix for name in names}
        for name in names:
            beside = os.path.join(os.path.dirname(script), name)
            for path in beside, placed.get(name, os.path.join(working_folder, name)):
                path = os.path.normpath(path)
                if path not in found and os.path.isfile(path) and is_script(path):
                    found.append(path)
    return found


def _texts_in(script: str) -> list[str]:
    """Return the text of a script that may name another, which is all but its comments."""
    text = _COMMENT.sub("", Path(script).read_text("utf-8", "replace"))
    return [text, text.replace("/", " ")]  # the latter for a path like $HERE/map.py
