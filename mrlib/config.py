"""Gathering a job's settings from a config file, flags and keywords."""

import glob
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mrlib import properties
from mrlib.application import Application, Functions
from mrlib.errors import ConfigError, brief, warn
from mrlib.model import Job
from mrlib.options import FIELDS, make_options, option_name, parse_option
from mrlib.result import JobResult

CONFIG_LIMIT = 2**20


@dataclass
class Settings:
    """Parsed options and parameters.  Later additions beat earlier ones."""

    values: dict[str, Any] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    folder: str = "."  # the config's: where the search for the application starts

    @classmethod
    def of(cls, keywords: Mapping[str, Any], **defaults: Any) -> "Settings":
        """Start from some defaults, then the file that `config` names, then the other keywords."""
        self, keywords = cls(defaults), dict(keywords)
        if config := keywords.pop("config", None):
            self.add_config(config)
        self.add_keywords(keywords)
        return self

    def copy(self) -> "Settings":
        return Settings(dict(self.values), dict(self.params), self.folder)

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
        self.folder = os.path.dirname(os.path.abspath(path))
        latest = {
            entry.key if "." in entry.key else entry.key.lower(): entry
            for entry in properties.entries(_read_config(path))
        }
        values = {}
        for entry in latest.values():
            where = f"{path}, line {entry.line}"
            try:
                key = properties.unescape(entry.key)
                if key.lower().startswith("param."):
                    self.params[key[len("param.") :]] = _parameter(entry, where)
                else:
                    name = option_name(key)
                    values[name] = parse_option(name, _setting(name, entry))
            except (ConfigError, ValueError) as error:
                raise ConfigError(f"{where}: {error}") from None
        inputs = values.get("input", ())
        only_here = not _found(inputs, self.folder) and _found(inputs, ".")
        self._add(values, "." if only_here else self.folder)

    def add_keywords(self, keywords: Mapping[str, Any]) -> None:
        """Take flags or keyword arguments.  None means "not given"."""
        values = {}
        for key, value in keywords.items():
            if value is None:
                continue
            if key == "params":
                if not isinstance(value, Mapping):
                    raise ConfigError(f"params must be a dict, not {brief(value)}.")
                self.params.update(value)
                continue
            name = option_name(key)
            if name == "input":
                inputs = value if isinstance(value, list | tuple) else [value]
                value = [item._location() if type(item) is JobResult else item for item in inputs]
            values[name] = parse_option(name, value)
        self._add(values, ".")

    def _add(self, values: dict[str, Any], base: str) -> None:
        if "input" in values:
            values["input"] = _locations(values["input"], base)
        if "output" in values:
            output = os.path.join(base, os.path.expanduser(values["output"]))
            values["output"] = os.path.realpath(output)
        self.values.update(values)

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self.values:
                raise ConfigError(
                    f"{name} is missing: {FIELDS[name].metadata['help']}. "
                    "Give it in the config, as a flag or as a keyword."
                )

    def job(self, application: Application, *required: str) -> Job:
        self.require("input", *required, "N")
        options = make_options(self.values)
        if options.storage == "store" and application.defines("partition"):
            raise ConfigError(
                "partition cannot work with storage=store, where each reducer gets an equal "
                "range of the sorted keys. Use storage=files, or remove partition."
            )
        if self.params and isinstance(application, Functions):
            raise ConfigError("A plain function has no self.params. Let it name the variables.")
        return Job(options, application, Path(options.output))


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
    for code in properties.ESCAPE.findall(entry.value):
        if len(code) == 1 and code not in "\\tnrfu =:#!\"'":
            warn(f"{where}: \\{code} is read as {code}. To keep a backslash, double it.")
            break
    return properties.unescape(_trim(entry.value))


def _setting(name: str, entry: properties.Entry) -> str:
    """Return an option's text, unless Java's reading is surely not what was meant."""
    raw = _trim(entry.value)
    if name in ("input", "output"):
        swallowed = [code for code in properties.ESCAPE.findall(raw) if len(code) == 1]
        if set(swallowed) - set("\\ =:#!\"'"):
            fixed = re.sub(r"\\+", "/", raw)
            raise ValueError(
                f"a backslash starts an escape in a properties file. Write {name}={fixed}, "
                "or double each backslash."
            )
    for line in entry.continuations:
        if line.partition("=")[0].strip().lower() in map(str.lower, FIELDS) and "=" in line:
            raise ValueError("the backslash at its end joins it to the next line. Remove it.")
    if re.search(r"\s#", raw):
        raise ValueError("a comment needs a line of its own. For a # in a value, write \\#.")
    if len(raw) > 1 and raw[0] in "\"'“‘" and raw[-1] in "\"'”’":
        raise ValueError(f"quotes would be part of the value. Write {name}={raw[1:-1]}")
    return properties.unescape(raw)


def _locations(inputs: tuple[str, ...], base: str) -> tuple[str, ...]:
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
