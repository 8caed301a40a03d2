"""The command line.  Each tool is imported only when it is asked for."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from mrlib import ROOT
from mrlib.application.loading import find_application
from mrlib.base.errors import ConfigError, MapReduceError, say
from mrlib.base.options import COMMANDS, TABLE
from mrlib.cli.flags import parse
from mrlib.job.config import Settings
from mrlib.job.from_python import RunJob
from mrlib.job.job import Job
from mrlib.views.narration import narrators


def main(argv: Sequence[str | os.PathLike[str]] | None, run_job: RunJob) -> None:
    """Do what the arguments say.  Return on success, and otherwise exit."""
    if isinstance(argv, str | os.PathLike):
        argv = [argv]
    arguments = sys.argv[1:] if argv is None else list(map(str, argv))
    try:
        if not _dispatch(parse(arguments), arguments, run_job):
            raise SystemExit(1)
    except MapReduceError as error:
        say(str(error))
        raise SystemExit(error.exit_status) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    except BrokenPipeError:  # as in `--show FILE | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch(flags: argparse.Namespace, arguments: list[str], run_job: RunJob) -> bool:
    """Return False if a check failed."""
    tools = flags.show, flags.explain, flags.lab_check, flags.expect, flags.check or None
    if any(tool is not None for tool in tools) and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would choose one that lacks most letters

    if flags.new is not None:
        from mrlib.teaching.template import write_application

        write_application(flags.new)
    elif flags.show is not None:
        from mrlib.teaching.show import show

        show(flags.show)
    elif flags.lab is not None:
        from mrlib.teaching.lab.handout import write_lab

        write_lab(flags.lab)
    elif flags.lab_check is not None:
        from mrlib.teaching.lab.stages import check_master

        return check_master(flags.lab_check, flags.stage, flags.json)
    elif flags.grade and not flags.submission:
        from mrlib.teaching.grading import grade

        grade(flags, arguments, _settings(flags))
    elif flags.check or flags.expect or flags.json:
        from mrlib.teaching.submissions import check_submission

        return check_submission(flags, _settings(flags), _job, run_job)
    elif flags.explain is not None:
        from mrlib.teaching.explain import Typed, explain

        print(explain(Typed(flags.explain), _job(_settings(flags)), run_job))
    else:
        job = _job(_settings(flags), "output")._replace(command=_command(arguments))
        run_job(job, *narrators(flags.quiet, flags.verbose))
    return True


def _settings(flags: argparse.Namespace) -> Settings:
    keywords = {name: getattr(flags, name) for name in ("config", *TABLE)}
    for flag, keyword in ("param", "params"), ("file", "files"):
        keywords[keyword] = {}
        for assignment in getattr(flags, flag):
            name, equals, value = assignment.partition("=")
            if not name or not equals:
                form = "NAME=VALUE" if flag == "param" else "NAME=PATH"
                raise ConfigError(f"--{flag} takes {form}, not {assignment!r}.")
            keywords[keyword][name] = value
    return Settings.of(keywords)


def _job(settings: Settings, *required: str) -> Job:
    is_streaming = any(role in settings.values for role in COMMANDS)
    settings.require("mapper" if is_streaming else "application", "input", *required, "N")
    if is_streaming:
        return settings.streaming_job()
    return settings.job(find_application(settings.values["application"], settings.folder))


def _command(arguments: list[str]) -> tuple[str, ...]:
    """Return a command for this job, whether or not its script passes flags on to main()."""
    python, typed = os.path.basename(sys.executable), sys.argv[1:]
    if typed == arguments or typed and arguments[-len(typed) :] == typed:
        return python, *sys.orig_argv[1:]
    return python, os.path.join(ROOT, "mapreduce.py"), *arguments
