"""Gathering a job's settings from a config file, flags and keywords.

Each source is added to one Settings, and beats those before it.  Its paths are made
absolute as it is added, because a config's start at the config's folder and a flag's
at the working directory.  Last, job() or streaming_job() checks the whole and makes a Job.
"""

import codecs
import glob
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mrlib.application.methods import Application
from mrlib.application.pipelines import Pipeline
from mrlib.base.errors import ConfigError
from mrlib.base.kinds import InputFormat, OutputFormat
from mrlib.base.options import COMMANDS, TABLE, Options, make_options, option_name, parse_option
from mrlib.base.wording import brief
from mrlib.job.config_file import find_config, read_config
from mrlib.job.job import Items, Job
from mrlib.job.result import JobResult

# The options that promise something which a command's plain lines cannot give.
_REFUSED_FOR_COMMANDS = (
    "input_format",
    "output_format",
    "skip_bad_records",
    "encoding_errors",
    "delimiter",
    "quoting",
    "skip_rows",
    "columns",
)


@dataclass
class Settings:
    """Parsed options, parameters and side files.  Later additions beat earlier ones."""

    values: dict[str, Any] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    inputs: tuple[str | Items, ...] = ()
    folder: str = "."  # the config's: where the search for the application starts
    command_folders: dict[str, str] = field(default_factory=dict)  # where each was named
    config: str = field(default="", compare=False)  # its path

    @classmethod
    def of(cls, keywords: Mapping[str, Any], **defaults: Any) -> "Settings":
        """Start from some defaults, then the file that `config` names, then the other keywords."""
        settings = cls(values=defaults)
        others = dict(keywords)
        config = others.pop("config", None)
        if config:
            settings.add_config(config)
        settings.add_keywords(others)
        return settings

    def add_counts(self, num_mappers: Any, num_reducers: Any) -> None:
        """Take the function API's words for N and reducers."""
        if num_mappers is not None:
            self.values["N"] = parse_option("N", num_mappers, "num_mappers")
        if num_reducers is not None:
            self.values["reducers"] = parse_option("reducers", num_reducers, "num_reducers")
        make_options(self.values)  # so that a mistake is raised on the line that made it

    def add_config(self, path: str | os.PathLike[str]) -> None:
        """Read a properties file."""
        path = find_config(os.fspath(path))
        config = read_config(path)
        self.config = os.path.abspath(path)
        self.folder = os.path.dirname(self.config)
        self.params.update(config.params)

        # A config may be written for the folder that it is run from.  Its input tells.
        base = self.folder
        inputs = config.values.get("input", ())
        if inputs and not _all_exist(inputs, base) and _all_exist(inputs, "."):
            base = "."
        self._add_options(config.values, base)
        self._add_files(config.files, base)

    def add_keywords(self, keywords: Mapping[str, Any]) -> None:
        """Take flags or keyword arguments.  None means "not given"."""
        values: dict[str, Any] = {}
        files = {}
        for key, value in keywords.items():
            if value is None:
                continue
            if key in ("params", "files") and not isinstance(value, Mapping):
                raise ConfigError(f"{key} must be a dict, not {brief(value)}.")
            if key == "params":
                self.params.update(value)
            elif key == "files":
                for name, path in value.items():  # Each is a path, as `output` is.
                    files[name] = parse_option("output", path, called="files")
            else:
                name = option_name(key)
                values[name] = _inputs(value) if name == "input" else parse_option(name, value)
        self._add_options(values, ".")
        self._add_files(files, ".")

    def _add_options(self, values: dict[str, Any], base: str) -> None:
        """Take parsed options, whose paths start at the folder `base`."""
        # An application and commands are two ways to say one thing, so the later wins.
        if "application" in values:
            for role in COMMANDS:
                self.values.pop(role, None)
        if "mapper" in values:
            self.values.pop("application", None)
        self.values.update(values)

        if "input" in values:
            self.inputs = _absolute(values["input"], base)
            self.values["input"] = tuple(map(str, self.inputs))
        if "output" in values:
            output = os.path.join(base, os.path.expanduser(values["output"]))
            self.values["output"] = os.path.realpath(output)
        for role in COMMANDS:
            if role in values:
                self.command_folders[role] = os.path.abspath(base)

    def _add_files(self, files: Mapping[str, str], base: str) -> None:
        """Take side files, which are in the folder `base` or else in the working directory."""
        for name, path in files.items():
            if not re.fullmatch(r"\w[\w.-]*", str(name)):
                raise ConfigError(f"A side file's name is a word such as stop.txt, not {name!r}.")
            path = os.path.expanduser(path)
            place = os.path.join(base, path)
            if not os.path.exists(place) and os.path.exists(path):
                place = path
            self.files[name] = os.path.abspath(place)

    def require(self, *names: str) -> None:
        """Refuse settings that lack any of these options."""
        for name in names:
            if name == "N" and not self.config:  # Only a config has to state it.
                continue
            if name not in self.values:
                raise ConfigError(
                    f"{name} is missing: {TABLE[name].help}. "
                    "Give it in the config, as a flag or as a keyword."
                )

    def streaming_job(self) -> Job:
        """Return the job of the commands that `mapper`, `reducer` and so on name."""
        from mrlib.streaming.command import Command, split_as_a_shell
        from mrlib.streaming.commands import Commands

        options = self.ready_for_commands()
        commands: dict[str, Any] = {}
        for role in COMMANDS:
            if role in self.values:
                folder = self.command_folders[role]
                words = split_as_a_shell(role, self.values[role], folder)
                commands[role] = Command.of(role, words, folder, self.files, options.python)
        return self._job(Commands(**commands))

    def ready_for_commands(self) -> Options:
        """Refuse what commands cannot use, give these settings their formats, and check them."""
        self.require("mapper", "input", "N")
        if "application" in self.values:
            raise ConfigError("A job has an application or commands, not both. Leave one out.")
        for name in _REFUSED_FOR_COMMANDS:
            if name in self.values and self.values[name] != TABLE[name].default:
                raise ConfigError(f"A command reads and writes plain lines, so leave {name} out.")
        if codecs.lookup(self.values.get("encoding", "utf-8")).name not in ("utf-8", "utf-8-sig"):
            raise ConfigError(
                "A command is given the input's bytes as they are, so leave encoding out. If it "
                "needs UTF-8, save the input as that."
            )
        if self.params:
            name = next(iter(self.params))
            raise ConfigError(
                f"A command has no self.params, so leave param.{name} out. Give the value to the "
                "command as an argument."
            )
        self.values["input_format"] = InputFormat.BYTES
        self.values["output_format"] = OutputFormat.BYTES
        return make_options(self.values)

    def job(self, application: Application | Pipeline) -> Job:
        """Return the job of an application that is written in Python."""
        for role in *COMMANDS, "python":
            if role in self.values:
                raise ConfigError(
                    f"{role} names a command, which cannot be mixed with Python code."
                )
        return self._job(application)

    def _job(self, application: Application | Pipeline) -> Job:
        self.require("input", "N")
        options = make_options(self.values)
        for name in sorted(self.files):
            if name in self.params:  # self.params holds the side files' paths too
                raise ConfigError(f"{name} is both a side file and a parameter. Rename one.")
        return Job(options, application, self.inputs, self.params, self.files, Path(options.output))


