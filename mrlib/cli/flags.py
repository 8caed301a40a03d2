"""The command line's flags.  Those for options come from the one table of options."""

import argparse
import os
from typing import Any

from mrlib import __version__
from mrlib.base.errors import suggest
from mrlib.base.options import TABLE

# Hadoop's spellings that madoop knows.
_HADOOP = {
    **{f"-{name}": f"--{name}" for name in ("input", "output", "mapper", "reducer", "partitioner")},
    "-numReduceTasks": "--reducers",
}

# Its other flags, and what to write instead.
_INSTEAD = {
    "-D": "Use an option such as --reducers or --map-tasks. --help lists them.",
    "-jobconf": "Use an option such as --reducers or --map-tasks. --help lists them.",
    "-conf": "Give a config.properties file.",
    "-file": "Write --file NAME=PATH for a side file. Scripts need no flag.",
    "-files": "Write --file NAME=PATH for each side file. Scripts need no flag.",
    "-cacheFile": "Write --file NAME=PATH.",
    "-archives": "Unpack it, and write --file NAME=PATH for each file.",
    "-cacheArchive": "Unpack it, and write --file NAME=PATH for each file.",
    "-combiner": "Write --combiner COMMAND.",
    "-cmdenv": "Set the variable in your shell. Commands inherit it.",
    "-inputformat": "A command reads lines. Leave it out.",
    "-inputreader": "A command reads lines. Leave it out.",
    "-outputformat": "A command writes lines. Leave it out.",
    "-io": "A command reads and writes lines. Leave it out.",
    "-lazyOutput": "Every reducer has a part, even an empty one. Leave it out.",
    "-libjars": "There is no Java here. Leave it out.",
    "-fs": "Files are local. Leave it out.",
    "-jt": "For a cluster, write --engine dask --scheduler ADDRESS.",
    "-mapdebug": "A failed command's last lines of standard error are shown. Leave it out.",
    "-reducedebug": "A failed command's last lines of standard error are shown. Leave it out.",
    "-verbose": "Write -v.",
}


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = _parser()
    ours = []
    for argument in arguments:
        flag, equals, value = argument.partition("=")
        if (name := "-D" if flag.startswith("-D") else flag) in _INSTEAD:
            parser.error(f"{name} is a flag of Hadoop's that this toolkit lacks. {_INSTEAD[name]}")
        ours.append(_HADOOP.get(flag, flag) + equals + value)

    flags, unknown = parser.parse_known_args(ours)
    # A shell has expanded a glob.  With two files, the second is taken for the config.
    after_input = dict(zip(ours[2:], ours, strict=False)).get(flags.config) == "--input"
    if not unknown and after_input and _is_like(flags.config, ours[ours.index(flags.config) - 1]):
        unknown = [flags.config]
    if unknown:
        known = ["--" + name.replace("_", "-") for name in vars(flags)]
        hint = suggest(unknown[0].partition("=")[0], known)
        if flags.input and os.path.exists(unknown[0]):
            hint = " Put commas between inputs, and quotes around a glob."
        parser.error(f"unexpected {unknown[0]}.{hint}")
    if not arguments:
        parser.error("give a config, or start an application with --new NAME. See --help.")
    for name, needed in ("grade", "expect"), ("stage", "lab_check"):
        if getattr(flags, name) and not getattr(flags, needed):
            parser.error(f"--{name} needs --{needed.replace('_', '-')}.")
    if not flags.expect and (flags.ordered or flags.exact or flags.tolerance is not None):
        parser.error(
            "--ordered, --exact and --tolerance say how to compare, so they need --expect."
        )
    if flags.exact and flags.tolerance is not None:
        parser.error("--exact compares text, so it cannot have a --tolerance.")
    if flags.time_limit is not None and not (flags.expect or flags.check or flags.json):
        parser.error("--time-limit is for --check, --expect and --grade. A job has --task-timeout.")
    return flags


def _is_like(path: str, first_input: str) -> bool:
    if os.path.isdir(path):
        return not os.path.exists(os.path.join(path, "config.properties"))
    suffixes = [os.path.splitext(each)[1] for each in (path, first_input)]
    return suffixes[0] != ".properties" and (
        suffixes[0] == suffixes[1] or os.path.dirname(path) == os.path.dirname(first_input) != ""
    )


def _amount(text: str) -> float:
    if not 0 <= (number := float(text)) < 1e6:
        raise argparse.ArgumentTypeError(f"it must be a number, 0 or more, and not {text}")
    return number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mapreduce",
        usage="%(prog)s CONFIG [flags]",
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
    add("--lab", metavar="NAME", help="write the lab: a master to finish, and its assignment")
    add("--lab-check", metavar="FILE", help="test a master that was written for the lab")
    add = tools.add_argument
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
    for name, option in TABLE.items():
        flag = "--" + name.replace("_", "-")
        how: dict[str, Any] = {"help": option.help}
        if isinstance(option.default, bool):
            how["action"] = argparse.BooleanOptionalAction
        else:
            how["metavar"] = option.metavar
            how["action"] = "append" if name in ("input", "faults") else "store"
            how["help"] += f" (default: {option.default})" if option.default else ""
        add(*(["-N", flag] if name == "N" else [flag]), dest=name, **how)
    add("--param", action="append", default=[], metavar="NAME=VALUE", help="for self.params")
    add("--file", action="append", default=[], metavar="NAME=PATH", help="a side file")
    return parser
