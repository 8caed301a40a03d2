"""Importing the program's files in a worker, which does again all that their top level did.

The main block may have overruled any of that since.  So an import is followed by undoing it:

    os.environ["MODE"] = "default"      # A worker does this again...
    if __name__ == "__main__":
        os.environ["MODE"] = "chosen"   # ...but its tasks must see this.

Most files are imported before the task.  One is *late* if the task turns out to need it, as
when it unpickles an item whose class is there.  That must make no difference to the answer.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

from mrlib.shipping import guard
from mrlib.shipping.generators import Streams
from mrlib.shipping.interpreter import Interpreter
from mrlib.shipping.logs import Logging, Send
from mrlib.shipping.variables import Receiver


class Importer:
    def __init__(
        self,
        interpreter: Interpreter,
        logging: Logging | None,
        send_log: Send | None,
        programs_modules: Collection[str],
        receiver: Receiver,
        streams: Streams,
    ) -> None:
        self._interpreter = interpreter
        self._logging = logging
        self._send_log = send_log
        self._programs_modules = programs_modules
        self._receiver = receiver
        self._streams = streams
        self._is_importing = False

    @contextmanager
    def early(self) -> Iterator[None]:
        """Put this around the imports that come before the task."""
        self._interpreter.apply()
        with self._repeating(self._interpreter):
            yield

    @contextmanager
    def late(self, module: str) -> Iterator[None]:
        """Put this around any later one.  Afterwards, the module gets the program's variables."""
        # If the program never imported it, then nothing is being repeated.
        if module in self._programs_modules and not self._is_importing:
            # The task's hook may have changed the settings, so they go back to what they are now.
            now = Interpreter.now()._replace(environment=self._interpreter.environment)
            with self._repeating(now), self._streams.undisturbed():
                yield
            now.apply_strictness()
        else:
            yield
        self._receiver.take_those_of([module])
        self._streams.add_the_hidden()
        guard.arrange_the_exit([module], self._receiver.give_back)

    @contextmanager
    def _repeating(self, interpreter: Interpreter) -> Iterator[None]:
        folder = os.getcwd()
        inherited = dict(os.environ)
        self._is_importing = True
        try:
            with guard.importing(), ExitStack() as stack:
                if self._logging and self._send_log:
                    stack.enter_context(self._logging.around_the_import(self._send_log))
                yield
        finally:
            self._is_importing = False
        os.chdir(folder)
        if interpreter.environment is None:  # so the worker had the whole of the program's
            _set_the_environment(inherited)
        interpreter.apply()


def _set_the_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    for name, value in variables.items() - os.environ.items():
        os.environ[name] = value
