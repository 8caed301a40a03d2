"""Hadoop's command line: `mapreduce streaming ...` and `mapreduce jar hadoop-streaming.jar ...`.

translate() takes Hadoop's flags out of the arguments.  Those that we have too become ours, and
the rest become a HadoopLine: properties, variables and files.  make_job() then makes the job,
with Hadoop's habits.  What is not built is refused by name.
"""

import glob
import math
import os
import re
import shlex
from collections import deque
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mrlib.base.errors import ApplicationError, ConfigError, warn
from mrlib.base.options import COMMANDS, parse_option
from mrlib.base.parsers import assignment
from mrlib.base.records import InputFormat
from mrlib.input.documents import find_documents, is_marker
from mrlib.input.formats import Stream
from mrlib.job.config import Settings
from mrlib.job.job import Job
from mrlib.streaming import hadoop
from mrlib.streaming.command import Command, can_be_run
from mrlib.streaming.commands import Commands

_WITH_ONE_VALUE = {
    *("-output", "-mapper", "-reducer", "-combiner", "-partitioner", "-numReduceTasks"),
    *("-D", "-jobconf", "-cmdenv", "-files"),
}
_WITH_MANY_VALUES = {"-input", "-file"}  # so a shell may expand a glob
_SWITCHES = {"-verbose": "--verbose", "-help": "--help", "-info": "--help", "-debug": "--verbose"}

# Hadoop's other flags, and what to do instead.
_REFUSED = {
    "-conf -additionalconfspec": "Give each of its properties with -D.",
    "-cacheFile": "Write -files PATH#NAME.",
    "-archives -cacheArchive": "Unpack it, and write -files FOLDER#NAME.",
    "-inputformat -inputreader -outputformat -io": "Commands read and write lines. Leave it out.",
    "-lazyOutput": "Every reducer has a part, even an empty one. Leave it out.",
    "-libjars": "There is no Java here. Leave it out.",
    "-fs -dfs": "Files are local. Leave it out.",
    "-jt": "For a cluster, write --engine dask --scheduler ADDRESS.",
    "-background": "End the line with &, as for any other command.",
    "-mapdebug -reducedebug": "A failed command's standard error is shown. Leave it out.",
}

MOST_PATTERNS = 20_000  # that the braces of one -input may lead to

_BRACES = re.compile(r"\{([^{}]*)\}")
_JAVA_CLASS = re.compile(r"([a-z]\w*\.){2,}[A-Z][\w$]+")
_INSTEAD_OF_JAVA = {
    "mapper": "To pass lines through, write -mapper cat.",
    "reducer": "Give a command. To have the sorted lines as the output, leave -reducer out.",
    "combiner": "Give a command, or leave it out.",
}


@dataclass
class HadoopLine:
    """What Hadoop's flags said that none of ours can."""

    properties: dict[str, str] = field(default_factory=dict)  # under their new names
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # paths, by their names in a task


def refuse_outside_streaming(argument: str, arguments: list[str]) -> None:
    """Without the word `streaming`, say what to do about one of Hadoop's flags."""
    flag = "-D" if argument.startswith("-D") else argument.partition("=")[0]
    _refuse_if_not_built(flag)
    if flag in _WITH_ONE_VALUE | _WITH_MANY_VALUES | _SWITCHES.keys():
        raise ConfigError(
            f"{flag} is one of Hadoop's flags. To run the job as Hadoop would, put `streaming` in "
            f"front:\n    mapreduce streaming {shlex.join(arguments)}"
        )


def _refuse_if_not_built(flag: str) -> None:
    for flags, advice in _REFUSED.items():
        if flag in flags.split():
            raise ConfigError(f"{flag} is a flag of Hadoop's that this toolkit lacks. {advice}")


def translate(arguments: list[str]) -> tuple[list[str], HadoopLine]:
    """Return our own arguments, and the rest.  The first argument is `jar` or `streaming`."""
    words = deque(arguments)
    if words.popleft() == "jar":
        _take_the_jar(words)
    ours, given = _sort_out(words)

    line = HadoopLine()
    assignments = given["-D"] + given["-jobconf"]
    assignments += [f"{hadoop.PARTITIONER}={name}" for name in given["-partitioner"][:1]]
    for text in assignments:
        name, value = assignment(text, "A property is given as NAME=VALUE")
        name = name.strip()
        hadoop.refuse_what_is_not_built(name, value)
        line.properties[hadoop.NEW_NAMES.get(name, name)] = value
    for text in given["-cmdenv"]:
        line.variables |= _variables(text)
    for paths in given["-files"] + given["-file"]:
        line.files |= _files(paths)

    # Of a flag that is given twice, Hadoop takes the first.
    translated = [f"--reducers={_reducers(given, line)}"]
    translated.append(f"--task-timeout={hadoop.timeout(line.properties)}")
    if given["-reducer"][:1] == ["org.apache.hadoop.mapred.lib.IdentityReducer"]:
        given["-reducer"] = []  # which means the same
    for role in "mapper", "combiner", "reducer":
        translated += [f"--{role}={text}" for text in given[f"-{role}"][:1] if text != "NONE"]
    translated += [f"--output={local(path)}" for path in given["-output"][:1]]
    locations = []
    for patterns in given["-input"]:
        locations += _inputs(patterns)
    # A shell makes out/* into out/_job, out/_SUCCESS and the parts.  Hadoop reads only the parts.
    visible = [location for location in locations if not is_marker(Path(location).name)]
    translated += [f"--input={location}" for location in visible or locations]
    needs_none = any(word.startswith(("--mapper", "--help")) for word in ours)
    if not given["-mapper"] and not needs_none:
        raise ConfigError(f"-mapper is missing. {_INSTEAD_OF_JAVA['mapper']}")
    return translated + ours, line  # Ours come last, so they win.


