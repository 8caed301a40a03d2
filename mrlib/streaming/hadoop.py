"""Hadoop's properties, made into habits.  tools/hadoop/ reads them from the command line.

A property is one of three kinds.  Some are acted on: the key fields, the separators, the
comparator and so on.  Some would change the answer in a way that is not built, and are refused
by name.  All the rest only reach the commands, as variables, as they do on Hadoop.
"""

import re
from collections.abc import Mapping

from mrlib.base.errors import ConfigError
from mrlib.base.kinds import Phase
from mrlib.base.wording import suggest, warn
from mrlib.streaming.habits import Fields, Habits
from mrlib.streaming.key_fields import KeyFields, Stretch, text_hash

REDUCERS = "mapreduce.job.reduces"
PARTITIONER = "mapred.partitioner.class"

_COMPARATOR = "mapreduce.job.output.key.comparator.class"
_SORT_OPTIONS = "mapreduce.partition.keycomparator.options"
_PARTITION_OPTIONS = "mapreduce.partition.keypartitioner.options"
_PARTITION_FIELDS = "num.key.fields.for.partition"
_KEY_SEPARATOR = "mapreduce.map.output.key.field.separator"
_OUTPUT_SEPARATOR = "mapreduce.output.textoutputformat.separator"
_COMPRESS = "mapreduce.output.fileoutputformat.compress"
_STATUS_COUNTS = "stream.non.zero.exit.is.failure"
_TIMEOUT = "mapreduce.task.timeout"
_LEAST_SPLIT = "mapreduce.input.fileinputformat.split.minsize"
_BY_FIELDS = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"

# Hadoop 1's names, which still work, and which commands still get.
NEW_NAMES = {
    "mapred.reduce.tasks": REDUCERS,
    "mapred.map.tasks": "mapreduce.job.maps",
    "mapred.job.name": "mapreduce.job.name",
    "mapred.job.id": "mapreduce.job.id",
    "mapred.output.key.comparator.class": _COMPARATOR,
    "mapred.text.key.comparator.options": _SORT_OPTIONS,
    "mapred.text.key.partitioner.options": _PARTITION_OPTIONS,
    "map.output.key.field.separator": _KEY_SEPARATOR,
    "mapred.textoutputformat.separator": _OUTPUT_SEPARATOR,
    "mapred.output.compress": _COMPRESS,
    "mapred.task.timeout": _TIMEOUT,
    "mapred.min.split.size": _LEAST_SPLIT,
    "mapred.tip.id": "mapreduce.task.id",
    "mapred.task.id": "mapreduce.task.attempt.id",
    "mapred.task.is.map": "mapreduce.task.ismap",
    "mapred.task.partition": "mapreduce.task.partition",
    "map.input.file": "mapreduce.map.input.file",
    "map.input.start": "mapreduce.map.input.start",
    "map.input.length": "mapreduce.map.input.length",
}

_STREAM_PROPERTIES = {
    _STATUS_COUNTS,
    "stream.num.map.output.key.fields",
    "stream.num.reduce.output.key.fields",
    "stream.map.input.field.separator",  # which changes nothing, since a mapper is given no keys
    "stream.map.output.field.separator",
    "stream.reduce.input.field.separator",
    "stream.reduce.output.field.separator",
}

# Hadoop knows these too, and they do not change the answer.
_HARMLESS = re.compile(r"stream\.(tmpdir|verbose|shipped\.\w+|joindelay\.milli|numinputspecs|\w+_)")

_ONLY_LINES = "Commands read and write plain lines, so leave it out."

# What would change the answer, by a pattern for `name=value`, and what to do instead.
_NOT_BUILT = {
    r"[^=]*\.class=.*": "There is no Java here, so leave it out.",
    r"stream\.(map|reduce)\.(input|output)=(?!text$).*": _ONLY_LINES,
    r"stream\.map\.input\.ignoreKey=(?!true$).*": _ONLY_LINES,
    r"stream\.recordreader\..*": _ONLY_LINES,
    r"stream\.addenvironment=.*": "Leave it out.",
    r"stream\.\w+\.streamprocessor=.*": "Leave it out.",
    r"stream\.stderr\.reporter\.prefix=.*": "Leave it out.",
    rf"{_COMPRESS}=(?i:true)": "Parts are not compressed. Compress them afterwards.",
    r"textinputformat\.record\.delimiter=.*": "A record is a line. Cut the input in your mapper.",
    r"[^=]*linerecordreader\.(line\.)?maxlength=.*": "Pass over the long lines in your mapper.",
    r"[^=]*\.(inputdir|input\.dir)=.*": "Give the path with -input.",
    r".*\$\{.*\}.*": "Write out the value that ${...} stands for.",
}


# The only Java classes that are built.
_CLASSES = {
    PARTITIONER: [_BY_FIELDS, "org.apache.hadoop.mapred.lib.HashPartitioner"],
    _COMPARATOR: [
        "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator",
        "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator",
    ],
}


def refuse_what_is_not_built(name: str, value: str) -> None:
    """`name` is as the user typed it."""
    new_name = NEW_NAMES.get(name, name)
    if value.strip() in _CLASSES.get(new_name, ()):
        return
    for pattern, advice in _NOT_BUILT.items():
        if re.fullmatch(pattern, f"{new_name}={value.strip()}", re.DOTALL):
            if new_name in _CLASSES:
                advice = (
                    f"There is no Java here. The class that is built is {_CLASSES[new_name][0]}."
                )
            raise ConfigError(f"Hadoop's {name}={value} is not built. {advice}")
    if name.startswith("stream.") and not is_acted_on(name) and not _HARMLESS.fullmatch(name):
        warn(f"{name} does nothing, here as on Hadoop.{suggest(name, _STREAM_PROPERTIES)}")


