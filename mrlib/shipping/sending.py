"""The master's half of a shipment: writing its file.  shipment.py has the worker's.

The file is a row of pickles:

    each named parcel | the application | each unnamed parcel | the Contents
"""

import os
import pickle
import sys
from pathlib import Path

from mrlib.application.inspecting import file_of, look_up
from mrlib.application.methods import Application, AtHand
from mrlib.application.pins import Pins
from mrlib.base.kinds import Phase
from mrlib.base.names import SCRIPT
from mrlib.base.owners import is_users
from mrlib.shipping import arrays, generators
from mrlib.shipping.bundles import files_needed, users_folders
from mrlib.shipping.contents import Contents
from mrlib.shipping.generators import Seeds
from mrlib.shipping.interpreter import Interpreter
from mrlib.shipping.logs import Logging
from mrlib.shipping.lookups import environment_named
from mrlib.shipping.packing import READING_ANNOTATIONS, Packer
from mrlib.shipping.scope import Scope
from mrlib.shipping.shipment import Shipment
from mrlib.shipping.wrapping import ParcelMaker


def _named_hidden_generators(scope: Scope) -> list[tuple[str, str]]:
    named = []
    for module, name in generators.HIDDEN:
        is_named = any(reach.names_the_generator_in(module) for reach in scope.reaches.values())
        if is_named and module in sys.modules:
            named.append((module, name))
    return named


def _hidden_seeds(scope: Scope, seeds: Seeds) -> dict[tuple[str, str], str]:
    """Even one that the job does not name gets a seed, since a library may draw from it."""
    named = _named_hidden_generators(scope)
    hidden_seeds = {}
    for home in generators.HIDDEN:
        if generator := look_up(*home):
            hidden_seeds[home] = seeds.of(generator, is_named=home in named)
    return hidden_seeds


def _environment_for_a_cluster(scope: Scope) -> dict[str, str | None]:
    """Return the variables that the code names.  One that is not set here is not set there."""
    strings = {"TZ"}
    if (scope.names | scope.program.top_level.mentioned) & {"environ", "getenv"}:
        strings |= scope.program.top_level.strings
        for phase in Phase:
            strings |= scope.strings(phase)
    unset = dict.fromkeys(filter(str.isidentifier, strings))
    return {**unset, **environment_named(strings)}


def _programs_of(application: Application) -> list[str]:
    """Return the files that an application's commands name.  Python code has none."""
    programs = []
    for phase in Phase:
        for part in application.code(phase):
            programs += [file for file, _ in getattr(part, "checksums", ())]  # of a Command
    return programs


def make_shipment(at_hand: AtHand, scope: Scope, path: str, is_for_a_cluster: bool) -> Shipment:
    """Write the file, at `path`."""
    scope.refuse_a_hash_that_would_differ()
    seeds = Seeds()
    packer = Packer(scope.imported, seeds, bool(scope.names & READING_ANNOTATIONS))
    for module in scope.imported:
        packer.note_module(module)
    packer.windows = arrays.windows_among(scope.values())
    interpreter = Interpreter.now()
    if is_for_a_cluster:
        interpreter = interpreter._replace(environment=_environment_for_a_cluster(scope))

    with open(path, "wb") as file:
        maker = ParcelMaker(file, packer, scope.program, seeds)
        parcels = maker.named(scope.named, scope.assigned)
        application_offset = file.tell()
        packer.pack_application(file, at_hand, maker.shared)
        for variable, value in scope.unnamed.items():
            parcels.append(maker.unnamed(variable, value))
        hidden_seeds = _hidden_seeds(scope, seeds)
        contents_offset = file.tell()
        contents = Contents(
            parcels, application_offset, interpreter, Logging.now(), hidden_seeds, set(sys.modules)
        )
        pickle.dump(contents, file)

    imported = scope.imported | {module for module, _ in packer.classes}
    imported.update(module for module, _ in _named_hidden_generators(scope))
    return Shipment(
        file=path,
        contents_offset=contents_offset,
        script=file_of("__main__"),
        imported=sorted(imported),
        package=getattr(sys.modules["__main__"], "__package__", None),
        modules=packer.modules,
        imports=sorted(packer.imports),
        classes=packer.classes,
        path=[os.path.abspath(folder) for folder in sys.path],
        argv=sys.argv,
        programs=_programs_of(at_hand.application),
    )


def with_its_files(shipment: Shipment) -> Shipment:
    """Add the user's files, for a cluster."""
    files = {}
    for name, path in _files_needed(shipment).items():
        module = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        is_imported = path not in shipment.programs
        if path == shipment.script:
            module, is_imported = SCRIPT, "__main__" in shipment.imported
        if is_imported:  # Its workers cannot pin it, so the master must.
            files[name] = Pins(shipment.pins).source(module, path)
        else:
            files[name] = Path(path).read_bytes()
    return shipment._replace(files=files)


def _files_needed(shipment: Shipment) -> dict[str, str]:
    files, modules = list(shipment.modules.values()), list(shipment.imports)
    if shipment.package:  # The script goes inside its package, for its relative imports.
        modules.append(shipment.package)
    elif shipment.script and is_users(shipment.script):
        files.insert(0, shipment.script)
    folders = users_folders(shipment.path)
    return files_needed(files + shipment.programs, modules, [*folders, os.getcwd()])
