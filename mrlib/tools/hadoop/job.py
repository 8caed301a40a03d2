"""Making the job of a Hadoop command line: its commands, its files and Hadoop's habits."""

import math
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mrlib.base.errors import ApplicationError, ConfigError
from mrlib.base.kinds import InputFormat
from mrlib.base.options import COMMANDS
from mrlib.input.documents import find_documents
from mrlib.input.formats import Stream
from mrlib.job.config import Settings
from mrlib.job.job import Job
from mrlib.streaming import hadoop
from mrlib.streaming.command import Command, can_be_run
from mrlib.streaming.commands import Commands
from mrlib.tools.hadoop.command_line import INSTEAD_OF_JAVA, HadoopLine
from mrlib.tools.hadoop.patterns import (
    is_hidden,
)

_JAVA_CLASS = re.compile(r"([a-z]\w*\.){2,}[A-Z][\w$]+")


def make_job(settings: Settings, line: HadoopLine) -> Job:
    options = settings.ready_for_commands()
    folder = settings.command_folders["mapper"]
    files = {**_shipped_files(line, folder), **settings.files}
    commands: dict[str, Any] = {}
    for role in COMMANDS:
        if role in settings.values:
            commands[role] = _command(role, settings.values[role], folder, files, options.python)

    if hadoop.least_split(line.properties) > Stream.SMALL:  # No cut can be sure to leave so much.
        options = replace(options, input_format=InputFormat.UNCUT_BYTES)
    sizes = _input_sizes(options.input, options.output)
    if not options.map_tasks:  # As on Hadoop, a small file has one mapper, and none is idle.
        pieces = sum(map(_pieces_in, sizes.values()))
        options = replace(options, map_tasks=min(pieces, options.N))
    habits = hadoop.habits_of(line.properties, line.variables, options.regions)
    habits = habits._replace(sees_only_what_was_sent=bool(line.files) and not settings.files)
    application = Commands(**commands, habits=habits, map_tasks=options.map_tasks or options.N)
    # A side file's name is also a folder's, so it can hold no slash.
    side_files = {quote(name.replace(os.sep, "/"), safe=""): path for name, path in files.items()}
    return Job(options, application, tuple(sizes), {}, side_files, Path(options.output))


def _pieces_in(size: int) -> int:
    return max(math.ceil(size / Stream.SMALL), 1)


def _shipped_files(line: HadoopLine, folder: str) -> dict[str, str]:
    """Return each file of -files and -file, by its path in a task's working folder."""
    files = {}
    for name, given in line.files.items():
        path = Path(folder, given)
        if not path.exists():  # With --grade, it may be the instructor's and not the student's.
            path = Path(given).absolute()
        if not path.exists():
            raise ApplicationError(f"The file {given} does not exist.")
        if path.is_file():
            files[name] = str(path)
        for inside in sorted(path.rglob("*")):
            if inside.is_file() and "__pycache__" not in inside.parts:
                files[os.path.join(name, inside.relative_to(path))] = str(inside)
    return files


def _command(role: str, text: str, folder: str, files: dict[str, str], python: str) -> Command:
    """This may add to `files`."""
    if _JAVA_CLASS.fullmatch(text) or text.lower() == "aggregate":
        advice = INSTEAD_OF_JAVA.get(role, "")
        raise ConfigError(f"The {role} {text} is Java, and there is no Java here. {advice}")
    words = hadoop.split_command(text)
    if words:
        # Hadoop makes the program executable.  We do that to a copy, and leave the file alone.
        name = os.path.normpath(words[0])
        path = os.path.join(folder, name)
        is_nearby = not os.path.isabs(name) and not name.startswith("..")
        if is_nearby and os.path.isfile(path) and not can_be_run(path):
            files.setdefault(name, path)
    return Command.of(role, words, folder, files, python)


def _input_sizes(locations: tuple[str, ...], output: str) -> dict[str, int]:
    """Return each input file's size by its path, or refuse one that Hadoop would read twice."""
    sizes: dict[str, int] = {}
    for location in locations:
        for document in find_documents([location], output, is_skipped=is_hidden):
            if document.path in sizes:
                raise ConfigError(
                    f"-input names {document.path} twice. Hadoop would read it twice, which is "
                    "not built. Name it once, or make a copy of it."
                )
            sizes[document.path] = document.size
    return sizes
