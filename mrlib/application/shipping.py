"""Getting the user's code into a worker: the `code` field of our master's `job`."""

import io
import os
import pickle
import sys
from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

from mrlib import ROOT
from mrlib.application import drift, loading
from mrlib.application.inspecting import file_of, look_up
from mrlib.application.methods import Application, Methods, TaskContext
from mrlib.application.packing import method_lines, pack
from mrlib.application.pins import Pins
from mrlib.base.errors import MapReduceError
from mrlib.base.names import SCRIPT, last_name
from mrlib.base.options import PHASES
from mrlib.base.tracebacks import is_users


class Shipment(NamedTuple):
    """A pickled application, with what a worker needs in order to unpickle it."""

    payload: bytes
    script: str | None  # the running script's file, imported only if a class in it is needed
    package: str | None  # the script's, under `python -m`
    modules: dict[str, str]  # the files of the user's other modules, by name
    imports: list[str]  # every module that the payload names, or that its functions import
    classes: dict[tuple[str, str], list[int]]  # where each of the user's classes has its methods
    path: list[str]
    argv: list[str]
    variables: dict[drift.Variable, str]  # the master's digests
    programs: list[str]  # the files that its commands name
    pins: str = ""  # the folder for them
    files: dict[str, bytes] | None = None  # for a worker on another machine

    @classmethod
    def of(
        cls,
        application: Application,
        params: Mapping[str, Any],
        variables: dict[drift.Variable, str],
    ) -> "Shipment":
        payload, packer = pack(application, params)
        parts = [part for phase in PHASES for part in application.code(phase)]
        return cls(
            payload,
            file_of("__main__"),
            getattr(sys.modules["__main__"], "__package__", None),
            packer.modules,
            sorted(packer.imports),
            packer.classes,
            [os.path.abspath(folder) for folder in sys.path],
            sys.argv,
            variables,
            [file for part in parts for file, _ in getattr(part, "checksums", ())],
        )

    def sources(self, everything: bool) -> dict[str, str]:
        """Return the user's files that a worker imports or, with `everything`, may need."""
        from mrlib.application.bundles import files_needed

        with_script = everything or any(module == "__main__" for module, _ in self.classes)
        files = [self.script] if self.script and with_script else []
        files += self.modules.values()
        folders = [folder for folder in self.path if is_users(os.path.join(folder, "x"))]
        files = [*filter(is_users, files), *(self.programs if everything else ())]
        return files_needed(files, self.imports, [*folders, os.getcwd()])

    # The worker's half.

    def start(self, context: TaskContext) -> Methods:
        if self.files is not None:
            import tempfile

            from mrlib.application.bundles import unpack

            folder = tempfile.mkdtemp()  # in one that the Dask worker removes
            unpack(self.files, folder)
            return self._moved_to(folder).start(context._replace(sent=folder))

        sys.path[:] = dict.fromkeys([*self.path, *sys.path])
        sys.argv[:] = self.argv
        pins = Pins(self.pins)
        context.scratch.enter_context(pins.installed())
        script = self._install_script(pins)
        try:
            with loading.importing():
                for name, path in self.modules.items():
                    if name not in sys.modules:
                        loading.import_file(name, path, pins)
                self._check_classes()
                unpickler = pickle.Unpickler(io.BytesIO(self.payload))
                application, params = unpickler.load()
        except loading.LaunchReached:
            raise MapReduceError(loading.unguarded("a module of the application")) from None
        for cls in unpickler.load():  # they came by value; their instances will go by name
            setattr(script, cls.__name__, cls)
        context.scratch.enter_context(drift.watching(self.variables, context.notes))
        methods: Methods = application.start(context._replace(params={**context.params, **params}))
        return methods

    def _moved_to(self, folder: str) -> "Shipment":
        """Return a shipment that looks for its files in a folder, and nowhere else."""

        def moved(file: str) -> str:
            return os.path.join(folder, last_name(file))

        modules = {name: moved(file) for name, file in self.modules.items()}
        modules = {name: file for name, file in modules.items() if os.path.isfile(file)}
        script = self.script and moved(self.script)
        return self._replace(
            script=script, modules=modules, path=[folder, ROOT], pins="", files=None
        )

    def _install_script(self, pins: Pins) -> ModuleType:
        """Stand in for `__main__` with a module that runs the script when it is first needed."""
        module = ModuleType(SCRIPT)

        def load(name: str) -> Any:
            if name.startswith("__") or not self.script:
                raise AttributeError(name)
            del vars(module)["__getattr__"]
            vars(module).update(__file__=self.script, __package__=self.package)
            loading.execute(module, self.script, pins)
            return getattr(module, name)

        vars(module).update(__getattr__=load, __worker__=sys.modules["__main__"])
        sys.modules["__main__"] = sys.modules[SCRIPT] = module
        return module

    def _check_classes(self) -> None:
        for (module, name), lines in self.classes.items():
            top, *rest = name.split(".")
            owner = sys.modules.get(module) or import_module(module)
            if module == "__main__" and "__getattr__" in vars(owner):
                try:
                    getattr(owner, top)
                except AttributeError as error:
                    if error.name != top or error.obj is not owner:
                        raise  # the script's own mistake
            found = look_up(module, name)
            if found is None or method_lines(found) != lines:
                raise MapReduceError(
                    f"A worker imported {owner.__file__} and did not find this class {name} "
                    "there. Was the file edited after the program started? Otherwise, define the "
                    "class once, at the top level: above the first job that the file launches, "
                    'and outside `if __name__ == "__main__":`.'
                )
