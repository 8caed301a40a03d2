"""Reading a job's config.properties.

properties.py reads the file as Java would.  But Java's reading is sometimes surely not
what was meant: in `input=C:\\temp`, the `\\t` is a tab.  So each entry is looked at before
its escapes are replaced.  Such a slip in an option is an error.  In a parameter it is
only a warning, since we cannot know what the application wants.
"""

import os
import re
import sys
from typing import Any, NamedTuple

from mrlib.base.errors import ConfigError, warn
from mrlib.base.options import COMMANDS, TABLE, option_name, parse_option
from mrlib.job import properties
from mrlib.job.properties import Entry

CONFIG_LIMIT = 2**20

# After a backslash these stand for themselves, and there is a reason to write them so.
_WORTH_ESCAPING = "\\ =:#!\"'"


class Config(NamedTuple):
    """What a config file says.  Its paths are still as they were written."""

    values: dict[str, Any]  # parsed options
    params: dict[str, str]
    files: dict[str, str]


def find_config(path: str) -> str:
    """Look in the working directory, and then beside the script.  A folder will do as well."""
    script = getattr(sys.modules["__main__"], "__file__", None) or ""
    for candidate in path, os.path.join(os.path.dirname(script), path):
        if os.path.isdir(candidate):
            candidate = os.path.join(candidate, "config.properties")
        if os.path.exists(candidate):
            return candidate
    raise ConfigError(f"There is no config {path} in the working directory or beside the script.")


def read_config(path: str) -> Config:
    # Of two entries with one key, only the later is looked at.
    latest = {}
    for entry in properties.entries(_read_text(path)):
        is_option = "." not in entry.key  # Its case does not matter, as a parameter's does.
        latest[entry.key.lower() if is_option else entry.key] = entry

    config = Config(values={}, params={}, files={})
    for entry in latest.values():
        where = f"{path}, line {entry.line}"
        try:
            _add_entry(config, entry, where)
        except (ConfigError, ValueError) as error:
            raise ConfigError(f"{where}: {error}") from None
    return config


def _read_text(path: str) -> str:
    if path.endswith(".py"):
        raise ConfigError(f"{path} is Python. Give the job's config.properties instead.")
    try:
        with open(path, "rb") as file:
            data = file.read(CONFIG_LIMIT + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read the config {path}: {error.strerror}.") from None
    if len(data) > CONFIG_LIMIT:
        raise ConfigError(f"{path} is over 1 MiB, the limit for a config.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}, line {line}: not UTF-8. Save it in that encoding.") from None


def _add_entry(config: Config, entry: Entry, where: str) -> None:
    key = properties.unescape(entry.key)
    raw = _trim(entry.value)
    prefix, _, name = key.partition(".")
    if prefix.lower() == "param" and name:
        _warn_of_a_lost_backslash(entry.value, where)
        config.params[name] = properties.unescape(raw)
    elif prefix.lower() == "file" and name:
        _check_path(key, raw)
        _check_value(key, raw, entry.continuations)
        config.files[name] = properties.unescape(raw)
    else:
        option = option_name(key)
        if option in ("input", "output"):
            _check_path(option, raw)
        _check_value(option, raw, entry.continuations)
        config.values[option] = parse_option(option, properties.unescape(raw))


def _trim(raw: str) -> str:
    """Remove the spaces at a value's end, which Java keeps and nobody sees."""
    trimmed = raw.rstrip()
    if properties.ends_in_escape(trimmed):  # The first of them was written on purpose.
        return raw[: len(trimmed) + 1]
    return trimmed


def _warn_of_a_lost_backslash(raw: str, where: str) -> None:
    """Warn once for a parameter such as `\\d+` or `lists\\names.txt`."""
    for escape in properties.ESCAPE.finditer(raw):
        code = escape["code"]
        if code in properties.CONTROLS:
            with_neighbours = raw[max(escape.start() - 1, 0) : escape.end() + 1]
            if re.fullmatch(r"[\w.:]\\\w\w", with_neighbours):  # It looks like part of a path.
                meaning = "a tab" if code == "t" else "a line break"
                advice = "In a path, write / for the backslash."
                warn(f"{where}: \\{code} is read as {meaning}. {advice}")
                return
        elif not code.startswith("u") and code not in _WORTH_ESCAPING:
            warn(f"{where}: \\{code} is read as {code}. To keep a backslash, double it.")
            return


def _check_path(name: str, raw: str) -> None:
    """Refuse a Windows path whose backslashes would be read as escapes."""
    for code in properties.ESCAPE.findall(raw):
        is_unicode_escape = len(code) > 1
        if not is_unicode_escape and code not in _WORTH_ESCAPING:
            fixed = re.sub(r"\\+", "/", raw)
            raise ValueError(
                f"a backslash starts an escape in a properties file. Write {name}={fixed}, "
                "or double each backslash."
            )


def _check_value(name: str, raw: str, continuations: list[str]) -> None:
    """Refuse a value that has swallowed the next line, a comment, or its own quotes."""
    if any(_sets_an_option(line) for line in continuations):
        raise ValueError("the backslash at its end joins it to the next line. Remove it.")
    if re.search(r"\s#", raw):
        raise ValueError("a comment needs a line of its own. For a # in a value, write \\#.")
    is_quoted = len(raw) > 1 and raw[0] in "\"'“‘" and raw[-1] in "\"'”’"
    if is_quoted and name not in COMMANDS:  # A command's quotes are read as a shell reads them.
        raise ValueError(f"quotes would be part of the value. Write {name}={raw[1:-1]}")


def _sets_an_option(line: str) -> bool:
    key, equals, _ = line.partition("=")
    options = [name.lower() for name in TABLE]
    return bool(equals) and key.strip().lower() in options
