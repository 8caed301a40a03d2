"""Every option, defined once.  Each field of Options is a config key, a flag and a keyword."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from mrlib.base.errors import ConfigError, brief, suggest

PHASES = ("map", "reduce")
FAULT_KINDS = ("kill", "hang", "slow", "tear")
INPUT_FORMATS = ("lines", "file", "csv", "jsonl", "json", "path")
COMMANDS = ("mapper", "reducer", "combiner", "partitioner")
MOST_MAP_TASKS = 10_000

# The options that a worker acts on, and so those that a `job` struct may hold.
FOR_MAPPERS = (
    *("input_format", "encoding", "encoding_errors", "delimiter", "skip_rows", "columns"),
    "skip_bad_records",
)
FOR_WORKERS = (*FOR_MAPPERS, "memory_mb", "output_format", "trace_rpc")

# A parser takes text or a Python value.  Its ValueError says what it would accept.
Parser = Callable[[Any], Any]


def _text(value: Any) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text or "\0" in text:
        raise ValueError("a name")
    return text


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(_text, value if isinstance(value, list | tuple) and value else [value]))


def _boolean(value: Any) -> bool:
    word = str(value).lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("true or false")
    return word in ("true", "yes", "on", "1")


def _number(
    kind: type[float], wanted: str, low: float = -math.inf, high: float = math.inf
) -> Parser:
    def parse(value: Any) -> float:
        try:
            number = kind(str(value))
        except ValueError:
            raise ValueError(wanted) from None
        if not low <= number <= high or number == math.inf:
            raise ValueError(wanted)
        return number

    return parse


_positive = _number(int, "a whole number, 1 or more", 1)
_natural = _number(int, "a whole number, 0 or more", 0)


def _choice(*words: str) -> Parser:
    def parse(value: Any) -> str:
        if str(value).lower() not in words:
            raise ValueError(f"{', '.join(words[:-1])} or {words[-1]}")
        return str(value).lower()

    return parse


def _encoding(value: Any) -> str:
    try:
        "".encode(value)
    except (LookupError, TypeError, ValueError):
        raise ValueError("a text encoding, such as utf-8, latin-1 or utf-16") from None
    return str(value)


def _delimiter(value: Any) -> str:
    text = {"tab": "\t", "\\t": "\t"}.get(str(value).lower(), str(value))
    if len(text) > 1 and not text.isalnum() and text[0] not in "\"'":
        raise ConfigError(
            f"delimiter must be one character, not {text!r}. For a longer one, leave it out, use "
            f'input_format=lines, and write value.split("{text}") in map.'
        )
    if len(text) != 1 or not text.isascii() or text in '"\r\n\0':
        raise ValueError("one ASCII character, such as ; or |, or the word tab")
    return text


def _columns(value: Any) -> tuple[str, ...]:
    given = value if isinstance(value, list | tuple) else str(value).split(",")
    names = tuple(str(name).strip() for name in given)
    if not names or not all(names) or len(set(names)) < len(names):
        raise ValueError("a different name for each column, with commas between them")
    return names


def _scheduler(value: Any) -> str:
    """Take an address, or a Dask Client or cluster, which knows one."""
    return _text(getattr(getattr(value, "scheduler", None), "address", value))


def _address(value: Any) -> str:
    host, _, port = str(value).rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError("HOST:PORT, such as 127.0.0.1:9000")
    return str(value)


def _faults(value: Any) -> tuple[str, ...]:
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    items = tuple(filter(None, "".join(text.lower().split()).split(",")))
    if items == ("none",):
        return ()
    for item in items:
        match item.split(":"):
            case [kind, phase, task] if kind in FAULT_KINDS and phase in PHASES:
                if task.isdecimal():
                    continue
        raise ValueError(
            "KIND:PHASE:TASK, such as kill:map:0, where KIND is kill, hang, slow or tear "
            "and PHASE is map or reduce"
        )
    return items


def _option(default: Any, parse: Parser, metavar: str, help: str) -> Any:
    return field(default=default, metadata={"parse": parse, "metavar": metavar, "help": help})


@dataclass(frozen=True)
class Options:
    """A job's settings.  An empty or zero default means "not given"."""

    application: str = _option("", _text, "NAME", "a class, NAME.py, or module:Class")
    mapper: str = _option("", _text, "COMMAND", "a streaming mapper, in place of an application")
    reducer: str = _option("", _text, "COMMAND", "a streaming reducer")
    combiner: str = _option("", _text, "COMMAND", "a streaming combiner")
    partitioner: str = _option("", _text, "COMMAND", "prints a region for each line of the map's")
    input: tuple[str, ...] = _option((), _texts, "PATH", "files, folders or globs, with commas")
    output: str = _option("", _text, "FOLDER", "where the answer goes")
    N: int = _option(4, _positive, "N", "the number of mappers, and of reducers")
    reducers: int | None = _option(
        None, _natural, "R", "the number of reducers, if not N; 0 skips the shuffle"
    )
    map_tasks: int = _option(
        0,
        _number(int, f"a whole number from 1 to {MOST_MAP_TASKS:,}", 1, MOST_MAP_TASKS),
        "M",
        "how many tasks the input is cut into, if not N",
    )
    max_workers: int = _option(30, _positive, "COUNT", "the most mappers, or reducers, allowed")
    resume: bool = _option(False, _boolean, "", "keep the tasks that an unfinished run finished")
    trace_rpc: bool = _option(False, _boolean, "", "print every XML-RPC call and its reply")

    kill_random: bool = _option(False, _boolean, "", "kill one random mapper and one reducer")
    seed: int | None = _option(
        None, _number(int, "a whole number"), "SEED", "makes every injected fault repeat"
    )
    faults: tuple[str, ...] = _option(
        (), _faults, "KIND:PHASE:TASK", "kill, hang, slow or tear; map or reduce; tasks from 0"
    )
    chaos: float = _option(
        0, _number(float, "from 0 to 1", 0, 1), "CHANCE", "the chance of a fault in each attempt"
    )
    max_attempts: int = _option(4, _positive, "COUNT", "attempts per task before the job fails")
    task_timeout: float = _option(
        120,
        _number(float, "a number of seconds, 0 or more", 0),
        "SECONDS",
        "kill an attempt after this long without progress; 0 waits for ever",
    )
    backups: bool = _option(False, _boolean, "", "run a second attempt beside a straggler")
    skip_bad_records: int = _option(0, _natural, "K", "how many bad records may be skipped")

    keep_intermediate: bool = _option(False, _boolean, "", "keep the shuffle's data in _job/")
    storage: str = _option("files", _choice("files", "store"), "KIND", "files or store")
    kv_store: str = _option("127.0.0.1:0", _address, "HOST:PORT", "where the store listens")
    data_service: str = _option(
        "127.0.0.1:0", _address, "HOST:PORT", "where the Data Service listens"
    )
    engine: str = _option(
        "xmlrpc", _choice("xmlrpc", "inline", "dask"), "KIND", "xmlrpc, inline (for pdb) or dask"
    )
    scheduler: str = _option("", _scheduler, "ADDRESS", "a Dask scheduler, else a local cluster")
    memory_mb: float = _option(
        256,
        _number(float, "a number of megabytes, 0.001 or more", 0.001),
        "MB",
        "what a worker may hold before it spills to disk",
    )

    input_format: str = _option("lines", _choice(*INPUT_FORMATS), "KIND", ", ".join(INPUT_FORMATS))
    delimiter: str = _option("", _delimiter, "CHAR", "for csv: a comma, or a tab in .tsv files")
    skip_rows: int = _option(0, _natural, "COUNT", "for csv: the rows above the header")
    columns: tuple[str, ...] = _option((), _columns, "NAMES", "for csv that has no header")
    encoding: str = _option("utf-8-sig", _encoding, "NAME", "the input's encoding")
    encoding_errors: str = _option(
        "strict", _choice("strict", "replace"), "KIND", "strict, or replace what does not decode"
    )
    output_format: str = _option(
        "text", _choice("text", "jsonl", "values"), "KIND", "text, jsonl or values"
    )

    @property
    def regions(self) -> int:
        return self.N if self.reducers is None else self.reducers

    @property
    def memory(self) -> int:
        return int(self.memory_mb * 2**20)

    def tasks(self, phase: str) -> int:
        return self.map_tasks or self.N if phase == "map" else self.regions


