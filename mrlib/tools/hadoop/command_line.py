"""Hadoop's command line: `mapreduce streaming ...` and `mapreduce jar hadoop-streaming.jar ...`.

translate() takes Hadoop's flags out of the arguments.  Those that we have too become ours, and
the rest become a HadoopLine: properties, variables and files.  job.py then makes the job,
with Hadoop's habits.  What is not built is refused by name.
"""

import glob
import os
import shlex
import sys
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from mrlib.base.errors import ConfigError
from mrlib.base.options import parse_option
from mrlib.base.parsers import assignment
from mrlib.base.wording import suggest, warn
from mrlib.input.documents import is_marker
from mrlib.streaming import hadoop
from mrlib.tools.hadoop.patterns import (
    local,
    split_at_commas,
    without_braces,
)

_USAGE = """\
Usage: mapred streaming [options]
       hadoop jar hadoop-streaming.jar [options]

  -input PATH           files, folders or globs. It may be repeated.
  -output FOLDER        where the parts go
  -mapper COMMAND
  -combiner COMMAND
  -reducer COMMAND      or NONE, for a job that only maps
  -numReduceTasks N     the default is 1
  -files A,B#NAME       files to put in each task's working folder. So does -file.
  -cmdenv NAME=VALUE    a variable for the commands
  -partitioner CLASS    org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner
  -D NAME=VALUE         a property

The toolkit's own flags, such as --watch and --check, may stand among these.
See mapreduce --help."""

_WITH_ONE_VALUE = {
    "-D",
    "-cmdenv",
    "-combiner",
    "-files",
    "-jobconf",
    "-mapper",
    "-numReduceTasks",
    "-output",
    "-partitioner",
    "-reducer",
}
_WITH_MANY_VALUES = {"-input", "-file"}  # so a shell may expand a glob
_SWITCHES = {"-verbose": "--verbose", "-help": "--help", "-info": "--help", "-debug": "--verbose"}

# Hadoop's other flags, and what to do instead.
_USE_D = "Give each of its properties with -D."
_UNPACK = "Unpack it, and write -files FOLDER#NAME."
_ONLY_LINES = "Commands read and write lines. Leave it out."
_ONLY_LOCAL = "Files are local. Leave it out."
_NO_DEBUGGER = "A failed command's standard error is shown. Leave it out."
_REFUSED = {
    "-additionalconfspec": _USE_D,
    "-archives": _UNPACK,
    "-background": "End the line with &, as for any other command.",
    "-cacheArchive": _UNPACK,
    "-cacheFile": "Write -files PATH#NAME.",
    "-conf": _USE_D,
    "-dfs": _ONLY_LOCAL,
    "-fs": _ONLY_LOCAL,
    "-inputformat": _ONLY_LINES,
    "-inputreader": _ONLY_LINES,
    "-io": _ONLY_LINES,
    "-jt": "For a cluster, write --engine dask --scheduler ADDRESS.",
    "-lazyOutput": "Every reducer has a part, even an empty one. Leave it out.",
    "-libjars": "There is no Java here. Leave it out.",
    "-mapdebug": _NO_DEBUGGER,
    "-outputformat": _ONLY_LINES,
    "-reducedebug": _NO_DEBUGGER,
}

INSTEAD_OF_JAVA = {
    "mapper": "To pass lines through, write -mapper cat.",
    "reducer": "Give a command. To have the sorted lines as the output, leave -reducer out.",
    "combiner": "Give a command, or leave it out.",
}
_IDENTITY_REDUCER = "org.apache.hadoop.mapred.lib.IdentityReducer"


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


def unexpected(word: str) -> ConfigError:
    advice = 'Put quotes around a command of several words, as in -mapper "python3 map.py". '
    advice += "In a list, put no space after a comma."
    if word.startswith("-"):
        nearest = suggest(word, _WITH_ONE_VALUE | _WITH_MANY_VALUES, likeness=0.8)
        advice = nearest.strip() or "-help lists the flags."
    return ConfigError(f"unexpected {word}. {advice}")


