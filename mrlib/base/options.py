"""Every option, defined once.

Each field of Options is a config key, a flag and a keyword.  Its row gives its
default, its parser, its help, and who acts on it.  The flags, the `job` struct and
--resume all read this table, and CONTRIBUTING.md says what else a new option needs.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from typing import Any, NamedTuple

from mrlib.base import parsers
from mrlib.base.errors import ConfigError
from mrlib.base.kinds import EngineKind, FaultKind, InputFormat, OutputFormat, Phase, StorageKind
from mrlib.base.parsers import Parser
from mrlib.base.records import InjectedFault
from mrlib.base.wording import brief, either, suggest

COMMANDS = ("mapper", "reducer", "combiner", "partitioner")
MOST_MAP_TASKS = 10_000
_MAP_TASKS = parsers.number(int, f"a whole number from 1 to {MOST_MAP_TASKS:,}", 1, MOST_MAP_TASKS)

_FOR_COMMANDS = InputFormat.BYTES, InputFormat.UNCUT_BYTES
INPUT_FORMATS = [kind for kind in InputFormat if kind not in (InputFormat.CHUNKS, *_FOR_COMMANDS)]
_OUTPUT_FORMATS = [kind for kind in OutputFormat if kind is not OutputFormat.BYTES]


class For(Enum):
    """Who acts on an option."""

    MASTER = auto()  # it is not sent to the workers
    WORKERS = auto()  # it is sent, in the `job` struct
    READING = auto()  # it is sent, and decides what the records are, so --resume compares it


class Row(NamedTuple):
    """One option, as the table describes it."""

    user: For
    default: Any
    parse: Parser
    metavar: str  # what stands for its value in --help
    help: str


def _option(default: Any, parse: Parser, metavar: str, help: str, user: For = For.MASTER) -> Any:
    return field(default=default, metadata={"row": Row(user, default, parse, metavar, help)})


def _switch(default: bool | None, help: str, user: For = For.MASTER) -> Any:
    return _option(default, parsers.boolean, "", help, user)


def _choice(words: Sequence[str], user: For = For.MASTER) -> Any:
    """The first word is the default."""
    return _option(words[0], parsers.choice(*words), "KIND", either(words), user)


def _command(help: str) -> Any:
    return _option("", parsers.text, "COMMAND", help)


@dataclass(frozen=True)
class Options:
    """A job's settings.  An empty or zero default means "not given"."""

    application: str = _option("", parsers.text, "NAME", "a class, NAME.py, or module:Class")
    mapper: str = _command("a streaming mapper, in place of an application")
    reducer: str = _command("a streaming reducer")
    combiner: str = _command("a streaming combiner")
    partitioner: str = _command("prints a region for each line of the map's")
    python: str = _command("the interpreter for a command that is FILE.py or `python FILE.py`")
    input: tuple[str, ...] = _option(
        (), parsers.texts, "PATH", "files, folders or globs, with commas"
    )
    output: str = _option("", parsers.text, "FOLDER", "where the answer goes")
    N: int = _option(4, parsers.positive, "N", "the number of mappers, and of reducers")
    reducers: int | None = _option(
        None, parsers.natural, "R", "how many reducers, if not N; 0 skips the shuffle"
    )
    map_tasks: int = _option(0, _MAP_TASKS, "M", "how many tasks the input is cut into, if not N")
    max_workers: int = _option(
        30, parsers.positive, "COUNT", "the most mappers, or reducers, allowed"
    )
    reuse_workers: bool = _switch(False, "let each mapper take task after task")
    resume: bool = _switch(False, "keep the tasks that an unfinished run finished")
    trust_edits: bool = _switch(False, "with resume: keep them though code has changed")
    trace_rpc: bool = _switch(False, "print every XML-RPC call and its reply", For.WORKERS)
    watch: bool = _switch(
        False, "serve a live page, with a Kill button for each worker", For.WORKERS
    )
    pace: float = _option(
        0, parsers.seconds, "SECONDS", "make each record and key take this much longer", For.WORKERS
    )

    # Faults, and what is done about them.

    kill_random: bool = _switch(False, "kill one random mapper and one reducer")
    seed: int | None = _option(None, parsers.integer, "SEED", "makes every injected fault repeat")
    faults: tuple[InjectedFault, ...] = _option(
        (), parsers.faults, "KIND:PHASE:TASK", f"{either(FaultKind)}; map or reduce; tasks from 0"
    )
    chaos: float = _option(0, parsers.chance, "CHANCE", "the chance of a fault in each attempt")
    max_attempts: int = _option(
        4, parsers.positive, "COUNT", "attempts per task before the job fails"
    )
    task_timeout: float = _option(
        120,
        parsers.seconds,
        "SECONDS",
        "kill an attempt after this long without progress; 0 waits for ever",
        For.WORKERS,
    )
    backups: bool = _switch(False, "run a second attempt beside a straggler")
    skip_bad_records: int = _option(
        0, parsers.natural, "K", "how many bad records may be skipped", For.WORKERS
    )

    # Where data waits, and where servers run.

    keep_intermediate: bool = _switch(False, "keep the shuffle's data in _job/")
    storage: StorageKind = _choice(list(StorageKind))
    kv_store: str = _option("127.0.0.1:0", parsers.address, "HOST:PORT", "where the store listens")
    data_service: str = _option(
        "127.0.0.1:0", parsers.address, "HOST:PORT", "where the Data Service listens"
    )
    engine: EngineKind = _choice(list(EngineKind))
    scheduler: str = _option(
        "", parsers.scheduler, "ADDRESS", "a Dask scheduler, else a local cluster"
    )
    memory_mb: float = _option(
        256, parsers.megabytes, "MB", "what a worker may hold before it spills to disk", For.WORKERS
    )

    # Input and output.

    input_format: InputFormat = _choice(INPUT_FORMATS, For.READING)
    delimiter: str = _option(
        "", parsers.delimiter, "CHAR", "for csv, if the file does not show it", For.READING
    )
    quoting: bool | None = _switch(None, "for csv: a field may stand in double quotes", For.READING)
    skip_rows: int = _option(
        0, parsers.natural, "COUNT", "for csv: the rows above the header", For.READING
    )
    columns: tuple[str, ...] = _option(
        (), parsers.columns, "NAMES", "for csv that has no header", For.READING
    )
    encoding: str = _option(
        "utf-8-sig", parsers.encoding, "NAME", "the input's encoding", For.READING
    )
    encoding_errors: str = _choice(["strict", "replace"], For.READING)
    output_format: OutputFormat = _choice(_OUTPUT_FORMATS, For.WORKERS)

    @property
    def regions(self) -> int:
        """How many reducers there are, and so how many regions the keys are divided into."""
        return self.N if self.reducers is None else self.reducers

    @property
    def memory(self) -> int:
        """memory_mb, in bytes."""
        return int(self.memory_mb * 2**20)

    @property
    def is_streaming(self) -> bool:
        """Whether the application is made of commands."""
        return self.input_format in _FOR_COMMANDS

    def tasks(self, phase: Phase) -> int:
        if phase == Phase.REDUCE:
            return self.regions
        return self.map_tasks or self.N

    def given(self) -> dict[str, Any]:
        """Return the options that differ from their defaults."""
        return {name: value for name, value in vars(self).items() if value != TABLE[name].default}


