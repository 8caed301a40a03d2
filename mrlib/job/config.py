"""Gathering a job's settings from a config file, flags and keywords."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mrlib.application.methods import Application
from mrlib.application.pipelines import Pipeline
from mrlib.base.errors import ConfigError, brief, warn
from mrlib.base.kinds import InputFormat, OutputFormat
from mrlib.base.options import COMMANDS, TABLE, make_options, option_name, parse_option
from mrlib.job import properties
from mrlib.job.job import Items, Job
from mrlib.job.result import JobResult

CONFIG_LIMIT = 2**20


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
        self, keywords = cls(defaults), dict(keywords)
        if config := keywords.pop("config", None):
            self.add_config(config)
        self.add_keywords(keywords)
        return self

    def copy(self) -> "Settings":
        dicts = {name: dict(value) for name, value in vars(self).items() if type(value) is dict}
        return Settings(**{**vars(self), **dicts})

    def add_counts(self, num_mappers: Any, num_reducers: Any) -> None:
        """Take the function API's words for N and reducers."""
        if num_mappers is not None:
            self.values["N"] = parse_option("N", num_mappers, "num_mappers")
        if num_reducers is not None:
            self.values["reducers"] = parse_option("reducers", num_reducers, "num_reducers")
        make_options(self.values)  # so that a mistake is raised on the line that made it

    def add_config(self, path: str | os.PathLike[str]) -> None:
        """Read a properties file."""
        path = _find_config(os.fspath(path))
        self.config = os.path.abspath(path)
        self.folder = os.path.dirname(self.config)
        latest = {
            entry.key if "." in entry.key else entry.key.lower(): entry
            for entry in properties.entries(_read_config(path))
        }
        values, files = {}, {}
        for entry in latest.values():
            where = f"{path}, line {entry.line}"
            try:
                key = properties.unescape(entry.key)
                kind, _, name = key.partition(".")
                if kind.lower() == "param" and name:
                    self.params[name] = _parameter(entry, where)
                elif kind.lower() == "file" and name:
                    files[name] = _setting(key, entry)
                else:
                    name = option_name(key)
                    values[name] = parse_option(name, _setting(name, entry))
            except (ConfigError, ValueError) as error:
                raise ConfigError(f"{where}: {error}") from None
        inputs = values.get("input", ())
        only_here = not _found(inputs, self.folder) and _found(inputs, ".")
        self._add(values, files, "." if only_here else self.folder)

    def add_keywords(self, keywords: Mapping[str, Any]) -> None:
        """Take flags or keyword arguments.  None means "not given"."""
        values, files = {}, {}
        for key, value in keywords.items():
            if value is None:
                continue
            if key in ("params", "files") and not isinstance(value, Mapping):
                raise ConfigError(f"{key} must be a dict, not {brief(value)}.")
            if key == "params":
                self.params.update(value)
            elif key == "files":
                files = {name: parse_option("output", path, key) for name, path in value.items()}
            elif (name := option_name(key)) == "input":
                values[name] = _inputs(value)
            else:
                values[name] = parse_option(name, value)
        self._add(values, files, ".")

    def _add(self, values: dict[str, Any], files: dict[str, str], base: str) -> None:
        if "input" in values:
            self.inputs = tuple(
                location
                for item in values["input"]
                for location in ([item] if isinstance(item, Items) else _locations([item], base))
            )
            values["input"] = tuple(map(str, self.inputs))
        if "output" in values:
            output = os.path.join(base, os.path.expanduser(values["output"]))
            values["output"] = os.path.realpath(output)
        for name, path in files.items():
            if not re.fullmatch(r"\w[\w.-]*", str(name)):
                raise ConfigError(f"A side file's name is a word such as stop.txt, not {name!r}.")
            places = [os.path.join(folder, os.path.expanduser(path)) for folder in (base, ".")]
            self.files[name] = os.path.abspath(next(filter(os.path.exists, places), places[0]))
        # An application and commands are two ways to say one thing, so the later wins.
        for given, dropped in ("application", COMMANDS), ("mapper", ["application"]):
            for name in dropped if given in values else ():
                self.values.pop(name, None)
        self.command_folders |= {role: os.path.abspath(base) for role in COMMANDS if role in values}
        self.values.update(values)

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self.values and (name != "N" or self.config):
                raise ConfigError(
                    f"{name} is missing: {TABLE[name].help}. "
                    "Give it in the config, as a flag or as a keyword."
                )

    def streaming_job(self) -> Job:
        """Return the job of the commands that `mapper`, `reducer` and so on name."""
        from mrlib.streaming.commands import Command, Commands

        self.require("mapper")
        if "application" in self.values:
            raise ConfigError("A job has an application or commands, not both. Leave one out.")
        for name in "input_format", "output_format", "skip_bad_records", "encoding_errors":
            if self.values.get(name, TABLE[name].default) != TABLE[name].default:
                raise ConfigError(f"A command reads and writes plain lines, so leave {name} out.")
        commands = {
            role: Command.parse(role, self.values[role], self.command_folders[role])
            for role in COMMANDS
            if role in self.values
        }
        return self._job(
            Commands(**commands), input_format=InputFormat.BYTES, output_format=OutputFormat.BYTES
        )

    def job(self, application: Application | Pipeline) -> Job:
        if given := [role for role in COMMANDS if role in self.values]:
            raise ConfigError(
                f"{given[0]} names a command, which cannot be mixed with Python code."
            )
        return self._job(application)

    def _job(self, application: Application | Pipeline, **fixed: str) -> Job:
        self.require("input", "N")
        options = make_options({**self.values, **fixed})
        if both := self.files.keys() & self.params.keys():
            raise ConfigError(f"{min(both)} is both a side file and a parameter. Rename one.")
        return Job(options, application, self.inputs, self.params, self.files, Path(options.output))


