"""`hdfs dfs`: the table of the file commands, and the reading of their arguments.

As on Hadoop, flags stand before the paths, and a command that is written wrongly exits with 255.
Some flags are accepted and change nothing here, such as -skipTrash.
"""

import math
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from mrlib.base.wording import say
from mrlib.tools.hadoop import changing, copying, looking
from mrlib.tools.hadoop.calls import Call, UsageError
from mrlib.tools.hadoop.hdfs import Hdfs

WRONG_USAGE = 255


class Command(NamedTuple):
    function: Callable[[Call], None]
    flags: str
    paths: str  # One in brackets may be left out, and "..." stands for more.
    does: str

    def usage(self, name: str) -> str:
        flags = [f"[{flag}]" for flag in self.flags.split()]
        return " ".join([name, *flags, self.paths])

    def check_count(self, count: int) -> None:
        least = sum(path.startswith("<") for path in self.paths.split())
        most = math.inf if "..." in self.paths else least
        if count < least:
            raise UsageError(f"Not enough arguments: expected {least} but got {count}")
        if count > most:
            raise UsageError(f"Too many arguments: expected {most} but got {count}")


def _help(call: Call) -> None:
    for name in [f"-{word}" for word in call.words] or COMMANDS:
        if name not in COMMANDS:
            raise UsageError(f"`{name[1:]}': Unknown command")
        print(f"{COMMANDS[name].usage(name)} :\n  {COMMANDS[name].does}")


_PATHS = "<path> ..."
_PUT = Command(copying.put, "-f -p -l -d", "<localsrc> ... [<dst>]", "Copy local files to HDFS.")
_GET = Command(copying.get, "-f -p -crc -ignoreCrc", "<src> ... [<localdst>]", "Copy from HDFS.")

COMMANDS = {
    "-appendToFile": Command(
        copying.append_to_file, "", "<localsrc> ... [<dst>]", "Add local files to the end of one."
    ),
    "-cat": Command(looking.cat, "-ignoreCrc", _PATHS, "Print files."),
    "-copyFromLocal": _PUT,
    "-copyToLocal": _GET,
    "-count": Command(looking.count, "-h -v", _PATHS, "Count the folders, files and bytes."),
    "-cp": Command(copying.cp, "-f -p -d", "<src> ... <dst>", "Copy within HDFS."),
    "-df": Command(looking.df, "-h", "[<path> ...]", "Show how full the disk is."),
    "-du": Command(looking.du, "-s -h -v", "[<path> ...]", "Show sizes. With -s, add them up."),
    "-get": _GET,
    "-getmerge": Command(
        copying.getmerge,
        "-nl -skip-empty-file",
        "<src> ... <localdst>",
        "Join a folder's files into one local file.",
    ),
    "-head": Command(looking.head, "", "<file>", "Print a file's first kilobyte."),
    "-help": Command(_help, "", "[<command> ...]", "Describe some commands, or all."),
    "-ls": Command(looking.ls, "-C -d -h -R -t -S -r", "[<path> ...]", "List files."),
    "-mkdir": Command(changing.mkdir, "-p", _PATHS, "Make folders. With -p, their parents too."),
    "-mv": Command(changing.mv, "", "<src> ... <dst>", "Move or rename."),
    "-put": _PUT,
    "-rm": Command(changing.rm, "-f -r -R -skipTrash", _PATHS, "Delete. There is no trash."),
    "-rmdir": Command(changing.rmdir, "--ignore-fail-on-non-empty", _PATHS, "Delete if empty."),
    "-rmr": Command(changing.rmr, "-f -skipTrash", _PATHS, "The same as -rm -r."),
    "-tail": Command(looking.tail, "", "<file>", "Print a file's last kilobyte."),
    "-test": Command(looking.test, "-d -e -f -s -z", "<path>", "Exit with 0 if it is so, else 1."),
    "-text": Command(looking.text, "-ignoreCrc", _PATHS, "Print files, and unpack .gz and .bz2."),
    "-touchz": Command(changing.touchz, "", _PATHS, "Make empty files."),
}

_NEEDS_A_CLUSTER = {"-checksum", "-chgrp", "-chmod", "-chown", "-getfacl", "-setfacl", "-setrep"}


def run_file_command(hdfs: Hdfs, arguments: list[str]) -> int:
    """Return the exit status."""
    name, *words = arguments or [""]
    if name not in COMMANDS:
        say(_refusal(name))
        return WRONG_USAGE
    command = COMMANDS[name]
    try:
        flags, paths = _flags_and_paths(command, words)
        call = Call(hdfs, name, flags, paths)
        command.function(call)
    except UsageError as error:
        say(f"{name}: {error}\nUsage: hadoop fs {command.usage(name)}")
        return WRONG_USAGE
    return call.status


def _refusal(name: str) -> str:
    if name in _NEEDS_A_CLUSTER:
        return (
            f"{name} is not supported. This is one folder on one disk, so it has no blocks, "
            "replicas, owners or permissions of its own."
        )
    if f"-{name}" in COMMANDS:
        return f"{name}: Unknown command. Did you mean -{name}?"
    problem = f"{name} is not supported" if name else "A command is missing"
    return f"{problem}. The commands are: {' '.join(COMMANDS)}"


def _is_a_flag(word: str) -> bool:
    return word.startswith("-") and word not in ("-", "--")


def _flags_and_paths(command: Command, words: list[str]) -> tuple[set[str], list[str]]:
    flags = list(takewhile(_is_a_flag, words))
    for flag in flags:
        if flag not in command.flags.split():
            raise UsageError(f"Illegal option {flag}")
    paths = words[len(flags) :]
    if paths[:1] == ["--"]:
        del paths[0]
    if "" in paths:  # which is what a variable that was never set gives
        raise UsageError("A path is empty")
    command.check_count(len(paths))
    return set(flags), paths
