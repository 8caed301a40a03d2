"""Getting the user's program into a worker: the `code` field of our master's `job`.

    master   sending.py      pickles the application and its variables, and lists what they need
    worker   load()          imports the user's modules, hands over the master's variables,
                             and unpickles the application
             start()         makes one task's methods from it

Values may be large or secret, so they wait in a file in the private work folder.

A server loads a shipment once, even if reuse_workers gives it many tasks.  Then the user's
modules, the script, the parameters' values and the globals of functions that came by
value all last from task to task.  Only the instances of Mapper and Reducer are new.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from mrlib import ROOT
from mrlib.application import audit, loading
from mrlib.application.inspecting import look_up
from mrlib.application.methods import AtHand, Methods, TaskContext
from mrlib.application.pins import Pins
from mrlib.base.errors import ApplicationError, MapReduceError
from mrlib.base.names import last_name
from mrlib.base.tracebacks import format_error
from mrlib.shipping import children, guard, stand_ins
from mrlib.shipping.contents import Contents
from mrlib.shipping.generators import Streams
from mrlib.shipping.imports import Importer
from mrlib.shipping.logs import Send
from mrlib.shipping.script import Script
from mrlib.shipping.unpacking import ClassName, Unpacker, shape_of
from mrlib.shipping.variables import Receiver


class Shipment(NamedTuple):
    """A pickled application, with what a worker needs in order to unpickle it."""

    file: str  # of pickles: each parcel's values, then the application, then the Contents
    contents_offset: int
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

    def start(self, context: TaskContext, send_log: Send) -> Methods:
        """Return the methods for one task.  Only a server's first task loads anything."""
        global _held
        if _held is None or _held.shipment != self:
            _held = self._take_in(context, send_log)
        context.scratch.callback(stand_ins.raise_any_refusal)
        application, params = _held.at_hand
        context = context._replace(params={**context.params, **params}, sent=_held.sent)

        begin_streams = _held.streams.before_the_hook(f"{context.phase} {context.task}")
        methods = application.start(context)
        return methods._replace(
            before_map=partial(_one_then_the_other, methods.before_map, begin_streams),
            before_reduce=partial(_one_then_the_other, methods.before_reduce, begin_streams),
        )

    def _take_in(self, context: TaskContext, send_log: Send) -> "_Held":
        """Make the shipment ready for use, in this process and in any that it starts."""
        audit.install()  # now, so that the guard knows the folders below for our own
        local, sent = self, ""
        if self.files is not None:
            import tempfile

            sent = tempfile.mkdtemp()  # in a folder that the Dask worker removes
            _write_files(self.files, sent)
            local = self._moved_to(sent)
        # The user's Pool may outlive this task, so the folder for its children does too.
        children.provide(local, guard.until_exit.enter_context(context.scratch.new_folder()))
        at_hand, streams = local.load(send_log)
        return _Held(self, at_hand, streams, sent)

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

    def load(self, send_log: Send | None = None) -> tuple[AtHand, Streams]:
        """Make this process like the master's.  Return the application, and its generators."""
        pins, script = self._prepare_for_imports()
        contents = Contents.read(self.file, self.contents_offset)
        streams = Streams(contents.hidden_seeds)
        unpacker = Unpacker(self.file, streams)
        receiver = Receiver(contents.parcels, unpacker)
        importer = Importer(contents, send_log, receiver, streams)

        # First the import, which makes this process's own variables.
        with importer.early():
            self._import(script, pins)
        self._check_classes()

        # Then the program's variables.  Any module that comes later gets its own as it comes.
        loaded = sys.modules.keys() - {"__main__"}  # which is there even if the script has not run
        receiver.take_those_of(loaded | set(self.imported))
        pins.around_import = importer.late

        # Last the application, since it may refer to those variables.
        at_hand = unpacker.application(contents.application_offset)
        streams.add_the_hidden()
        contents.interpreter.apply_strictness()
        guard.arrange_the_exit(self.imported, receiver.give_back)
        return at_hand, streams

    def _prepare_for_imports(self) -> tuple[Pins, Script]:
        sys.path[:] = dict.fromkeys([*self.path, *sys.path])  # each folder once
        sys.argv[:] = self.argv
        pins = Pins(self.pins)
        guard.until_exit.enter_context(pins.installed())
        script = Script(self.script, self.package, pins)
        script.install()
        return pins, script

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


def _write_files(files: dict[str, bytes], folder: str) -> None:
    for name, data in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        path.chmod(0o700)  # it may be a command


def _one_then_the_other(first: Callable[[], object], second: Callable[[], object]) -> None:
    first()
    second()


class _Held(NamedTuple):
    """The shipment that this process has loaded, and what came out of it."""

    shipment: Shipment
    at_hand: AtHand
    streams: Streams
    sent: str  # on a cluster, the folder that its files were unpacked in


# Loading changes sys.path and sys.modules, which belong to the whole process.  So does this.
_held: _Held | None = None
