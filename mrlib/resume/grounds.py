"""The grounds of a phase's results: all that they depend on, apart from input and source.

Each is a digest, under the words that a warning would use for it.  None stands for something
that cannot be compared, and differences() never takes it for the same.
"""

import inspect
import os
import pickle
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mrlib.application.inspecting import LRU_CACHE
from mrlib.application.methods import Application
from mrlib.base.options import TABLE, For, Options
from mrlib.base.records import InputFormat, Phase
from mrlib.input.documents import checksum_of
from mrlib.input.splits import Split
from mrlib.shipping import generators
from mrlib.shipping.digests import digest
from mrlib.shipping.interpreter import Interpreter
from mrlib.shipping.reach import Reach

Digests = dict[str, str | None]


@dataclass
class Grounds:
    job: Digests  # its options, parameters and side files
    code: Digests  # the values that its code can reach, and its commands' files


def differences(before: Digests, now: Digests) -> list[str]:
    """Say what is not known to be the same.  What has surely changed comes first."""
    changed, unknown = [], []
    for name in now | before:
        if now.get(name, "") is None or before.get(name, "") is None:
            unknown.append(f"{name} cannot be compared")
        elif now.get(name) != before.get(name):
            changed.append(f"{name} has changed")
    return changed + unknown


def of_the_job(
    phase: Phase,
    application: Application,
    options: Options,
    params: Mapping[str, Any],
    side_files: Mapping[str, str],
) -> Digests:
    # If a map task must run again, so must the reducers.  So they need only what is theirs alone.
    if phase is Phase.REDUCE:
        return {"the option output_format": str(options.output_format)}
    digests: Digests = {"the version of Python": sys.version}
    interpreter = Interpreter.now()
    digests["the decimal context"] = repr(interpreter.decimal_context)
    digests["the locale"] = digest(interpreter.locales)
    digests["TZ"] = os.environ.get("TZ", "")
    digests["Python's flag -O or -X utf8"] = f"{sys.flags.optimize} {sys.flags.utf8_mode}"
    for name, value in _options_of_mappers(options, application).items():
        digests[f"the option {name}"] = repr(value)
    for name, path in side_files.items():
        digests[f"the side file {name}"] = str(checksum_of(path))
    for name, value in params.items():
        digests[f"the parameter {name}"] = digest(value)
    return digests


def _options_of_mappers(options: Options, application: Application) -> dict[str, Any]:
    values = {name: getattr(options, name) for name in TABLE if TABLE[name].user is For.READING}
    values["storage"] = options.storage
    values["reuse_workers"] = options.reuse_workers
    values["reducers"] = options.regions
    values["N or map_tasks"] = options.tasks(Phase.MAP)
    if options.input_format == InputFormat.CHUNKS:  # Skipping makes each chunk a single line.
        values["skip_bad_records"] = bool(options.skip_bad_records)
    if application.defines("combine"):  # which is called whenever the memory is full
        values["memory_mb"] = float(options.memory_mb)
    if not options.regions:  # The mappers write the parts.
        values["output_format"] = options.output_format
    return values


def of_the_values(reach: Reach) -> Digests:
    reach.widen_if_it_lost_track()
    digests: Digests = {}
    for name, each in reach.digests.items():
        digests[name] = None if None in each else digest(each)
    return digests


def of_the_import(reach: Reach) -> Digests:
    """With engine=inline, the import was the master's, and nobody saw which files it read.

    Most of what it read is in the variables.  The rest is in a cache, or in a seed.
    """
    digests: Digests = {}
    uses_random = "random" in reach.names
    for variable, (value, _) in reach.variables.items():
        if isinstance(value, LRU_CACHE) and value.cache_info().currsize:
            digests[f"the cache of {variable}"] = None
        if inspect.isroutine(value) and generators.home_of(getattr(value, "__self__", None)):
            uses_random = True
    if uses_random:
        digests["the seed of random"] = digest(pickle.dumps(generators.hidden_ones()))
    return digests


def of_a_split(split: Split, options: Options) -> str:
    """A piece has the checksums of its bytes, so this covers the input's contents."""
    is_told_the_path = options.input_format == InputFormat.PATH or options.is_streaming
    structs = []
    for piece in split:
        struct = piece.to_struct()
        struct["name"] = piece.document.name
        if piece.document.is_typed or not is_told_the_path:  # so the file may have been moved
            del struct["file"]
        structs.append(struct)
    return digest(structs) or os.urandom(8).hex()