FIELDS = {option.name: option for option in fields(Options)}


def option_name(key: str) -> str:
    """Return the option that a key names, in any letter case."""
    names = {name.lower(): name for name in FIELDS}
    if key.lower() in names:
        return names[key.lower()]
    elsewhere = {"num_mappers": "N", "mappers": "N", "num_reducers": "reducers"}.get(key.lower())
    hint = f" Did you mean {elsewhere}?" if elsewhere else suggest(key.lower(), FIELDS)
    raise ConfigError(f"There is no option {brief(key)}.{hint}")


def parse_option(name: str, value: Any, called: str = "") -> Any:
    """Check and convert one option's value.  `called` is the user's word for the option."""
    try:
        return FIELDS[name].metadata["parse"](value)
    except ValueError as wanted:
        raise ConfigError(f"{called or name} must be {wanted}, not {brief(value)}.") from None


def make_options(settings: Mapping[str, Any]) -> Options:
    """Return Options made of parsed settings, or say which of them conflict."""
    options = Options(**{"seed": int.from_bytes(os.urandom(2), "big"), **settings})
    for wanted, noun in (options.N, "mappers"), (options.regions, "reducers"):
        if wanted > options.max_workers:
            raise ConfigError(
                f"{wanted} {noun} is more than max_workers, which is {options.max_workers}. "
                "Ask for fewer, or raise max_workers."
            )
    if options.scheduler and options.engine != "dask":
        raise ConfigError("scheduler names a Dask cluster, so it needs engine=dask.")
    for name in "delimiter", "skip_rows", "columns":
        if getattr(options, name) and options.input_format != "csv":
            raise ConfigError(f"{name} applies to CSV, so it needs input_format=csv.")
    return options
