"""The command line."""

import argparse
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mrlib import ROOT, __version__
from mrlib.config import Settings
from mrlib.errors import ApplicationError, ConfigError, MapReduceError, printable, suggest
from mrlib.loading import find_application
from mrlib.model import Job, RunJob
from mrlib.options import FIELDS
from mrlib.teaching.narration import narrators


def main(argv: Sequence[str | os.PathLike[str]] | None, run_job: RunJob) -> None:
    """Do what the arguments say.  Return on success, and otherwise exit."""
    if isinstance(argv, str | os.PathLike):
        argv = [argv]
    arguments = sys.argv[1:] if argv is None else list(map(str, argv))
    try:
        _dispatch(arguments, run_job)
    except MapReduceError as error:
        print(printable(str(error)), file=sys.stderr)
        raise SystemExit(error.exit_status) from None
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        raise SystemExit(130) from None
    except BrokenPipeError:  # as in `--show FILE | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch(arguments: list[str], run_job: RunJob) -> None:
    flags = _parse(arguments)
    if flags.new is not None:
        from mrlib.teaching.template import write_application

        return write_application(flags.new)
    if flags.show is not None:
        from mrlib.teaching.show import show

        return show(flags.show)

    settings = Settings.of({name: getattr(flags, name) for name in ("config", *FIELDS)})
    for assignment in flags.param:
        name, equals, value = assignment.partition("=")
        if not name or not equals:
            raise ConfigError(f"--param takes NAME=VALUE, not {assignment!r}.")
        settings.params[name] = value

    if flags.check or flags.expect or flags.json:
        _check(flags, settings, run_job)
    elif flags.explain is not None:
        from mrlib.teaching.explain import Typed, explain

        print(explain(Typed(flags.explain), _job(settings), run_job))
    else:
        job = replace(_job(settings, "output"), command=_command(arguments))
        run_job(job, *narrators(flags.quiet, flags.verbose))


def _command(arguments: list[str]) -> tuple[str, ...]:
    """Return a command for this job, whether or not its script passes flags on to main()."""
    python, typed = os.path.basename(sys.executable), sys.argv[1:]
    if typed == arguments or typed and arguments[-len(typed) :] == typed:
        return python, *sys.orig_argv[1:]
    return python, os.path.join(ROOT, "mapreduce.py"), *arguments


def _job(settings: Settings, *required: str) -> Job:
    settings.require("application", "input", *required, "N")
    application = find_application(settings.values["application"], settings.folder, settings.params)
    return settings.job(application, *required)


def _check(flags: argparse.Namespace, settings: Settings, run_job: RunJob) -> None:
    from mrlib.teaching import check

    try:
        with check.import_deadline(
            settings.values.get("task_timeout", FIELDS["task_timeout"].default)
        ):
            job = _job(settings)
        verdict = check.check(job, run_job, flags.expect)
    except ApplicationError as error:  # a submission that does not load still gets a verdict
        verdict = check.Verdict([check.Finding("error", str(error))])
    print(verdict.json() if flags.json else verdict)
    if not verdict:
        raise SystemExit(1)


def _parse(arguments: list[str]) -> argparse.Namespace:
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
    tools.add_argument("--expect", metavar="PATH", help="check, and compare with a model answer")
    tools.add_argument("--json", action="store_true", help="check, and print the verdict as JSON")

    add = parser.add_argument_group("options (each is also a config key; a flag wins)").add_argument
    for name, option in FIELDS.items():
        flag = "--" + name.replace("_", "-")
        how: dict[str, Any] = {"help": option.metadata["help"]}
        if option.default is False:
            how["action"] = argparse.BooleanOptionalAction
        else:
            how["metavar"] = option.metadata["metavar"]
            how["action"] = "append" if isinstance(option.default, tuple) else "store"
            how["help"] += f" (default: {option.default})" if option.default else ""
        add(*(["-N", flag] if name == "N" else [flag]), dest=name, **how)
    add("--param", action="append", default=[], metavar="NAME=VALUE", help="for self.params")

    flags, unknown = parser.parse_known_args(arguments)
    if unknown:
        known = ["--" + name.replace("_", "-") for name in vars(flags)]
        hint = suggest(unknown[0].partition("=")[0], known)
        if flags.input and os.path.exists(unknown[0]):
            hint = " Put commas between inputs, and quotes around a glob."
        parser.error(f"unexpected {unknown[0]}.{hint}")
    if not arguments:
        parser.error("give a config, or start an application with --new NAME. See --help.")
    return flags
