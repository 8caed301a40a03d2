"""Importing the program's files in a worker, which does again all that their top level did.

The main block may have overruled any of that since.  So an import is followed by undoing it:

    os.environ["MODE"] = "default"      # A worker does this again...
    if __name__ == "__main__":
        os.environ["MODE"] = "chosen"   # ...but its tasks must see this.

Nearly all files are imported before the task.  One is *late* if the task imports it by a computed
name, or if only the job ever imports it.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext

from mrlib.shipping import guard
from mrlib.shipping.contents import Contents
from mrlib.shipping.generators import Streams
from mrlib.shipping.interpreter import Interpreter
from mrlib.shipping.logs import Send
from mrlib.shipping.variables import Receiver


class Importer:
    """What a worker puts around its imports of the user's files."""

    def __init__(
        self, contents: Contents, send_log: Send | None, receiver: Receiver, streams: Streams
    ) -> None:
        self._contents = contents
        self._send_log = send_log
        self._receiver = receiver
        self._streams = streams
        self._is_importing = False

    @contextmanager
    def early(self) -> Iterator[None]:
        """Put this around the imports that come before the task."""
        self._contents.interpreter.apply()
        with guard.importing(), self._repeating(self._contents.interpreter):
            yield

    @contextmanager
    def late(self, module: str) -> Iterator[None]:
        """Put this around any later one."""
        # If the program never imported it, then what its top level sets is meant for the job.
        is_repeated = module in self._contents.programs_modules and not self._is_importing
        settings = self._keeping_the_tasks_settings() if is_repeated else nullcontext()
        with guard.importing(), self._streams.undisturbed(), settings:
            yield
        self._hand_over(module)

    def _hand_over(self, module: str) -> None:
        self._receiver.take_those_of([module])
        self._streams.add_the_hidden()
        guard.arrange_the_exit([module], self._receiver.give_back)

    @contextmanager
    def _keeping_the_tasks_settings(self) -> Iterator[None]:
        """They may not be the program's any more, since a before_ hook can change them."""
        now = Interpreter.now()._replace(environment=self._contents.interpreter.environment)
        with self._repeating(now):
            yield
        now.apply_strictness()

    @contextmanager
    def _repeating(self, interpreter: Interpreter) -> Iterator[None]:
        logging = self._contents.logging
        folder = os.getcwd()
        inherited = dict(os.environ)
        self._is_importing = True
        try:
            with ExitStack() as stack:
                if logging and self._send_log:
                    stack.enter_context(logging.around_the_import(self._send_log))
                yield
        finally:
            self._is_importing = False
        os.chdir(folder)
        if not interpreter.is_for_a_cluster:  # There, an import may have to set its own.
            _set_the_environment(inherited)
        interpreter.apply()


def _set_the_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    for name, value in variables.items() - os.environ.items():
        os.environ[name] = value