def timeout(properties: Mapping[str, str]) -> float:
    """Return task_timeout, in seconds."""
    return _number(properties, _TIMEOUT, default=600_000) / 1000


def least_split(properties: Mapping[str, str]) -> int:
    return _number(properties, _LEAST_SPLIT)


def is_acted_on(name: str) -> bool:
    """Tell whether a property means something to us.  Any other may hold a secret."""
    ours = {REDUCERS, _SORT_OPTIONS, _PARTITION_OPTIONS, _PARTITION_FIELDS, _COMPRESS}
    ours |= {_TIMEOUT, _LEAST_SPLIT}
    ours |= {_KEY_SEPARATOR, _OUTPUT_SEPARATOR, *_STREAM_PROPERTIES, *_CLASSES}
    return NEW_NAMES.get(name, name) in ours


def habits_of(properties: Mapping[str, str], variables: Mapping[str, str], regions: int) -> Habits:
    """`properties` has the new names."""
    habits = Habits(
        separates_bare_keys=True,
        from_mapper=_fields(properties, Phase.MAP),
        to_reducer=_separator(properties, "stream.reduce.input.field.separator"),
        from_reducer=_fields(properties, Phase.REDUCE),
        in_output=_separator(properties, _OUTPUT_SEPARATOR),
        may_exit_with_any_status=properties.get(_STATUS_COUNTS, "").strip().lower() == "false",
        any_error_line_is_progress=True,
        reducer_runs_with_no_input=True,
        properties={**properties, REDUCERS: str(regions)},
        variables=variables,
    )
    # Without its class, a comparator's or a partitioner's options do nothing, as on Hadoop.
    if _COMPARATOR in properties:
        order = KeyFields.parse(properties.get(_SORT_OPTIONS, ""), _key_separator(properties))
        if order.stretches:
            habits = habits._replace(rank=order.rank)
    if regions > 1 and properties.get(PARTITIONER, "").strip() == _BY_FIELDS:
        return habits._replace(hash=_partition_fields(properties).hash)
    if regions > 1:
        return habits._replace(hash=text_hash)
    return habits


def _partition_fields(properties: Mapping[str, str]) -> KeyFields:
    separator = _key_separator(properties)
    if _PARTITION_FIELDS not in properties:
        return KeyFields.parse(properties.get(_PARTITION_OPTIONS, ""), separator)
    count = _number(properties, _PARTITION_FIELDS)
    if count < 1:
        return KeyFields(separator, stretches=())
    return KeyFields(separator, (Stretch(last_field=count),))


def _key_separator(properties: Mapping[str, str]) -> bytes:
    separator = _separator(properties, _KEY_SEPARATOR)
    if len(separator) > 1 and separator != b"\\t":  # which is a common slip, and is in no key
        raise ConfigError(
            f"{_KEY_SEPARATOR} must be one ASCII character. With a longer one, Hadoop takes the "
            "wrong bytes for each field after the first, and that is not built."
        )
    return separator


def _fields(properties: Mapping[str, str], phase: Phase) -> Fields:
    separator = _separator(properties, f"stream.{phase}.output.field.separator")
    count = _number(properties, f"stream.num.{phase}.output.key.fields")
    return Fields(separator, max(count, 1))


def _separator(properties: Mapping[str, str], name: str) -> bytes:
    separator = properties.get(name, "\t")
    is_missing = not separator and name != _OUTPUT_SEPARATOR  # which may be left empty
    if is_missing or "\n" in separator:
        raise ConfigError(
            f"{name} needs a character. For a tab, which is the default, leave it out."
        )
    return separator.encode("utf-8", "surrogateescape")


def _number(properties: Mapping[str, str], name: str, default: int = 1) -> int:
    try:
        return int(properties.get(name, default))
    except ValueError:
        raise ConfigError(f"{name} must be a whole number, not {properties[name]!r}.") from None


def task_properties(phase: Phase, task: int, map_tasks: int) -> dict[str, str]:
    """Return what Hadoop tells a command about its task."""
    task_name = f"local_0001_{phase.value[0]}_{task:06d}"
    return {
        "mapreduce.job.id": "job_local_0001",
        "mapreduce.job.maps": str(map_tasks),
        "mapreduce.task.id": f"task_{task_name}",
        "mapreduce.task.attempt.id": f"attempt_{task_name}_0",
        "mapreduce.task.ismap": "true" if phase is Phase.MAP else "false",
        "mapreduce.task.partition": str(task),
    }


def input_properties(path: str, start: int, length: int) -> dict[str, str]:
    """Return what Hadoop tells a mapper about its input."""
    return {
        "mapreduce.map.input.file": f"file:{path}",
        "mapreduce.map.input.start": str(start),
        "mapreduce.map.input.length": str(length),
    }


def as_variables(properties: Mapping[str, str]) -> dict[str, str]:
    """Each property becomes a variable under its new name and its old, with _ for each dot."""
    named = dict(properties)
    for old, new in NEW_NAMES.items():
        if new in properties:
            named[old] = properties[new]
    return {re.sub("[^0-9A-Za-z]", "_", name): value for name, value in named.items()}


def split_command(text: str) -> list[str]:
    """Split a command as Hadoop does: at spaces, and at each quote.  A backslash is plain."""
    words = re.findall(r"""'([^']*)'?|"([^"]*)"?|([^ '"]+)""", text)
    return [word for word in map("".join, words) if word]
