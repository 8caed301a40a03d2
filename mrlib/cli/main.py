"""The command line: run a job, or use one of the tools on it.

flags.py reads the arguments, and this file does what they say.  Each tool is imported
only when it is asked for, so that a plain job starts quickly.
"""

import argparse
import io
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from mrlib.application.functions import Functions
from mrlib.application.loading import find_application
from mrlib.base.errors import MapReduceError
from mrlib.base.kinds import InputFormat
from mrlib.base.names import VERDICTS
from mrlib.base.options import COMMANDS, TABLE
from mrlib.base.parsers import assignment
from mrlib.base.wording import say
from mrlib.cli.flags import parse
from mrlib.cli.repeating import command_to_repeat
from mrlib.job.config import Settings
from mrlib.job.from_python import RunJob
from mrlib.job.job import Job
from mrlib.views.narration import narrators


def main(argv: Sequence[str | os.PathLike[str]] | None, run_job: RunJob) -> None:
    """Do what the arguments say.  Return on success, and otherwise exit."""
    if argv is None:
        argv = sys.argv[1:]
    elif isinstance(argv, str | os.PathLike):
        argv = [argv]
    arguments = list(map(str, argv))
    only_prints = True  # as --help does, which ends in parse()
    try:
        with _printing_any_letter():
            flags = parse(arguments)
            only_prints = flags.show is not None
            has_passed = _dispatch(flags, arguments, run_job)
    except MapReduceError as error:
        say(str(error))
        raise SystemExit(error.exit_status) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    except BrokenPipeError:  # as in `--show FILE | head`.  Python would flush again at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        has_passed = only_prints  # A verdict that nobody has read is no pass.
    if not has_passed:
        raise SystemExit(1)


@contextmanager
def _printing_any_letter() -> Iterator[None]:
    """A tool prints users' text, and Windows would choose an encoding that lacks most letters."""
    output = sys.stdout
    if not isinstance(output, io.TextIOWrapper):
        yield
        return
    encoding, errors = output.encoding, output.errors
    output.reconfigure(encoding="utf-8", errors=errors)
    try:
        yield
    finally:
        output.reconfigure(encoding=encoding, errors=errors)


def _dispatch(flags: argparse.Namespace, arguments: list[str], run_job: RunJob) -> bool:
    """Return False if a check failed."""
    if flags.new is not None:
        from mrlib.tools.template import write_application

        write_application(flags.new)
    elif flags.show is not None:
        from mrlib.tools.show import show

        show(flags.show)
    elif flags.hadoop is not None:
        from mrlib.tools.hadoop.cluster import write_cluster

        commands = write_cluster(flags.hadoop, flags.python)
        print(f'export PATH={shlex.quote(str(commands))}:"$PATH"')
    elif flags.lab is not None:
        from mrlib.tools.lab.handout import write_lab

        write_lab(flags.lab, flags.role or "master")
    elif flags.lab_check is not None and os.path.isdir(flags.lab_check):
        from mrlib.tools.lab.marking import mark_all

        mark_all(flags.lab_check, flags.role or "master", flags.stage)
    elif flags.lab_check is not None:
        from mrlib.tools.lab.marking import check_one

        return check_one(flags.lab_check, flags.role or "master", flags.stage, flags.json)
    elif flags.grade and not flags.submission:
        from mrlib.tools.grading.grading import grade

        grade(flags, arguments, _settings(flags))
    elif flags.check or flags.expect or flags.json:
        from mrlib.tools.grading.submissions import check_submission

        return check_submission(flags, _settings(flags), partial(_job, flags), run_job)
    elif flags.explain is not None:
        from mrlib.tools.explain import Typed, explain

        print(explain(Typed(flags.explain), _job(flags, _settings(flags)), run_job))
    else:
        _run(flags, command_to_repeat(arguments), run_job)
    return True


def _run(flags: argparse.Namespace, command: tuple[str, ...], run_job: RunJob) -> None:
    job = _job(flags, _settings(flags), "output")
    if flags.hadoop_line and VERDICTS in os.environ:
        from mrlib.tools.grading.scripts import check_before_running

        check_before_running(job, run_job)
    listeners = narrators(flags.quiet, flags.verbose, tells_counters=not flags.hadoop_line)
    if flags.hadoop_line and not flags.quiet:
        from mrlib.tools.hadoop.counters import print_counters

        listeners.append(print_counters)
    run_job(job._replace(command=command, is_verbose=flags.verbose), *listeners)


def _settings(flags: argparse.Namespace) -> Settings:
    keywords = {name: getattr(flags, name) for name in TABLE}
    keywords["config"] = flags.config
    keywords["params"] = dict(assignment(each, "--param takes NAME=VALUE") for each in flags.param)
    keywords["files"] = dict(assignment(each, "--file takes NAME=PATH") for each in flags.file)
    return Settings.of(keywords)


def _job(flags: argparse.Namespace, settings: Settings, *required: str) -> Job:
    if any(role in settings.values for role in COMMANDS):
        settings.require("mapper", "input", *required, "N")
        if flags.hadoop_line:
            from mrlib.tools.hadoop.job import make_job

            return make_job(settings, flags.hadoop_line)
        return settings.streaming_job()
    settings.require("application", "input", *required, "N")
    application = find_application(settings.values["application"], settings.folder)
    if isinstance(application, Functions):
        settings.values.setdefault("input_format", InputFormat.CHUNKS)  # as in mapreduce().run
    return settings.job(application)
