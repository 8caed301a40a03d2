"""The command line's flags.  Those for options come from the one table of options.

argparse reads them.  parse() then refuses the combinations that make no sense, since a flag
that was silently ignored would leave its user believing in it.
"""

import argparse
import os
from contextlib import suppress
from typing import Any

from mrlib import __version__
from mrlib.base import parsers
from mrlib.base.errors import ConfigError
from mrlib.base.options import TABLE
from mrlib.base.wording import suggest
from mrlib.job.config_file import find_config

# The six of Hadoop's spellings that madoop knows.  tools/hadoop/ has Hadoop's whole command line.
_MADOOP = {
    "-input": "--input",
    "-output": "--output",
    "-mapper": "--mapper",
    "-reducer": "--reducer",
    "-partitioner": "--partitioner",
    "-numReduceTasks": "--reducers",
}


def parse(arguments: list[str]) -> argparse.Namespace:
    """Return the flags.  They have a `hadoop_line`, if the arguments were Hadoop's."""
    parser = _parser()
    if not arguments:
        parser.error("give a config, or start an application with --new NAME. See --help.")
    is_from_a_handout = arguments[0] == "--as-hadoop"
    if is_from_a_handout:
        from mrlib.tools.hadoop.shell import as_hadoop

        arguments = as_hadoop(*arguments[1:])
    if is_from_a_handout or _is_hadoops(arguments[0]):
        from mrlib.tools.hadoop import command_line

        ours, hadoop_line = command_line.translate(arguments)
    else:
        ours = [_respelt(argument, arguments) for argument in arguments]
        hadoop_line = None

    flags, unknown = parser.parse_known_args(ours)
    if not unknown and flags.config and (hadoop_line or _follows_an_input(flags.config, ours)):
        unknown = [flags.config]
    if unknown and hadoop_line:
        raise command_line.unexpected(unknown[0])
    if unknown:
        parser.error(_unexpected(unknown[0], flags))
    if problem := _conflict(flags):
        parser.error(problem)
    flags.hadoop_line = hadoop_line
    return flags


def _is_hadoops(first: str) -> bool:
    if first not in ("jar", "streaming"):
        return False
    try:
        find_config(first)
    except ConfigError:
        return True
    return False  # A config has that name.


def _respelt(argument: str, arguments: list[str]) -> str:
    flag, equals, value = argument.partition("=")
    if flag in _MADOOP:
        return _MADOOP[flag] + equals + value
    has_one_dash = flag.startswith("-") and not flag.startswith("--")
    if flag == "-D" or (has_one_dash and len(flag) > 2):
        from mrlib.tools.hadoop import command_line

        command_line.refuse_outside_streaming(argument, arguments)
    return argument


def _follows_an_input(config: str, arguments: list[str]) -> bool:
    """A shell may have expanded a glob to two files, of which the second is no config."""
    position = arguments.index(config)
    is_named_so = config.endswith(".properties") or os.path.exists(f"{config}/config.properties")
    follows_one = position >= 2 and arguments[position - 2] == "--input"
    return follows_one and not is_named_so


def _unexpected(word: str, flags: argparse.Namespace) -> str:
    if flags.input and os.path.exists(word):
        return f"unexpected {word}. Put commas between inputs, and quotes around a glob."
    known = ["--" + name.replace("_", "-") for name in vars(flags)]
    return f"unexpected {word}.{suggest(word.partition('=')[0], known)}"


def _conflict(flags: argparse.Namespace) -> str:
    has_tolerance = flags.tolerance is not None
    if flags.grade and not flags.expect:
        return "--grade needs --expect."
    if flags.explain is not None and (flags.check or flags.expect or flags.json):
        return "--explain does not go with --check, --expect or --json. Run it by itself."
    if flags.stage and not flags.lab_check:
        return "--stage needs --lab-check."
    if flags.role and flags.lab is None and flags.lab_check is None:
        return "--role needs --lab or --lab-check."
    if not flags.role and os.path.basename(flags.lab_check or "") == "worker.py":
        return "--lab-check tests a master, unless you add --role worker."
    if flags.lab_check and flags.config and _is_handed_in(flags.config, flags.role or "master"):
        return "--lab-check takes one file. To check several, give a folder that holds them."
    if flags.lab_check and flags.json and os.path.isdir(flags.lab_check):
        return "--lab-check FOLDER prints CSV. --json is for one file."
    if not flags.expect and (flags.ordered or flags.exact or has_tolerance):
        return "--ordered, --exact and --tolerance say how to compare, so they need --expect."
    if flags.exact and has_tolerance:
        return "--exact compares text, so it cannot have a --tolerance."
    if flags.time_limit is not None and not (flags.expect or flags.check or flags.json):
        return "--time-limit is for --check, --expect and --grade. A job has --task-timeout."
    return ""