def _refuse_if_not_built(flag: str) -> None:
    if flag in _REFUSED:
        raise ConfigError(f"{flag} is a flag of Hadoop's that this toolkit lacks. {_REFUSED[flag]}")


class _Given(dict[str, list[str]]):
    """The values of each of Hadoop's flags."""

    def first(self, flag: str) -> str | None:
        """Of a flag that is given twice, Hadoop takes the first."""
        return self[flag][0] if self[flag] else None


def translate(arguments: list[str]) -> tuple[list[str], HadoopLine]:
    """Return our own arguments, and the rest.  The first argument is `jar` or `streaming`."""
    words = deque(arguments)
    if words.popleft() == "jar":
        _take_the_jar(words)
    ours, given = _sort_out(words)
    if "--help" in ours or "-h" in ours:
        print(_USAGE)
        sys.exit(0)
    line = _line_of(given)

    translated = [f"--reducers={_reducers(given, line)}"]
    translated.append(f"--task-timeout={hadoop.timeout(line.properties)}")
    for role in "mapper", "combiner", "reducer":
        command = given.first(f"-{role}")
        changes_nothing = role == "reducer" and command == _IDENTITY_REDUCER
        if command not in (None, "NONE") and not changes_nothing:
            translated.append(f"--{role}={command}")
    if (output := given.first("-output")) is not None:
        translated.append(f"--output={local(output)}")
    translated += [f"--input={location}" for location in _all_inputs(given)]

    if not given["-mapper"] and not any(word.startswith("--mapper") for word in ours):
        raise ConfigError(f"-mapper is missing. {INSTEAD_OF_JAVA['mapper']}")
    return translated + ours, line  # Ours come last, so they win.


def _line_of(given: _Given) -> HadoopLine:
    line = HadoopLine()
    assignments = given["-D"] + given["-jobconf"]
    if partitioner := given.first("-partitioner"):
        assignments.append(f"{hadoop.PARTITIONER}={partitioner}")
    for text in assignments:
        name, value = assignment(text, "A property is given as NAME=VALUE")
        name = name.strip()
        hadoop.refuse_what_is_not_built(name, value)
        line.properties[hadoop.NEW_NAMES.get(name, name)] = value
    for text in given["-cmdenv"]:
        line.variables |= _variables(text)
    for paths in given["-files"] + given["-file"]:
        line.files |= _files(paths)
    return line


def _all_inputs(given: _Given) -> list[str]:
    locations = []
    for patterns in given["-input"]:
        locations += _inputs(patterns)
    # A shell makes out/* into out/_job, out/_SUCCESS and the parts.  Hadoop reads only the parts.
    visible = [location for location in locations if not is_marker(Path(location).name)]
    return visible or locations


def _take_the_jar(words: deque[str]) -> None:
    """It need not exist.  A glob may have become several names, or a variable none."""
    while words and not words[0].startswith("-"):
        jar = words.popleft()
        if "stream" not in os.path.basename(jar).lower():
            raise ConfigError(
                f"Only Hadoop's streaming jar can be stood in for, and not {jar}: there is no Java "
                "here. Write the job as scripts, and run `mapreduce jar hadoop-streaming.jar`."
            )


def _sort_out(words: deque[str]) -> tuple[list[str], _Given]:
    """Return the words that are not Hadoop's, and the values of each of its flags."""
    ours = []
    given = _Given({flag: [] for flag in _WITH_ONE_VALUE | _WITH_MANY_VALUES})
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


def _reducers(given: _Given, line: HadoopLine) -> int:
    if given.first("-reducer") == "NONE":
        return 0
    if given["-numReduceTasks"]:
        return int(parse_option("reducers", given.first("-numReduceTasks"), "-numReduceTasks"))
    return int(parse_option("reducers", line.properties.get(hadoop.REDUCERS, 1), hadoop.REDUCERS))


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
