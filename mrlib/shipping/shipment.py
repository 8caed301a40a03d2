"""Getting the user's program into a worker: the `code` field of our master's `job`.

    master   Shipment.of()   pickles the application and its variables, and lists what they need
    worker   load()          imports the user's modules, hands over the master's variables,
                             and unpickles the application
             start()         makes one task's methods from it

Values may be large or secret, so they wait in a file in the private work folder.

A server loads a shipment once, however many of the job's tasks it runs.  So the user's
modules, the script, the parameters' values and the globals of functions that came by
value all last from task to task.  Only the instances of Mapper and Reducer are new.
"""

import atexit
import os
import pickle
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO, Any, NamedTuple

from mrlib import ROOT
from mrlib.application import loading
from mrlib.application.inspecting import file_of, look_up
from mrlib.application.methods import Application, AtHand, Methods, TaskContext
from mrlib.application.pins import Pins
from mrlib.base.errors import ApplicationError, MapReduceError, format_error, is_users
from mrlib.base.names import SCRIPT, last_name
from mrlib.base.records import Phase
from mrlib.shipping import script, variables
from mrlib.shipping.generators import Copied
from mrlib.shipping.interpreter import Interpreter
from mrlib.shipping.packing import ClassName, Extras, Packer, shape_of
from mrlib.shipping.reach import Reach, Variable
from mrlib.shipping.script import Script
from mrlib.shipping.variables import Group


class Shipment(NamedTuple):
    """A pickled application, with what a worker needs in order to unpickle it."""

    file: str  # of pickles: each group's values, then the application, then the Interpreter
    groups: list[Group]
    application_offset: int
    interpreter_offset: int
    script: str | None  # the running script's file
    imported: list[str]  # the modules whose classes or variables it uses, such as `__main__`
    package: str | None  # the script's, under `python -m`
    modules: dict[str, str]  # the files of the user's other modules, by name
    imports: list[str]  # every module that the pickles name, or that their functions import
    classes: dict[ClassName, set[str]]  # the shape of each of the user's classes
    path: list[str]  # the master's sys.path
    argv: list[str]  # and its sys.argv
    programs: list[str]  # the files that its commands name
    pins: str = ""  # the folder for pins.py's copies
    files: dict[str, bytes] | None = None  # the user's files, for a worker on another machine

    # The master's half.

    @classmethod
    def of(cls, at_hand: AtHand, mappers: Reach, reducers: Reach, path: str) -> "Shipment":
        """Write the file, at `path`."""
        imported = mappers.imported | reducers.imported
        found = {}
        for reach in mappers, reducers:
            for variable, each in reach.variables.items():
                if variable.module in imported and reach.is_used(variable):
                    found[variable] = each
        # A function that goes by value may share such an object with an imported module.
        shared = {}
        for variable, (value, summary) in found.items():
            if id(value) in summary.changeable and not callable(value):
                shared[id(value)] = variable

        packer = Packer(imported)
        with open(path, "wb") as file:
            groups = []
            for group in variables.groups_of(found):
                values = [found[variable].value for variable in group.variables]
                groups.append(_packed(group, values, packer, file))
            application_offset = file.tell()
            packer.pack_application(file, at_hand, shared)
            interpreter_offset = file.tell()
            pickle.dump(Interpreter.now(), file)
        return cls(
            file=path,
            groups=groups,
            application_offset=application_offset,
            interpreter_offset=interpreter_offset,
            script=file_of("__main__"),
            imported=sorted({*imported, *(module for module, _ in packer.classes)}),
            package=getattr(sys.modules["__main__"], "__package__", None),
            modules=packer.modules,
            imports=sorted(packer.imports),
            classes=packer.classes,
            path=[os.path.abspath(folder) for folder in sys.path],
            argv=sys.argv,
            programs=_programs_of(at_hand.application),
        )

    def for_a_cluster(self, names: set[str]) -> "Shipment":
        """Add the user's files, and those environment variables that the code names."""
        from mrlib.shipping.bundles import names_at_the_top

        files = {}
        for name, path in self._files_needed().items():
            module = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            is_imported = path not in self.programs
            if path == self.script:
                module, is_imported = SCRIPT, "__main__" in self.imported
            if is_imported:  # Its workers cannot pin it, so the master must.
                files[name] = Pins(self.pins).source(module, path)
                names |= names_at_the_top(files[name])
            else:
                files[name] = Path(path).read_bytes()
        if not names & {"environ", "getenv"}:
            names = set()
        with open(self.file, "r+b") as file:
            file.seek(self.interpreter_offset)
            pickle.dump(Interpreter.now(["TZ", *filter(str.isidentifier, names)]), file)
        return self._replace(files=files)

    def _files_needed(self) -> dict[str, str]:
        from mrlib.shipping.bundles import files_needed

        files, modules = list(self.modules.values()), list(self.imports)
        if self.package:  # The script goes inside its package, for its relative imports.
            modules.append(self.package)
        elif self.script and is_users(self.script):
            files.insert(0, self.script)
        folders = [folder for folder in self.path if is_users(os.path.join(folder, "any.py"))]
        return files_needed(files + self.programs, modules, [*folders, os.getcwd()])

    # The worker's half.

    def start(self, context: TaskContext) -> Methods:
        """Return the methods for one task.  Only a server's first task loads anything."""
        global _held
        if _held is None or _held.shipment != self:
            _held = self._take_in(context)
        for generator in _held.generators:
            generator.seed_for(f"{context.phase} {context.task}")
        params = {**context.params, **_held.params}
        return _held.application.start(context._replace(params=params, sent=_held.sent))

    def _take_in(self, context: TaskContext) -> "_Held":
        """Make the shipment ready for use, in this process and in any that it starts."""
        local, sent = self, ""
        if self.files is not None:
            import tempfile

            from mrlib.shipping.bundles import unpack

            sent = tempfile.mkdtemp()  # in a folder that the Dask worker removes
            unpack(self.files, sent)
            local = self._moved_to(sent)
        # The user's Pool may outlive this task, so the folder for its children does too.
        script.provide(local, _until_exit.enter_context(context.scratch.new_folder()))
        (application, params), generators = local.load()
        return _Held(self, application, params, generators, sent)

    def _moved_to(self, folder: str) -> "Shipment":
        """Return a shipment that looks for its files in a folder, and nowhere else."""
        modules = {}
        for name, file in self.modules.items():
            moved = os.path.join(folder, last_name(file))
            if os.path.isfile(moved):  # A package is not, and is imported in the usual way.
                modules[name] = moved
        script = None
        if self.script:
            packages = self.package.split(".") if self.package else []
            script = os.path.join(folder, *packages, last_name(self.script))
        return self._replace(
            script=script, modules=modules, path=[folder, ROOT], pins="", files=None
        )

    def load(self) -> tuple[AtHand, list[Copied]]:
        """Make this process like the master's.  Return the application, and copied generators."""
        sys.path[:] = dict.fromkeys([*self.path, *sys.path])  # each folder once
        sys.argv[:] = self.argv
        pins = Pins(self.pins)
        _until_exit.enter_context(pins.installed())
        script = Script(self.script, self.package, pins)
        script.install()
        generators: list[Copied] = []
        with open(self.file, "rb") as file:
            file.seek(self.interpreter_offset)
            interpreter: Interpreter = pickle.load(file)
            interpreter.apply()
            self._import(script, pins)
            interpreter.apply()  # again, since the main block may have overruled the import
            self._check_classes()
            unpack = partial(_unpack, file, generators)
            variables.hand_over(self.groups, unpack)
            return unpack(self.application_offset), generators

    def _import(self, script: Script, pins: Pins) -> None:
        folder = os.getcwd()
        try:
            with loading.importing():
                for name, path in self.modules.items():
                    if name not in sys.modules:
                        loading.import_file(name, path, pins)
                if "__main__" in self.imported:
                    script.run()
                for name in self.imported:
                    if name not in sys.modules:
                        import_module(name)
        except loading.LaunchReached:
            raise MapReduceError(loading.unguarded("a module of the application")) from None
        except MapReduceError:
            raise
        except Exception as error:
            raise ApplicationError(
                f"A worker failed as it imported your program:\n{format_error(error)}\n"
                f"Each worker runs the top level again, in {folder}. Put what should be done "
                'only once, such as os.chdir(), under `if __name__ == "__main__":`.'
            ) from error
        os.chdir(folder)

    def _check_classes(self) -> None:
        """Refuse a class that has the name of the master's, but is another."""
        for (module_name, name), shape in self.classes.items():
            module = sys.modules[module_name]
            found = look_up(module_name, name)
            # A method that the master has added is handed over, as any variable is.
            if not isinstance(found, type) or not shape_of(found) <= shape:
                raise MapReduceError(
                    f"A worker imported {module.__file__} and did not find this class {name} "
                    "there. Was the file edited after the program started? Otherwise, define the "
                    "class once, at the top level: above the first job that the file launches, "
                    'and outside `if __name__ == "__main__":`.'
                )