def _is_handed_in(word: str, role: str) -> bool:
    return word.endswith(".py") or os.path.isfile(os.path.join(word, f"{role}.py"))


def _amount(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1e6:
            return float(text)
    raise argparse.ArgumentTypeError(f"it must be a number from 0 to 1000000, and not {text}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mapreduce",
        usage="%(prog)s CONFIG [flags]\n       %(prog)s streaming HADOOP'S_FLAGS [flags]",
        description="Run the MapReduce job that a properties file describes.",
        epilog="Exit status: 1 if the job or a check failed, 2 for a bad config or flags.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("config", nargs="?", metavar="CONFIG", help="such as WordCount/config.properties")
    add("--version", action="version", version=f"%(prog)s {__version__}")
    add("-q", "--quiet", action="store_true", help="no narration")
    add("-v", "--verbose", action="store_true", help="more narration")

    tools = parser.add_argument_group("instead of running the job")
    add = tools.add_mutually_exclusive_group().add_argument
    add("--new", metavar="NAME", help="write a new application to start from")
    add("--show", metavar="FILE", help="print an intermediate file that was kept")
    add("--explain", metavar="KEY", help="print one key's journey through the job")
    add("--check", action="store_true", help="look for mistakes that only distribution shows")
    add("--hadoop", metavar="FOLDER", help="write the commands hadoop, hdfs, yarn and mapred there")
    add("--lab", metavar="NAME", help="write a lab: a program to finish, and its assignment")
    add("--lab-check", metavar="PATH", help="test a lab's program, or a folder of them")
    add = tools.add_argument
    add("--role", choices=["master", "worker"], help="which of the two labs (default: master)")
    add("--stage", metavar="NAME", help="with --lab-check: run this stage alone")
    add("--expect", metavar="PATH", help="check, and compare with a model answer")
    add("--json", action="store_true", help="check, and print the verdict as JSON")

    add = parser.add_argument_group("grading, with --expect").add_argument
    add("--grade", metavar="FOLDER", help="check each submission there, and print a gradebook")
    add("--ordered", action="store_true", help="the lines must be in the model's order")
    add("--exact", action="store_true", help="compare lines as text, and not numbers by value")
    add("--tolerance", type=_amount, metavar="X", help="how far numbers may differ")
    add("--time-limit", type=_amount, metavar="SECONDS", help="for one whole check (--grade: 120)")
    add("--submission", nargs=2, help=argparse.SUPPRESS)  # from --grade: it, and its verdict's file

    add = parser.add_argument_group("options (each is also a config key; a flag wins)").add_argument
    for name in TABLE:
        spellings = ["--" + name.replace("_", "-")]
        if name == "N":
            spellings.insert(0, "-N")
        add(*spellings, dest=name, **_keywords_for(name))
    add("--param", action="append", default=[], metavar="NAME=VALUE", help="for self.params")
    add("--file", action="append", default=[], metavar="NAME=PATH", help="a side file")
    return parser


def _keywords_for(name: str) -> dict[str, Any]:
    """Tell argparse about an option.  Its value stays text, for the option's own parser."""
    row = TABLE[name]
    if row.parse is parsers.boolean:
        return {"action": argparse.BooleanOptionalAction, "help": row.help}
    keywords = {"metavar": row.metavar, "help": row.help}
    if row.default:
        keywords["help"] += f" (default: {row.default})"
    if name in ("input", "faults"):  # which may be given several times
        keywords["action"] = "append"
    return keywords