def _inputs(value: Any) -> list[str | Items]:
    inputs: list[Any] = []
    for item in value if isinstance(value, list | tuple) and value else [value]:
        if isinstance(item, Items):
            inputs.append(item)
        elif isinstance(item, JobResult):
            inputs.append(str(item._location()))
        elif isinstance(item, str | os.PathLike):
            inputs += parse_option("input", item)
        else:
            raise ConfigError(
                f"input must name files, not {brief(item)}. To map Python objects, pass "
                "MapReduce.items(...) of them."
            )
    return inputs


def _find_config(path: str) -> str:
    script = getattr(sys.modules["__main__"], "__file__", None) or ""
    for candidate in path, os.path.join(os.path.dirname(script), path):
        if os.path.isdir(candidate):
            candidate = os.path.join(candidate, "config.properties")
        if os.path.exists(candidate):
            return candidate
    raise ConfigError(f"There is no config {path} in the working directory or beside the script.")


def _read_config(path: str) -> str:
    if path.endswith(".py"):
        raise ConfigError(f"{path} is Python. Give the job's config.properties instead.")
    try:
        with open(path, "rb") as file:
            data = file.read(CONFIG_LIMIT + 1)
        if len(data) > CONFIG_LIMIT:
            raise ConfigError(f"{path} is over 1 MiB, the limit for a config.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise ConfigError(f"Cannot read the config {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}, line {line}: not UTF-8. Save it in that encoding.") from None


def _trim(raw: str) -> str:
    stripped = raw.rstrip()
    escaped_space = (len(stripped) - len(stripped.rstrip("\\"))) % 2
    return raw[: len(stripped) + escaped_space]


def _parameter(entry: properties.Entry, where: str) -> str:
    for escape in properties.ESCAPE.finditer(entry.value):
        code, around = escape[1], entry.value[max(escape.start() - 1, 0) : escape.end() + 1]
        if len(code) == 1 and code not in "\\tnrfu =:#!\"'":
            warn(f"{where}: \\{code} is read as {code}. To keep a backslash, double it.")
            break
        if code in "tnrf" and re.fullmatch(r"[\w.:]\\\w\w", around):  # as in lists\names.txt
            meaning = "a tab" if code == "t" else "a line break"
            warn(f"{where}: \\{code} is read as {meaning}. In a path, write / for the backslash.")
            break
    return properties.unescape(_trim(entry.value))


def _setting(name: str, entry: properties.Entry) -> str:
    """Return an option's text, unless Java's reading is surely not what was meant."""
    raw = _trim(entry.value)
    if name in ("input", "output") or name.lower().startswith("file."):
        swallowed = [code for code in properties.ESCAPE.findall(raw) if len(code) == 1]
        if set(swallowed) - set("\\ =:#!\"'"):
            fixed = re.sub(r"\\+", "/", raw)
            raise ValueError(
                f"a backslash starts an escape in a properties file. Write {name}={fixed}, "
                "or double each backslash."
            )
    for line in entry.continuations:
        if line.partition("=")[0].strip().lower() in map(str.lower, TABLE) and "=" in line:
            raise ValueError("the backslash at its end joins it to the next line. Remove it.")
    if re.search(r"\s#", raw):
        raise ValueError("a comment needs a line of its own. For a # in a value, write \\#.")
    if name not in COMMANDS and len(raw) > 1 and raw[0] in "\"'“‘" and raw[-1] in "\"'”’":
        raise ValueError(f"quotes would be part of the value. Write {name}={raw[1:-1]}")
    return properties.unescape(raw)


def _locations(inputs: Iterable[str], base: str) -> tuple[str, ...]:
    """Make inputs absolute.  A name that exists is taken whole, commas and brackets too."""
    base = os.path.abspath(base)
    locations = []
    for text in map(os.path.expanduser, inputs):
        whole = os.path.lexists(os.path.join(base, text))
        for name in [text] if whole else filter(None, map(str.strip, text.split(","))):
            name = os.path.expanduser(name)
            is_pattern = glob.escape(name) != name and not os.path.lexists(os.path.join(base, name))
            start = glob.escape(base) if is_pattern else base
            locations.append(os.path.normpath(os.path.join(start, name)))
    if not locations:
        raise ConfigError("input must name a file, a folder or a glob.")
    return tuple(locations)


def _found(inputs: tuple[str, ...], base: str) -> bool:
    return bool(inputs) and all(
        os.path.exists(location) or any(glob.iglob(location, recursive=True))
        for location in _locations(inputs, base)
    )
