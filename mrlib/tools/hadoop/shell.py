"""What the commands hadoop, hdfs, yarn and mapred do with their arguments.

A file command is done here and now.  A job's command line goes on to command_line.py, with
each path of HDFS made into a local one.
"""

import os
import re
import sys
from collections.abc import Iterator

from mrlib import __version__
from mrlib.base.errors import ConfigError
from mrlib.tools.hadoop import patterns
from mrlib.tools.hadoop.cluster import VERSION, root_of_hdfs
from mrlib.tools.hadoop.file_commands import run_file_command
from mrlib.tools.hadoop.hdfs import Hdfs


def as_hadoop(script: str, python: str, program: str, *arguments: str) -> list[str]:
    """For a job, return its arguments.  Do any other command, and exit."""
    hdfs = Hdfs(root_of_hdfs(script, program))
    command, *words = _without("--config", list(arguments)) or [""]
    match program, command:
        case ("hadoop" | "yarn", "jar") | ("mapred", "streaming"):
            words += [f"--python={python}"] if python else []
            return [command, *_localized(words, hdfs)]
        case ("hadoop" | "hdfs", "dfs") | ("hadoop", "fs"):
            sys.exit(run_file_command(hdfs, _without("-D", words)))
        case _, "version":
            print(f"Hadoop {VERSION}")
            print(f"This is mapreduce-xmlrpc {__version__}, which stands in for it on one machine.")
            sys.exit(0)
    typed = f"{program} {command}".strip()
    raise ConfigError(
        f"`{typed}` is not supported: there is no cluster here, only one folder on one disk. There "
        "are `hdfs dfs`, `hadoop jar` for streaming, `mapred streaming` and `hadoop version`."
    )


def _without(flag: str, words: list[str]) -> list[str]:
    """Pass over a flag and its value, as often as they stand at the start."""
    while words and words[0].startswith(flag):
        words = words[2:] if words[0] == flag else words[1:]
    return words


def _localized(words: list[str], hdfs: Hdfs) -> Iterator[str]:
    flag = ""
    for word in words:
        if word.startswith(("--input=", "--output=")):
            yield from _localized(word.split("=", 1), hdfs)
        elif word.startswith("-"):
            flag = word[1:] if word in ("--input", "--output") else word
            yield flag
        elif flag == "-input":
            yield from _inputs(word, hdfs)
        elif flag == "-output":
            yield _output(word, hdfs)
        elif flag == "-files":
            yield _files(word, hdfs)
        else:
            yield word


def _files(word: str, hdfs: Hdfs) -> str:
    """Unlike the other paths, these are local unless they say otherwise."""

    def local(name: re.Match[str]) -> str:
        return str(hdfs.place(name[0]))

    return re.sub("hdfs:[^,#]*", local, word)


def _inputs(word: str, hdfs: Hdfs) -> Iterator[str]:
    for pattern in patterns.split_at_commas(word):
        found = hdfs.matches(pattern)
        if not found:
            raise ConfigError(
                f"Input path does not exist: {pattern}\n"
                "It is looked for in HDFS. `hdfs dfs -put` copies a local file there."
            )
        visible = [path for path in found if not patterns.is_hidden(path.name)]
        yield from map(str, visible or found)


def _output(word: str, hdfs: Hdfs) -> str:
    output = hdfs.place(word)
    if os.path.lexists(output):
        raise ConfigError(
            f"Output directory {word} already exists. Choose another, or remove it"
            + ("." if word.startswith("file:") else f": hdfs dfs -rm -r {word}")
        )
    return str(output if word.startswith("file:") else hdfs.own(output))
