"""What stands for the user's running script in a worker.

Pickle knows a class or a function by its module's name, and the script's is `__main__`.
A worker has another main program, so it makes two modules to answer for the script:

    __mapreduce_main__   the script, imported under a name that does not pass its main guard
    __main__             what came by value; for any other name, it asks the first

Importing a script repeats all that its top level does.  So that is put off until a
name in it is needed, which a job of plain functions may never do.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from mrlib.application import loading
from mrlib.application.pins import Pins
from mrlib.base.names import SCRIPT


class Script:
    """The script's file, and the module that it will run in.  A notebook has no file."""

    def __init__(self, path: str | None, package: str | None, pins: Pins) -> None:
        self._path = path
        self._package = package
        self._pins = pins
        self.module = ModuleType(SCRIPT)
        # Python calls a module's __getattr__ for any name that the module lacks.
        vars(self.module)["__getattr__"] = self._run_and_get

    def install(self) -> None:
        """Put both modules in sys.modules."""
        main = _Main(self.module)
        sys.modules[SCRIPT] = self.module
        sys.modules["__main__"] = main

    def run(self) -> None:
        """Import the script, unless that has been done."""
        variables = vars(self.module)
        if self._path and variables.get("__getattr__") == self._run_and_get:
            del variables["__getattr__"]
            variables.update(__file__=self._path, __package__=self._package)
            with self._pins.around_import("__main__"):
                loading.execute(self.module, self._path, self._pins)

    def _run_and_get(self, name: str) -> Any:
        # Many tools ask every module for names such as __file__.  That is no need to run it.
        if name.startswith("__") or not self._path:
            raise AttributeError(name)
        self.run()
        return getattr(self.module, name)


class _Main(ModuleType):
    """A worker's `__main__`.

    It is not the script's own module, because a function may be here twice: once by value,
    and once from the import.  Pickle must find each under the name that it bears.
    """

    def __init__(self, script: ModuleType) -> None:
        super().__init__("__main__")
        self.__script = script
        self.__replaced = sys.modules["__main__"]  # kept alive, since its code is still running
        # multiprocessing starts a child by running the module that this names.  See children.py.
        self.__spec__ = ModuleSpec(SCRIPT, loader=None)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__script, name)

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        """Whoever asks for vars() of `__main__` wants the script's variables."""
        return vars(self.__script)
