"""Getting the user's code into a worker: the `code` field of our master's `job`.

    master   Shipment.of()   pickles the application (packing.py), and lists what it needs
    worker   load()          imports the user's modules, and unpickles the application
             start()         makes one task's methods from it

A server loads a shipment once, however many of the job's tasks it runs.  So the user's
modules, the script, the parameters' values and the globals of functions that came by
value all last from task to task.  Only the instances of Mapper and Reducer are new.
"""

import atexit
import io
import os
import pickle
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from importlib import import_module
from typing import Any, NamedTuple

from mrlib import ROOT
from mrlib.application import children, drift, loading
from mrlib.application.inspecting import file_of, look_up
from mrlib.application.methods import Application, Methods, TaskContext
from mrlib.application.packing import ClassName, method_lines, pack
from mrlib.application.pins import Pins
from mrlib.application.reach import Variable
from mrlib.application.script import Script
from mrlib.base.errors import MapReduceError
from mrlib.base.kinds import Phase
from mrlib.base.names import SCRIPT, last_name
from mrlib.base.tracebacks import is_users


class Shipment(NamedTuple):
    """A pickled application, with what a worker needs in order to unpickle it."""

    payload: bytes
    script: str | None  # the running script's file, imported only if a class in it is needed
    package: str | None  # the script's, under `python -m`
    modules: dict[str, str]  # the files of the user's other modules, by name
    imports: list[str]  # every module that the payload names, or that its functions import
    classes: dict[ClassName, list[int]]  # where each of the user's classes has its methods
    path: list[str]  # the master's sys.path
    argv: list[str]  # and its sys.argv
    variables: dict[Variable, str]  # the master's digests
    programs: list[str]  # the files that its commands name
    pins: str = ""  # the folder for pins.py's copies
    files: dict[str, bytes] | None = None  # the user's files, for a worker on another machine

    # The master's half.

    @classmethod
    def of(
        cls,
        application: Application,
        params: Mapping[str, Any],
        variables: dict[Variable, str],
    ) -> "Shipment":
        payload, packer = pack(application, params)
        return cls(
            payload=payload,
            script=file_of("__main__"),
            package=getattr(sys.modules["__main__"], "__package__", None),
            modules=packer.modules,
            imports=sorted(packer.imports),
            classes=packer.classes,
            path=[os.path.abspath(folder) for folder in sys.path],
            argv=sys.argv,
            variables=variables,
            programs=_programs_of(application),
        )

    def pinned(self, pins: Pins) -> dict[str, bytes]:
        """Pin the files that a worker would import, for one that cannot.  Return their texts."""
        texts = {}
        for name, path in self.sources(everything=False).items():
            module = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            texts[name] = pins.source(SCRIPT if path == self.script else module, path)
        return texts

    def sources(self, everything: bool) -> dict[str, str]:
        """Return the user's files that a worker imports or, with `everything`, may need."""
        from mrlib.application.bundles import files_needed

        files = []
        modules = list(self.imports)
        if self.script and (everything or self._needs_script()):
            if self.package:  # The script goes inside its package, for its relative imports.
                modules.append(self.package)
            else:
                files.append(self.script)
        files += self.modules.values()
        files = [file for file in files if is_users(file)]
        if everything:
            files += self.programs
        folders = [folder for folder in self.path if is_users(os.path.join(folder, "any.py"))]
        return files_needed(files, modules, [*folders, os.getcwd()])

    def _needs_script(self) -> bool:
        return any(module == "__main__" for module, _ in self.classes)

    # The worker's half.

    def start(self, context: TaskContext) -> Methods:
        """Return the methods for one task.  Only a server's first task loads anything."""
        global _held
        if _held is None or _held.shipment != self:
            _held = self._take_in(context)
            context.scratch.enter_context(drift.watching(self.variables, context.notes))
        params = {**context.params, **_held.params}
        return _held.application.start(context._replace(params=params, sent=_held.sent))

    def _take_in(self, context: TaskContext) -> "_Held":
        """Make the shipment ready for use, in this process and in any that it starts."""
        local, sent = self, ""
        if self.files is not None:
            import tempfile

            from mrlib.application.bundles import unpack

            sent = tempfile.mkdtemp()  # in a folder that the Dask worker removes
            unpack(self.files, sent)
            local = self._moved_to(sent)
        # The user's Pool may outlive this task, so the folder for its children does too.
        children.provide(local, _until_exit.enter_context(context.scratch.new_folder()))
        application, params = local.load()
        return _Held(self, application, params, sent)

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

    def load(self) -> tuple[Application, Mapping[str, Any]]:
        """Make this process like the master's, and return the application and its parameters."""
        sys.path[:] = dict.fromkeys([*self.path, *sys.path])  # each folder once
        sys.argv[:] = self.argv
        pins = Pins(self.pins)
        _until_exit.enter_context(pins.installed())
        script = Script(self.script, self.package, pins)
        main = script.install()
        unpickler = pickle.Unpickler(io.BytesIO(self.payload))
        try:
            with loading.importing():
                for name, path in self.modules.items():
                    if name not in sys.modules:
                        loading.import_file(name, path, pins)
                if self._needs_script():
                    script.run()
                self._check_classes()
                application, params = unpickler.load()
        except loading.LaunchReached:
            raise MapReduceError(loading.unguarded("a module of the application")) from None
        # These came by value.  From here they go by name: in a pair, or to a Pool.
        for name, item in unpickler.load().items():
            setattr(main, name, item)
        return application, params

    def _check_classes(self) -> None:
        """Refuse a class that has the name of the master's, but is another."""
        for (module_name, name), lines in self.classes.items():
            module = sys.modules.get(module_name) or import_module(module_name)
            found = look_up(module_name, name)
            if found is None or method_lines(found) != lines:
                raise MapReduceError(
                    f"A worker imported {module.__file__} and did not find this class {name} "
                    "there. Was the file edited after the program started? Otherwise, define the "
                    "class once, at the top level: above the first job that the file launches, "
                    'and outside `if __name__ == "__main__":`.'
                )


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
    sent: str  # on a cluster, the folder that its files were unpacked in


# Loading changes sys.path and sys.modules, which belong to the whole process.  So do these.
_held: _Held | None = None
_until_exit = ExitStack()
atexit.register(_until_exit.close)