def _packed(group: Group, values: list[Any], packer: Packer, file: IO[bytes]) -> Group:
    """A group that cannot be pickled does no harm, if the workers' own values are the same."""
    offset = file.tell()
    try:
        packer.pack_variables(file, values)
    except OSError:
        raise
    except Exception as error:
        return group._replace(problem=str(error))
    return group._replace(offset=offset)


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: tuple[str, str]) -> Any:
        return variables.value_of(Variable(*name))


def _unpack(file: IO[bytes], generators: list[Copied], offset: int) -> Any:
    """Return the value that is pickled at an offset, and add to the list of generators."""
    file.seek(offset)
    unpickler = _Unpickler(file)
    with loading.importing():
        value = unpickler.load()
    extras: Extras = unpickler.load()
    generators += extras.generators
    # These came by value.  From here they go by name: in a pair, or to a Pool.
    for name, item in extras.by_value.items():
        setattr(sys.modules["__main__"], name, item)
    return value


def _programs_of(application: Application) -> list[str]:
    """Return the files that an application's commands name.  Python code has none."""
    programs = []
    for phase in Phase:
        for part in application.code(phase):
            programs += [file for file, _ in getattr(part, "checksums", ())]
    return programs


class _Held(NamedTuple):
    """The shipment that this process has loaded, and what came out of it."""

    shipment: Shipment
    application: Application
    params: Mapping[str, Any]
    generators: list[Copied]
    sent: str  # on a cluster, the folder that its files were unpacked in


# Loading changes sys.path and sys.modules, which belong to the whole process.  So do these.
_held: _Held | None = None
_until_exit = ExitStack()
atexit.register(_until_exit.close)