TABLE: dict[str, Row] = {option.name: option.metadata["row"] for option in fields(Options)}

FOR_WORKERS = [name for name, row in TABLE.items() if row.user is not For.MASTER]

# What other toolkits, and our own function API, call some of the options.
_EVERY_CORE = "N, the number of mappers? For every core, give N=os.cpu_count()."
_OTHER_NAMES = {
    "mappers": "N?",
    "n_jobs": _EVERY_CORE,
    "num_mappers": "N?",
    "num_reducers": "reducers?",
    "processes": _EVERY_CORE,
    "progress": "quiet? To see the progress, give quiet=False.",
}


def option_name(key: str) -> str:
    """Return the option that a key names, in any letter case."""
    word = key.lower()
    for name in TABLE:
        if name.lower() == word:
            return name
    hint = suggest(word, TABLE)
    if word in _OTHER_NAMES:
        hint = f" Did you mean {_OTHER_NAMES[word]}"
    raise ConfigError(f"There is no option {brief(key)}.{hint}")


def parse_option(name: str, value: Any, called: str = "") -> Any:
    """Check and convert one option's value.  `called` is the user's word for the option."""
    try:
        return TABLE[name].parse(value)
    except ValueError as wanted:
        raise ConfigError(f"{called or name} must be {wanted}, not {brief(value)}.") from None


def make_options(values: Mapping[str, Any]) -> Options:
    """Return Options made of parsed values, or say which of them conflict."""
    random_seed = int.from_bytes(os.urandom(2), "big")
    options = Options(**{"seed": random_seed, **values})
    for wanted, noun in (options.N, "mappers"), (options.regions, "reducers"):
        if wanted > options.max_workers:
            raise ConfigError(
                f"{wanted} {noun} is more than max_workers, which is {options.max_workers}. "
                "Ask for fewer, or raise max_workers."
            )
    if options.scheduler and options.engine != EngineKind.DASK:
        raise ConfigError("scheduler names a Dask cluster, so it needs engine=dask.")
    if options.reuse_workers and options.engine == EngineKind.DASK:
        raise ConfigError(
            "On Dask each attempt has a server of its own, so leave reuse_workers out."
        )
    if options.trust_edits and not options.resume:  # The run would throw the kept work away.
        raise ConfigError("trust_edits says which work to keep, so it needs resume too.")
    for name in "delimiter", "quoting", "skip_rows", "columns":
        is_asked_for = name in options.given() and getattr(options, name) is not True
        if is_asked_for and options.input_format != InputFormat.CSV:
            raise ConfigError(f"{name} applies to CSV, so it needs input_format=csv.")
    return options
