"""The grounds of a phase's results: all that they depend on, apart from input and source.

Each is a digest, under the words that a warning would use for it.  None stands for something
that cannot be compared, and differences() never takes it for the same.
"""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mrlib.application.inspecting import file_of, locate, look_up
from mrlib.application.methods import Application
from mrlib.base.kinds import InputFormat, Phase
from mrlib.base.options import TABLE, For, Options
from mrlib.input.documents import checksum_of
from mrlib.input.splits import Split
from mrlib.resume import outside
from mrlib.resume.outside import Named
from mrlib.shipping import generators
from mrlib.shipping.digests import digest
from mrlib.shipping.interpreter import Interpreter
from mrlib.shipping.parcels import survey
from mrlib.shipping.scope import Scope

Digests = dict[str, str | None]


@dataclass
class Grounds:
    job: Digests  # its options, parameters and side files
    code: Digests = field(default_factory=dict)  # the values that it can reach, or its scripts
    paths: dict[str, Named] = field(default_factory=dict)  # that its code names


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
    digests["what numpy.seterr() has set"] = digest(interpreter.numpy_errors)
    errors = [each for each in interpreter.warning_filters if each.action == "error"]
    digests["the warnings that are errors"] = repr(errors)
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


def add_python(
    grounds: Grounds, scope: Scope, phase: Phase, params: Mapping[str, Any], output: str
) -> None:
    """Add to a phase's grounds what its code depends on."""
    reach = scope.reaches[phase]
    for name, each in reach.digests.items():
        grounds.code[name] = None if None in each else digest(each)
    grounds.code |= _of_the_unnamed(scope, phase)
    grounds.code |= _of_the_seeds(scope, phase)
    for module in sorted(reach.late_imports):  # An import that failed may now succeed.
        if module not in sys.modules and not locate(module):
            grounds.code[f"the module {module}"] = "missing"

    names = {text: f"the file or folder {text}" for text in scope.strings(phase)}
    for name, value in params.items():  # Their values are left out of the job's log.
        if isinstance(value, str | os.PathLike):
            names[str(value)] = f"what the parameter {name} names"
    grounds.code |= outside.environment_digests({*names, *scope.program.top_level.strings})

    sources = {os.path.abspath(file) for file in map(file_of, reach.modules) if file}
    folders = [os.getcwd(), *sorted(set(map(os.path.dirname, sources)))]
    grounds.paths = outside.look_up_paths(names, folders, left_out={output, *sources, *folders})


def _of_the_unnamed(scope: Scope, phase: Phase) -> Digests:
    """Most are not used at all, as a `START = time.time()` that only the main block prints."""
    reach, program = scope.reaches[phase], scope.program
    digests: Digests = {}
    for variable, value in scope.unnamed_by_phase[phase].items():
        exists_in_a_worker = variable.module != "__main__" or program.top_level.assigns(variable)
        is_a_setting = exists_in_a_worker and program.main_block.assigns(variable)
        if is_a_setting or reach.has_lost_track:
            surveyed = survey([value], is_named=False)
            digests[str(variable)] = surveyed.summary.full_digest
            if surveyed.is_cut_short and variable.last_name in program.main_block.mentioned:
                digests[str(variable)] = None
    return digests


def _of_the_seeds(scope: Scope, phase: Phase) -> Digests:
    """A hidden generator with no seed is never the same twice, and any of its numbers will do."""
    digests: Digests = {}
    for module, name in generators.HIDDEN:
        generator = look_up(module, name)
        if hasattr(generator, "_bit_generator"):  # NumPy's forgets its entropy when it is seeded.
            has_a_seed = generator._bit_generator._seed_seq is None
        else:  # Python's cannot tell, so we go by the source.
            is_named = scope.reaches[phase].names_the_generator_in(module)
            has_a_seed = is_named and scope.program.sets_a_seed
        if generator and has_a_seed:
            library = module.removesuffix(".mtrand")
            digests[f"the seed of {library}"] = generators.state_of(generator).hex()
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