def _inputs(value: Any) -> list[str | Items]:
    """Parse the keyword `input`: a path, items, an earlier result, or a list of these."""
    # An empty list is not unpacked, so that it is refused below.
    given = value if isinstance(value, list | tuple) and value else [value]
    inputs: list[str | Items] = []
    for each in given:
        if isinstance(each, Items):
            inputs.append(each)
        elif isinstance(each, JobResult):
            inputs.append(str(each._location()))
        elif isinstance(each, str | os.PathLike):
            inputs += parse_option("input", each)
        else:
            raise ConfigError(
                f"input must name files, not {brief(each)}. To map Python objects, pass "
                "MapReduce.items(...) of them."
            )
    return inputs


def _absolute(inputs: Iterable[str | Items], base: str) -> tuple[str | Items, ...]:
    found: list[str | Items] = []
    for each in inputs:
        if isinstance(each, Items):
            found.append(each)
        else:
            found += _locations(each, base)
    return tuple(found)


def _locations(text: str, base: str) -> list[str]:
    """Return the absolute paths and globs that a text such as "a.txt, logs/*.gz" names.

    A name that exists is taken as it is, even if it has commas or brackets.
    """
    base = os.path.abspath(base)

    def exists(name: str) -> bool:
        return os.path.lexists(os.path.join(base, os.path.expanduser(name)))

    names = [text]
    if not exists(text):
        names = [name.strip() for name in text.split(",") if name.strip()]
    if not names:
        raise ConfigError("input must name a file, a folder or a glob.")

    locations = []
    for name in names:
        is_glob = glob.escape(name) != name and not exists(name)
        start = glob.escape(base) if is_glob else base  # The folder's own name is no pattern.
        locations.append(os.path.normpath(os.path.join(start, os.path.expanduser(name))))
    return locations


def _all_exist(inputs: Iterable[str], base: str) -> bool:
    """Tell whether every input is there, if its path starts at the folder `base`."""
    for text in inputs:
        for location in _locations(text, base):
            if not os.path.exists(location) and not any(glob.iglob(location, recursive=True)):
                return False
    return True
