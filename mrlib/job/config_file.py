"""Reading a job's config.properties.

properties.py reads the file as Java would.  But Java's reading is sometimes not what was
meant: in `input=C:\\temp`, the `\\t` is a tab.  So each value is checked before its escapes are
replaced, and one that has two readings is refused.
"""

import os
import re
import sys
from typing import Any, NamedTuple

from mrlib.base.errors import ConfigError
from mrlib.base.options import COMMANDS, TABLE, option_name, parse_option
from mrlib.job import properties
from mrlib.job.properties import Entry

CONFIG_LIMIT = 2**20

# After a backslash these stand for themselves, and there is a reason to write them so.
_WORTH_ESCAPING = "\\ =:#!\"'"
_QUOTED = re.compile(r"""  "[^"]*"  |  '[^']*'  |  [“‘] .* [”’]  """, re.VERBOSE)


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
    latest: dict[str, Entry] = {}
    for entry in properties.entries(_read_text(path)):
        is_option = "." not in entry.key  # Its case does not matter, as a parameter's does.
        key = entry.key.lower() if is_option else entry.key
        if key == "input" and key in latest:
            raise ConfigError(
                f"{path}, line {entry.line}: input is given twice. Remove one, or to read both, "
                f"write input={latest[key].value.strip()},{entry.value.strip()}"
            )
        latest[key] = entry

    config = Config(values={}, params={}, files={})
    for entry in latest.values():
        try:
            _add_entry(config, entry)
        except (ConfigError, ValueError) as error:
            raise ConfigError(f"{path}, line {entry.line}: {error}") from None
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


def _add_entry(config: Config, entry: Entry) -> None:
    key = properties.unescape(entry.key)
    prefix, _, name = key.partition(".")
    if prefix.lower() == "param" and name:
        config.params[name] = _value(key, entry, is_a_path=False)
    elif prefix.lower() == "file" and name:
        config.files[name] = _value(key, entry, is_a_path=True)
    else:
        option = option_name(key)
        value = _value(option, entry, is_a_path=option in ("input", "output"))
        config.values[option] = parse_option(option, value)


def _value(key: str, entry: Entry, is_a_path: bool) -> str:
    """Return a value, unless it has swallowed a backslash, a line, a comment or its own quotes."""
    raw = _trim(entry.value)
    if not all(map(_continues_a_value, entry.continuations)):
        raise ValueError(
            "the backslash at its end joins it to the next line. Remove it, or to keep it in the "
            "value, double it."
        )
    for escape in properties.ESCAPE.finditer(raw):
        if _may_mean_a_backslash(escape, is_a_path):
            raise ValueError(_advice_on_backslashes(key, raw, escape["code"], is_a_path))
    if re.search(r"\s#", raw):
        raise ValueError("a comment needs a line of its own. For a # in a value, write \\#.")
    # A command's quotes are read as a shell reads them.
    if _QUOTED.fullmatch(raw) and key not in COMMANDS:
        raise ValueError(
            f"quotes would be part of the value. Write {key}={_ending_spaces_escaped(raw[1:-1])} "
            f"without them, or {key}=\\u{ord(raw[0]):04x}{raw[1:]} to keep them."
        )
    return properties.unescape(raw)


def _trim(raw: str) -> str:
    """Remove the spaces at a value's end, which Java keeps and nobody sees."""
    trimmed = raw.rstrip()
    if properties.ends_in_escape(trimmed):  # The first of them was written on purpose.
        return raw[: len(trimmed) + 1]
    return trimmed


def _ending_spaces_escaped(raw: str) -> str:
    return re.sub("^ | $", r"\\ ", raw)


def _continues_a_value(line: str) -> bool:
    """Tell whether a line is unlike a blank one, a comment and an entry of its own."""
    if not line or line.startswith("#"):
        return False
    key, *value = re.split("[=:]", line.lower(), maxsplit=1)
    is_a_key = key.strip() in map(str.lower, TABLE) or key.startswith(("param.", "file."))
    return not (is_a_key and value)


def _may_mean_a_backslash(escape: re.Match[str], is_a_path: bool) -> bool:
    code = escape["code"]
    if code in properties.CONTROLS and not is_a_path:  # as in a\tb, but not in lists\names.txt
        with_neighbours = escape.string[max(escape.start() - 1, 0) : escape.end() + 1]
        return bool(re.fullmatch(r"[\w.:]\\\w\w", with_neighbours))
    is_a_character_code = len(code) > 1
    return not is_a_character_code and code not in _WORTH_ESCAPING


def _advice_on_backslashes(key: str, raw: str, code: str, is_a_path: bool) -> str:
    problem = "a backslash starts an escape in a properties file."
    if is_a_path:
        with_slashes = re.sub(r"\\+", "/", raw)
        return f"{problem} Write {key}={with_slashes}, or double each backslash."
    if code in properties.CONTROLS:
        control = ord(properties.CONTROLS[code])
        problem += f" If \\{code} is meant as one, write it as \\u{control:04x}."
    doubled = re.sub(r"\\\\?", r"\\\\", raw)
    return f"{problem} To keep each backslash, write {key}={doubled}"