def _take_the_jar(words: deque[str]) -> None:
    """It need not exist.  A glob may have become several names, or a variable none."""
    while words and not words[0].startswith("-"):
        jar = words.popleft()
        if "stream" not in os.path.basename(jar).lower():
            raise ConfigError(
                f"Only Hadoop's streaming jar can be stood in for, and not {jar}: there is no Java "
                "here. Write the job as scripts, and run `mapreduce jar hadoop-streaming.jar`."
            )


def _sort_out(words: deque[str]) -> tuple[list[str], dict[str, list[str]]]:
    """Return the words that are not Hadoop's, and the values of each of its flags."""
    ours = []
    given: dict[str, list[str]] = {flag: [] for flag in _WITH_ONE_VALUE | _WITH_MANY_VALUES}
    while words:
        word = words.popleft()
        _refuse_if_not_built(word)
        if word in given:
            if not words:
                raise ConfigError(f"{word} needs a value.")
            given[word].append(words.popleft())
            while word in _WITH_MANY_VALUES and words and not words[0].startswith("-"):
                given[word].append(words.popleft())
        elif word.startswith("-D"):
            given["-D"].append(word.removeprefix("-D"))
        else:
            ours.append(_SWITCHES.get(word, word))
    return ours, given


def _variables(text: str) -> dict[str, str]:
    """Hadoop cuts -cmdenv at every space."""
    assignment(text, "A -cmdenv is given as NAME=VALUE")
    variables = {}
    for word in filter(None, text.split(" ")):
        name, equals, value = word.partition("=")
        if name and equals:
            variables[name] = value
        else:
            warn(f"-cmdenv ends a value at a space, as on Hadoop, so {word!r} is left out.")
    return variables


def _files(paths: str) -> dict[str, str]:
    files = {}
    for item in filter(None, paths.split(",")):
        path, _, name = item.partition("#")
        path = os.path.normpath(local(path))
        name = name or os.path.basename(os.path.abspath(path))
        if name != os.path.basename(name) or name in (".", ".."):
            raise ConfigError(f"In {item}, the name after # must be a plain name, with no folder.")
        files[name] = path
    return files


def _reducers(given: dict[str, list[str]], line: HadoopLine) -> int:
    if given["-reducer"][:1] == ["NONE"]:
        return 0
    if given["-numReduceTasks"]:
        return int(parse_option("reducers", given["-numReduceTasks"][0], "-numReduceTasks"))
    return int(parse_option("reducers", line.properties.get(hadoop.REDUCERS, 1), hadoop.REDUCERS))


def local(path: str) -> str:
    if path.startswith("file:"):
        path = re.sub(r"^file:(//(localhost)?(?=/))?", "", path)
        return path[1:] if re.match(r"/[A-Za-z]:/", path) else path  # as in file:///C:/data
    if re.match(r"\w{2,}:/", path):
        raise ConfigError(
            f"{path} is not on this machine, and paths must be. Give a local path. "
            "Or to run a handout as it is written, see `mapreduce --hadoop FOLDER`."
        )
    return path


def _inputs(patterns: str) -> list[str]:
    """Return the paths and globs of one -input.  Commas part them, except in {a,b}."""
    if os.path.exists(patterns):
        return [patterns]
    locations = []
    for pattern in split_at_commas(patterns):
        choices = [choice.replace("[^", "[!") for choice in without_braces(local(pattern))]
        matching = [choice for choice in choices if os.path.exists(choice) or glob.glob(choice)]
        locations += matching or [pattern]  # which is then refused as not being there
    return locations


def is_hidden(name: str) -> bool:
    """Hadoop's rule for what a folder or a wildcard passes over."""
    return name.startswith(("_", "."))


def split_at_commas(text: str) -> list[str]:
    parts = [""]
    depth = 0
    for character in text:
        depth += {"{": 1, "}": -1}.get(character, 0)
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part for part in parts if part]


def without_braces(pattern: str) -> list[str]:
    """Return what a{b,c} stands for: ab and ac."""
    patterns = [pattern]
    for each in patterns:  # which grows meanwhile
        if innermost := _BRACES.search(each):
            before, after = each[: innermost.start()], each[innermost.end() :]
            patterns += [before + choice + after for choice in innermost[1].split(",")]
        if len(patterns) > MOST_PATTERNS:
            raise ConfigError(f"The braces in {pattern} stand for too many paths. Use a wildcard.")
    return list(filterfalse(_BRACES.search, dict.fromkeys(patterns)))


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
    if not options.regions and not options.map_tasks:  # so that part-00000 is never left idle
        pieces = sum(math.ceil(size / Stream.SMALL) or 1 for size in sizes.values())
        options = replace(options, map_tasks=min(pieces, options.N))
    habits = hadoop.habits_of(line.properties, line.variables, options.regions)
    habits = habits._replace(sees_only_what_was_sent=bool(line.files) and not settings.files)
    application = Commands(**commands, habits=habits, map_tasks=options.map_tasks or options.N)
    # A side file's name is also a folder's, so it can hold no slash.
    side_files = {quote(name.replace(os.sep, "/"), safe=""): path for name, path in files.items()}
    return Job(options, application, tuple(sizes), {}, side_files, Path(options.output))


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
        advice = _INSTEAD_OF_JAVA.get(role, "")
        raise ConfigError(f"The {role} {text} is Java, and there is no Java here. {advice}")
    words = hadoop.split_command(text)
    for program in words[:1]:
        # Hadoop makes the program executable.  We do that to a copy, and leave the file alone.
        name = os.path.normpath(program)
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
